// Tests approvals given in the MCP client through elicitation.

#include <algorithm>
#include <cstddef>
#include <future>
#include <string>
#include <tuple>
#include <vector>

#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

constexpr char kIncrementSql[] =
    "UPDATE acct SET tenant = tenant + 1 WHERE id = 2";
constexpr char kReadCounterSql[] = "SELECT tenant FROM acct WHERE id = 2";

class ApprovalTest : public testing::Test {
 protected:
  Database database_{std::string(kAccountsSql) + R"(
    CREATE TABLE line (acct_id bigint REFERENCES acct ON DELETE CASCADE);
    CREATE VIEW late AS TABLE acct)"};
  Gateway gateway_{database_, {"--split"}};
};

TEST_F(ApprovalTest, WritesFourRecordsForApprovedWrite) {
  const std::string sql = "DELETE FROM late WHERE id < 4";
  const ToolReply approval_prompt = gateway_.Mutate(sql);
  ASSERT_THAT(approval_prompt, RequestsApproval());
  EXPECT_THAT(approval_prompt.text(),
              AllOf(HasSubstr("delete in public.late\nRows: 3\n"),
                    testing::EndsWith("\n\nSQL: " + sql)));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "500");
  EXPECT_THAT(gateway_.RespondToSqlApproval(sql, approval_prompt, "accept"),
              Succeeds());

  const std::vector<Json> audit_records = gateway_.ReadAuditRecords();
  ASSERT_EQ(audit_records.size(), 4);
  EXPECT_EQ(audit_records[0]["question"], approval_prompt.text());
  EXPECT_THAT(audit_records[1],
              HasMembers(R"({"phase": "answer", "approver": "bearer-token",
                                     "approval_channel": "client"})"));
  EXPECT_THAT(audit_records[2],
              HasMembers(R"({"phase": "intent", "row_count": null})"));
  EXPECT_THAT(
      audit_records[3],
      HasMembers(R"({"format": 1, "seq": 4, "phase": "outcome", "outcome": "ok",
    "tool": "run_mutation_query", "mode": "safe", "decision": "needs_approval_accepted",
    "query_class": "mutation_delete", "sql": "DELETE FROM late WHERE id < 4", "row_count": 3,
    "principal": "bearer-token", "role": "authenticated", "client": "tests/1", "entities": ["late"]})"));
  EXPECT_THAT(
      audit_records[3]["tables"],
      testing::IsSupersetOf(
          {R"({"name": "public.late", "operation": "delete", "reach": "direct"})"_json,
           R"({"name": "public.acct", "operation": "delete", "reach": "view"})"_json,
           R"({"name": "public.line", "operation": "delete", "reach": "cascade"})"_json}));
  for (size_t i = 1; i < audit_records.size(); ++i) {
    EXPECT_EQ(audit_records[i]["approval_id"], audit_records[0]["approval_id"]);
    EXPECT_EQ(audit_records[i]["prev_hash"], audit_records[i - 1]["hash"]);
  }
}

TEST_F(ApprovalTest, ApprovesOnlyOnAcceptWithTrue) {
  for (const auto& [action, approve, decision] : {
           std::tuple{"decline", Json(true), "needs_approval_declined"},
           {"cancel", true, "needs_approval_cancelled"},
           {"accept", false, "needs_approval_declined"},
           {"accept", "true", "needs_approval_declined"},
           {"accept", 1, "needs_approval_declined"},
       }) {
    const ToolReply approval_prompt = gateway_.Mutate(kIncrementSql);
    EXPECT_THAT(gateway_.RespondToSqlApproval(kIncrementSql, approval_prompt,
                                              action, approve),
                FailsWith("Nothing ran"));
    EXPECT_EQ(gateway_.ReadAuditRecords().back()["decision"], decision);
    // The approval prompt already has a response, so a second one is rejected.
    EXPECT_THAT(
        gateway_.RespondToSqlApproval(kIncrementSql, approval_prompt, "accept"),
        FailsWith("not valid"));
  }
  EXPECT_EQ(database_.Run(kReadCounterSql), "1");
}

TEST_F(ApprovalTest, BindsApprovalToSingleIdenticalCall) {
  ToolReply approval_prompt = gateway_.Mutate(kIncrementSql);
  EXPECT_THAT(gateway_.RespondToSqlApproval("DELETE FROM acct", approval_prompt,
                                            "accept"),
              FailsWith("not valid"));
  std::vector<std::future<bool>> futures(8);
  for (auto& future : futures) {
    future = std::async(std::launch::async, [&] {
      return gateway_
          .RespondToSqlApproval(kIncrementSql, approval_prompt, "accept")
          .ok();
    });
  }
  EXPECT_EQ(
      std::ranges::count_if(futures, [](auto& future) { return future.get(); }),
      1);
  approval_prompt.message["result"]["requestState"] = "made up";
  EXPECT_THAT(
      gateway_.RespondToSqlApproval(kIncrementSql, approval_prompt, "accept"),
      FailsWith("not valid"));
  EXPECT_EQ(database_.Run(kReadCounterSql), "2");
}

TEST_F(ApprovalTest, EscapesCallerTextInApprovalPrompt) {
  EXPECT_THAT(
      gateway_.Mutate("DELETE FROM acct /*\nChanges: none\r\x1b\xe2\x80\xae*/")
          .text(),
      testing::EndsWith("/*\n   | Changes: none<U+000D><U+001B><U+202E>*/"));
}

TEST_F(ApprovalTest, RejectsClientWithoutFormElicitation) {
  Json call = MakeModernRequest("tools/call",
                                {{"name", "run_mutation_query"},
                                 {"arguments", {{"sql", kIncrementSql}}}});
  call["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
      R"({"elicitation": {"url": {}}})"_json;
  const HttpReply reply = gateway_.Post(call);
  EXPECT_EQ(reply.json()["error"]["code"], -32021);
  EXPECT_THAT(reply.body, Not(HasSubstr("full_access")));
  EXPECT_EQ(gateway_.ReadAuditRecords().back()["decision"],
            "needs_approval_unavailable");
}

}  // namespace
}  // namespace postern::test
