// Tests the MCP wire protocol for legacy and 2026-07-28 versions, over HTTP and
// stdio.

#include <future>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

// A query that runs until it is cancelled.
constexpr char kLongRunningSql[] =
    "SELECT count(*) AS endless FROM acct a, acct b, acct c, acct d";

Json MakeInitializeRequest(const std::string& version) {
  Json request =
      R"({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
    "capabilities": {"elicitation": {}}, "clientInfo": {"name": "old", "version": "2"}}})"_json;
  request["params"]["protocolVersion"] = version;
  return request;
}

Json MakeLegacyCall(const std::string& tool, const std::string& sql) {
  Json request =
      R"({"jsonrpc": "2.0", "id": "call", "method": "tools/call"})"_json;
  request["params"] = {{"name", tool}, {"arguments", {{"sql", sql}}}};
  return request;
}

Json MakeCancelNotification() {
  return R"({"jsonrpc": "2.0", "method": "notifications/cancelled",
             "params": {"requestId": "call"}})"_json;
}

class ProtocolTest : public testing::Test {
 protected:
  Headers OpenSession(const std::string& version) {
    const HttpReply reply = gateway_.Post(MakeInitializeRequest(version),
                                          {{"MCP-Protocol-Version", ""}});
    return {{"MCP-Protocol-Version", version},
            {"Mcp-Session-Id", reply.headers.at("mcp-session-id")}};
  }

  HttpReply PostText(const std::string& body) {
    return SendHttpRequest("POST", gateway_.url, body,
                           {{"Authorization", "Bearer " + gateway_.token},
                            {"Content-Type", "application/json"}});
  }

  bool WaitForRunningCount(int count) {
    return WaitUntil(
        [&] { return database_.CountRunningStatements("endless") == count; });
  }

  Database database_{kAccountsSql};
  Gateway gateway_{database_};
};

void ExpectError(const HttpReply& reply, int status, int code) {
  EXPECT_EQ(reply.status, status) << reply.body;
  EXPECT_EQ(reply.json()["error"]["code"], code) << reply.body;
}

TEST_F(ProtocolTest, ReturnsExpectedErrorCodesForModernRequests) {
  const Json list_request = MakeModernRequest("tools/list");
  const Json call = MakeModernRequest("tools/call", {{"name", "server_info"}});
  Json future_version_request = list_request;
  future_version_request["params"]["_meta"]
                        ["io.modelcontextprotocol/protocolVersion"] =
                            "2030-01-01";
  Json request_without_params = list_request;
  request_without_params.erase("params");

  ExpectError(PostText("{\"id\": 1,"), 400, -32700);
  ExpectError(PostText(std::string(100000, '[')), 400, -32700);
  ExpectError(PostText(R"({"jsonrpc": "2.0", "id": 1.5, "method": "ping"})"),
              400, -32600);
  ExpectError(PostText("[]"), 400, -32600);
  ExpectError(PostText(std::string(5 << 20, ' ')), 413, -32600);
  ExpectError(gateway_.Post(request_without_params), 400, -32602);
  ExpectError(gateway_.Post(list_request, {{"Mcp-Method", "tools/call"}}), 400,
              -32020);
  ExpectError(gateway_.Post(call, {{"Mcp-Name", ""}}), 400, -32020);
  ExpectError(gateway_.Post(future_version_request,
                            {{"MCP-Protocol-Version", "2030-01-01"}}),
              400, -32022);
  ExpectError(gateway_.Post(MakeModernRequest("initialize")), 404, -32601);
  ExpectError(
      gateway_.Post(MakeModernRequest("tools/call", {{"name", "nope"}})), 200,
      -32602);
  EXPECT_THAT(PostText("{\n  \"id\": 1,").body, HasSubstr("line 2"));
  EXPECT_FALSE(PostText("{").json().contains("id"));
  EXPECT_EQ(
      gateway_.Post(call, {{"Mcp-Name", "=?base64?c2VydmVyX2luZm8=?="}}).status,
      200);
}

TEST_F(ProtocolTest, ListsToolsWithSingleTypeSchemas) {
  const Json result =
      gateway_.Post(MakeModernRequest("tools/list")).json()["result"];
  EXPECT_THAT(
      result,
      HasMembers(R"({"resultType": "complete", "cacheScope": "private"})"));
  std::vector<std::string> names;
  for (const Json& tool : result["tools"]) {
    names.push_back(tool["name"]);
    EXPECT_EQ(tool["inputSchema"]["type"], "object");
    for (const Json& property : tool["inputSchema"].at("properties")) {
      EXPECT_TRUE(property["type"].is_string());
      EXPECT_EQ(property.contains("items"), property["type"] == "array");
    }
  }
  EXPECT_EQ(absl::StrJoin(names, " "),
            "describe_entities create_record read_records update_record "
            "delete_record execute_entity aggregate_records run_select_query "
            "run_mutation_query server_info validate_select_query "
            "run_lifecycle_operation list_providers list_services "
            "list_resources list_methods describe_resource describe_method "
            "reload_credentials query_library_search query_library_get");
  EXPECT_THAT(
      gateway_.Call("server_info", Json::object()).data(),
      HasMembers(
          R"({"mode": "safe", "is_read_only": false, "sql_backend": "postgres",
                             "transport": "http", "role": "authenticated"})"));
}

TEST_F(ProtocolTest, RejectsInvalidHostOriginAndToken) {
  const Json list_request = MakeModernRequest("tools/list");
  for (const auto& [name, value, status] : {
           std::tuple{"Host", "evil.example", 403},
           {"Host", "127.0.0.1.evil.example", 403},
           {"Origin", "http://evil.example", 403},
           {"Origin", "null", 403},
           {"Host", "localhost:1", 200},
           {"Origin", "http://[::1]:6274", 200},
           {"Authorization", "", 401},
           {"Authorization", "Bearer wrong", 401},
           {"Content-Type", "text/plain", 415},
       }) {
    EXPECT_EQ(gateway_.Post(list_request, {{name, value}}).status, status)
        << name << ": " << value;
  }
  EXPECT_EQ(SendHttpRequest("GET", gateway_.url, "",
                            {{"Authorization", "Bearer test-token"}})
                .status,
            405);
  EXPECT_EQ(SendHttpRequest("GET", gateway_.GetUrl("/healthz")).status, 200);
  EXPECT_EQ(SendHttpRequest("GET", gateway_.GetUrl("/readyz")).status, 200);
  EXPECT_EQ(SendHttpRequest("GET", gateway_.GetUrl("/other")).status, 404);

  const Gateway allowed_hosts_gateway(BuildConfigJson(
      database_, R"({"mcp": {"allowed-hosts": ["db.example"]}})", "{}"));
  EXPECT_EQ(
      allowed_hosts_gateway.Post(list_request, {{"Host", "DB.example:443"}})
          .status,
      200);
}

TEST_F(ProtocolTest, RequiresSessionIdForLegacyRequests) {
  const Json ping_request =
      R"({"jsonrpc": "2.0", "id": 0, "method": "ping"})"_json;
  Headers session = OpenSession("2025-06-18");
  EXPECT_EQ(gateway_.Post(ping_request, session).json(),
            R"({"jsonrpc": "2.0", "id": 0, "result": {}})"_json);
  EXPECT_EQ(gateway_.Post(MakeCancelNotification(), session).status, 202);
  ExpectError(gateway_.Post(Json::array({ping_request}), session), 400, -32600);
  session["Mcp-Session-Id"] = "forged";
  EXPECT_EQ(gateway_.Post(ping_request, session).status, 404);
  session["Mcp-Session-Id"] = "";
  EXPECT_EQ(gateway_.Post(ping_request, session).status, 400);
  EXPECT_EQ(PostText(MakeInitializeRequest("2024-11-05").dump())
                .json()["result"]["protocolVersion"],
            "2025-11-25");

  const Json batch = {ping_request, MakeCancelNotification(),
                      MakeLegacyCall("run_select_query", "SELECT 1")};
  EXPECT_EQ(gateway_.Post(batch, OpenSession("2025-03-26")).json().size(), 2);
}

TEST_F(ProtocolTest, CancelsModernCallOnDisconnect) {
  const Json call = MakeModernRequest(
      "tools/call", {{"name", "run_select_query"},
                     {"arguments", {{"sql", kLongRunningSql}}}});
  EXPECT_EQ(gateway_.Post(call, {}, absl::Milliseconds(500)).status, 0);
  ASSERT_TRUE(WaitUntil([&] { return !gateway_.ReadAuditRecords().empty(); }));
  EXPECT_EQ(gateway_.ReadAuditRecords().back()["outcome"], "cancelled");
  EXPECT_TRUE(WaitForRunningCount(0));
}

TEST_F(ProtocolTest, ScopesLegacyCancellationToSession) {
  const Headers session = OpenSession("2025-11-25");
  auto call = std::async(std::launch::async, [&] {
    return gateway_.Post(MakeLegacyCall("run_select_query", kLongRunningSql),
                         session);
  });
  ASSERT_TRUE(WaitForRunningCount(1));
  gateway_.Post(MakeCancelNotification(), OpenSession("2025-11-25"));
  EXPECT_THAT(gateway_.Select("SELECT 1"), Succeeds());
  EXPECT_EQ(database_.CountRunningStatements("endless"), 1);
  gateway_.Post(MakeCancelNotification(), session);
  EXPECT_EQ(call.get().body, "");
  EXPECT_TRUE(WaitForRunningCount(0));
  EXPECT_THAT(gateway_.ReadAuditRecords().back(),
              HasMembers(R"({"outcome": "cancelled", "client": "old/2"})"));
}

TEST_F(ProtocolTest, HandlesCancellationInvalidLinesAndEofOnStdio) {
  StdioSession session({"--dsn", database_.GetDsn()});
  session.Send(MakeInitializeRequest("2024-11-05"));
  EXPECT_EQ(session.Receive()["result"]["protocolVersion"], "2024-11-05");
  session.process().Write("\r\nnot json\n" + std::string(5 << 20, 'x') + "\n");
  EXPECT_EQ(session.Receive()["error"]["code"], -32700);
  EXPECT_THAT(session.Receive().dump(), HasSubstr("larger than the limit"));
  session.Send(MakeLegacyCall("run_select_query", kLongRunningSql));
  ASSERT_TRUE(WaitForRunningCount(1));
  session.Send(MakeCancelNotification());
  EXPECT_TRUE(WaitForRunningCount(0));
  session.process().Write(
      MakeLegacyCall("run_select_query", "SELECT 5").dump());
  EXPECT_EQ(session.process().Wait(), 0);
  EXPECT_EQ(ToolReply{session.Receive()}.value(), 5);
  EXPECT_THAT(
      session.process().errors(),
      testing::MatchesRegex("postern: postern-checkpoint:[0-9a-f:]*\n"));
}

TEST_F(ProtocolTest, HandlesLegacyElicitationWhileCallIsInFlight) {
  StdioSession session({"--dsn", database_.GetDsn()});
  session.Send(MakeInitializeRequest("2025-11-25"));
  session.Receive();
  for (const auto& [response_json, is_approved] : {
           std::pair{R"({"error": {"code": -1, "message": "no"}})", false},
           {R"({"result": {"action": "accept"}})", false},
           {R"({"result": {"action": "accept", "content": {"approve": true}}})",
            true},
       }) {
    session.Send(
        MakeLegacyCall("run_mutation_query", "DELETE FROM acct WHERE id = 1"));
    const Json approval_prompt = session.Receive();
    EXPECT_EQ(approval_prompt["method"], "elicitation/create");
    EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "500");
    Json response = Json::parse(response_json);
    response.update({{"jsonrpc", "2.0"}, {"id", approval_prompt["id"]}});
    session.Send(response);
    EXPECT_EQ(ToolReply{session.Receive()}.ok(), is_approved) << response_json;
  }
  session.Send(MakeLegacyCall("run_mutation_query", "DELETE FROM acct"));
  session.Receive();
  EXPECT_EQ(session.process().Wait(), 0);
  EXPECT_EQ(session.ReadAuditRecords().back()["decision"],
            "needs_approval_cancelled");
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "499");
}

}  // namespace
}  // namespace postern::test
