#include "edge/mcp/protocol.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "edge/call/messages.h"
#include "gtest/gtest.h"

namespace postern::edge {
namespace {

using enum CallReply::Kind;

std::string FormatServerInfoMember() {
  return absl::StrCat(R"("_meta":{"io.modelcontextprotocol/serverInfo":)",
                      BuildServerInfo(), "}");
}

TEST(ToolCallReplyTest, LegacyFailure) {
  EXPECT_EQ(
      MakeToolCallReply("1", /*is_modern=*/false, {kFailure, R"(a\n)"}).message,
      R"({"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"a\n"}],"isError":true}})");
}

TEST(ToolCallReplyTest, ModernStructuredResult) {
  EXPECT_EQ(
      MakeToolCallReply("1", /*is_modern=*/true,
                        {kSuccess, "a", R"({"rows":[]})"})
          .message,
      R"({"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"a"}],)"
      R"("structuredContent":{"rows":[]},"resultType":"complete",)" +
          FormatServerInfoMember() + "}}");
}

TEST(ToolCallReplyTest, ApprovalPrompt) {
  EXPECT_EQ(
      MakeToolCallReply("1", /*is_modern=*/true,
                        {kApprovalPrompt, "a", "", "token"})
          .message,
      R"({"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required","inputRequests":)"
      R"({"approval":{"method":"elicitation/create","params":{"message":"a",)"
      R"("requestedSchema":{"type":"object","properties":{"approve":)"
      R"({"type":"boolean","title":"Approve","description":"Run it, once."}},)"
      R"("required":["approve"]}}}},"requestState":"token",)" +
          FormatServerInfoMember() + "}}");
}

TEST(ToolCallReplyTest, MissingElicitationCapability) {
  const Reply reply = MakeToolCallReply("1", /*is_modern=*/true,
                                        {kElicitationUnsupported, "a"});
  EXPECT_EQ(reply.http_status, 400);
  EXPECT_EQ(reply.message,
            R"({"jsonrpc":"2.0","id":1,"error":{"code":-32021,"message":"a",)"
            R"("data":{"requiredCapabilities":{"elicitation":{}}}}})");
}

TEST(TraceParentTest, OnlyWellFormedFieldsAreForwarded) {
  const std::string valid =
      "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  EXPECT_EQ(SanitizeTraceParent(valid), valid);
  EXPECT_EQ(SanitizeTraceParent(valid + "-extension"), valid);
  EXPECT_EQ(SanitizeTraceParent(valid.substr(0, 54)), "");
  EXPECT_EQ(SanitizeTraceParent("\xff" + valid.substr(1)), "");
}

}  // namespace
}  // namespace postern::edge
