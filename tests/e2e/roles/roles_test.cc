// Tests field and row policies in the typed tools.

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/roles/roles_fixture.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

TEST_F(RolesTest, ReturnsSameErrorForHiddenAndMissingField) {
  const McpClient client = StartGatewayWithActions(
      R"({"action": "*", "fields": {"exclude": ["ssn"]}})");
  for (const auto& [tool, members] :
       std::vector<std::pair<std::string, std::string>>{
           {"read_records", R"("select": "id,ssn")"},
           {"read_records", R"x("filter": "contains(ssn, 'H')")x"},
           {"read_records", R"("orderby": ["ssn"])"},
           {"aggregate_records", R"("function": "max", "field": "ssn")"},
           {"aggregate_records", R"("function": "count", "groupby": ["ssn"])"},
           {"create_record", R"("data": {"id": 0, "ssn": ""})"},
           {"update_record", R"("keys": {"id": 1}, "fields": {"ssn": ""})"}}) {
    const ToolReply hidden_reply = CallAcctTool(client, tool, members);
    EXPECT_THAT(hidden_reply, FailsAs("PermissionDenied", "has no field"));
    EXPECT_EQ(absl::StrReplaceAll(hidden_reply.text(), {{"ssn", "ssx"}}),
              CallAcctTool(client, tool,
                           absl::StrReplaceAll(members, {{"ssn", "ssx"}}))
                  .text());
  }
  for (const ToolReply& reply :
       {client.CallToolWithRawJson("describe_entities", "{}"),
        // Read a single page, because a cursor's random text could match the
        // regex.
        CallAcctTool(client, "read_records", R"("first": -1)"),
        CallAcctTool(client, "create_record", R"("data": {"id": 0})"),
        CallAcctTool(client, "create_record",
                     R"("data": {"id": -1, "org": 2, "due": "2026-01-02"})"),
        CallAcctTool(client, "update_record",
                     R"("keys": {"id": 1}, "fields": {"note": ""})"),
        client.Select("TABLE acct"), client.Select("SELECT (null::acct).*")}) {
    EXPECT_THAT(absl::AsciiStrToLower(reply.text()),
                Not(testing::ContainsRegex("ssn|hidden")));
  }
}

TEST_F(RolesTest, DoesNotOrderPagesByHiddenKey) {
  const McpClient client = StartGatewayWithActions(
      R"({"action": "read", "fields": {"include": ["tenant"]}})");
  EXPECT_EQ(CallAcctTool(client, "read_records", R"("first": 2)").rows(),
            R"([{"org": 1}, {"org": 1}])"_json);
  EXPECT_THAT(
      CallAcctTool(StartGatewayWithActions(
                       R"({"action": "read", "fields": {"include": []}})"),
                   "read_records", ""),
      FailsAs("PermissionDenied", "every field"));
}

TEST_F(RolesTest, EnforcesRowPolicyBeforeAndAfterWrite) {
  const McpClient client = StartGatewayWithActions(
      R"({"action": "*", "policy": {"database": "@item.org eq @claims.tenant"}})");
  EXPECT_EQ(CallAcctTool(client, "read_records",
                         R"("select": "id", "filter": "id lt 4 or id eq 5")")
                .rows(),
            R"([{"id": 2}])"_json);
  EXPECT_EQ(
      CallAcctTool(client, "read_records", R"("filter": "id eq 1")").rows(),
      Json::array());
  EXPECT_EQ(CallAcctTool(client, "aggregate_records", R"("function": "count")")
                .value(),
            250);
  EXPECT_THAT(CallAcctTool(client, "update_record",
                           R"("keys": {"id": 1}, "fields": {"org": 1})"),
              FailsAs("InvalidArguments", "No record"));
  EXPECT_THAT(CallAcctTool(client, "delete_record", R"("keys": {"id": 1})"),
              FailsAs("RecordNotFound", "No record"));
  // Tenant 2 has a row with the first due date. The error must not reveal that
  // unique key conflict.
  for (const std::string day : {"2026-01-02", "2020-01-01"}) {
    EXPECT_THAT(
        CallAcctTool(client, "update_record",
                     R"("keys": {"id": 2}, "fields": {"org": 2, "due": ")" +
                         day + "\"}"),
        FailsAs("UnexpectedError", "fall outside"));
    EXPECT_THAT(
        CallAcctTool(client, "create_record",
                     R"("data": {"id": 0, "org": 2, "due": ")" + day + "\"}"),
        FailsAs("Error", "fall outside"));
  }
  EXPECT_THAT(CallAcctTool(
                  gateway_->CloneWithToken(issuer_.IssueToken({{"tenant", 2}})),
                  "create_record", R"("data": {"id": 0})"),
              FailsWith("fall outside"));
  database_.Run(
      R"(CREATE FUNCTION stray() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.tenant = 3; RETURN NEW; END';
                   CREATE TRIGGER stray BEFORE UPDATE ON acct FOR EACH ROW WHEN (NEW.note = 'go') EXECUTE FUNCTION stray())");
  EXPECT_THAT(CallAcctTool(client, "update_record",
                           R"("keys": {"id": 2}, "fields": {"note": "go"})"),
              FailsWith("fall outside"));
  EXPECT_EQ(database_.Run("SELECT count(*) || ' ' || sum(tenant) FROM acct"),
            "500 750");
  EXPECT_THAT(CallAcctTool(client, "create_record", R"("data": {"id": 0})"),
              Succeeds());
  EXPECT_THAT(CallAcctTool(client, "update_record",
                           R"("keys": {"id": 0}, "fields": {"org": 1})"),
              Succeeds());
  EXPECT_THAT(CallAcctTool(client, "delete_record", R"("keys": {"id": 0})"),
              Succeeds());

  for (const Json& claims : {Json::object(), Json{{"tenant", "1 or true"}},
                             Json{{"tenant", Json::array()}}}) {
    const McpClient other_client =
        gateway_->CloneWithToken(issuer_.IssueToken(claims));
    EXPECT_THAT(CallAcctTool(other_client, "read_records", ""),
                FailsAs("Forbidden", "claim \"tenant\""));
    EXPECT_THAT(
        CallAcctTool(other_client, "create_record", R"("data": {"id": 0})"),
        FailsAs("Error", "claim"));
    EXPECT_THAT(CallAcctTool(other_client, "update_record",
                             R"("keys": {"id": 2}, "fields": {"note": ""})"),
                FailsAs("UnexpectedError", "claim"));
    EXPECT_THAT(
        CallAcctTool(other_client, "delete_record", R"("keys": {"id": 2})"),
        FailsAs("DataApiBuilderError", "claim"));
  }
}

TEST_F(RolesTest, CoercesClaimsToColumnTypes) {
  const std::string uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
  database_.Run("UPDATE acct SET owner = '" + uuid +
                "', note = 'authenticated' WHERE id < 5");
  const McpClient client =
      StartGatewayWithActions(R"({"action": "read", "policy": {"database":
      "owner eq @claims.oid and open eq @claims.a.open and org eq @claims.orgs and note eq @claims.roles and id in @claims.ids and 'x' in @claims.tags and @claims.level ge 3"}})",
                              {{"oid", uuid},
                               {"a", {{"open", true}}},
                               {"orgs", Json::array({"2"})},
                               {"ids", {1, 2, 5}},
                               {"tags", {"y", "x"}},
                               {"level", 10}});
  EXPECT_EQ(CallAcctTool(client, "read_records", R"("select": "id")").rows(),
            R"([{"id": 1}])"_json);
}

TEST_F(RolesTest, ReturnsOnlyReadableDataFromWrite) {
  const McpClient client = StartGatewayWithActions(R"("create", "update",
      {"action": "read", "fields": {"include": ["id"]}, "policy": {"database": "org eq 1"}})");
  EXPECT_EQ(
      CallAcctTool(client, "create_record", R"("data": {"id": 0})").rows(),
      R"([{"id": 0}])"_json);
  EXPECT_EQ(
      CallAcctTool(client, "create_record", R"("data": {"id": -1, "org": 2})")
          .rows(),
      Json::array());
  EXPECT_EQ(CallAcctTool(client, "update_record",
                         R"("keys": {"id": 1}, "fields": {"note": "x"})")
                .rows(),
            Json::object());
  EXPECT_EQ(CallAcctTool(StartGatewayWithActions(R"("create")"),
                         "create_record", R"("data": {"id": -2})")
                .rows(),
            Json::array());
  EXPECT_EQ(
      database_.Run("SELECT count(*) FROM acct WHERE id < 1 OR note = 'x'"),
      "4");
}

TEST_F(RolesTest, DoesNotEvaluateFilterOnHiddenRows) {
  const McpClient client = StartGatewayWithActions(
      R"x({"action": "read", "policy": {"database": "org in (1, 7, 8, 9, 10, 11, 12)"}})x",
      Json::object(),
      R"({"object": "ratio", "type": "view", "key-fields": ["id"]})");
  EXPECT_EQ(CallAcctTool(client, "read_records",
                         R"("select": "id", "filter": "r eq 1")")
                .rows(),
            R"([{"id": 4}])"_json);
  EXPECT_EQ(
      CallAcctTool(client, "read_records", R"("filter": "id eq 3 and r eq 1")")
          .rows(),
      Json::array());
}

TEST_F(RolesTest, DisablesEntityForRoleIfPolicyFailsToCompile) {
  for (const std::string rule : {R"("fields": {"exclude": ["sn"]})",
                                 R"("policy": {"database": "tenant eq 1"})",
                                 R"("policy": {"database": "org eq"})"}) {
    Gateway gateway(MakeConfig(
        R"({"acct": {"source": "acct", "mappings": {"tenant": "org"}, "permissions": [
        {"role": "anonymous", "actions": ["read"]},
        {"role": "authenticated", "actions": ["delete", {"action": "read", )" +
        rule + "}]}]}}"));
    EXPECT_THAT(CallAcctTool(gateway.CloneWithToken(issuer_.IssueToken()),
                             "read_records", ""),
                FailsAs("EntityNotFound", ""));
    EXPECT_THAT(CallAcctTool(gateway.CloneWithToken(""), "read_records", ""),
                Succeeds());
    EXPECT_THAT(gateway.process().errors(),
                HasSubstr("is closed to the role \"authenticated\""));
  }
}

TEST_F(RolesTest, DescribesForeignKeyOnlyIfBothSidesAreVisible) {
  const Gateway gateway(MakeConfig(R"({
    "sale": {"source": "sale", "permissions": [{"role": "anonymous", "actions": ["read"]}]},
    "acct": {"source": "acct", "permissions": [{"role": "authenticated", "actions": ["read"]}]},
    "Shop": {"source": "shop", "mappings": {"a": "first"}, "permissions": [
      {"role": "anonymous", "actions": [{"action": "read", "fields": {"exclude": ["b"]}}]},
      {"role": "authenticated", "actions": ["read"]}]}})"));
  const Json described_entities =
      gateway.CloneWithToken(issuer_.IssueToken())
          .CallToolWithRawJson("describe_entities", "{}")
          .data()["entities"];
  EXPECT_EQ(described_entities[1]["fields"][4]["values"],
            Json({"new", "paid"}));
  EXPECT_THAT(
      described_entities[2]["foreignKeys"],
      testing::UnorderedElementsAre(
          R"({"fields": ["acct_id"], "entity": "acct", "references": ["id"]})"_json,
          R"({"fields": ["y", "x"], "entity": "Shop", "references": ["first", "b"]})"_json));
  EXPECT_THAT(gateway.CloneWithToken("")
                  .CallToolWithRawJson("describe_entities", "{}")
                  .text(),
              Not(HasSubstr("foreignKeys")));
}

// Reference model: returns the expected verdict for `action` on `column` by
// `role` under `permissions`.
std::string ComputeExpectedVerdict(const Json& permissions,
                                   const std::string& role,
                                   const std::string& action,
                                   const std::string& column) {
  std::map<std::string, Json> actions_by_role;
  for (const Json& entry : permissions)
    actions_by_role[absl::AsciiStrToLower(entry["role"].get<std::string>())] =
        entry["actions"];
  if (!actions_by_role.contains("authenticated"))
    actions_by_role["authenticated"] = actions_by_role["anonymous"];
  const Json actions =
      actions_by_role[actions_by_role.contains(role) || role == "anonymous"
                          ? role
                          : "authenticated"];
  if (actions.empty()) return "EntityNotFound";
  bool is_granted = false;
  bool is_blocked = false;
  for (const Json& grant : actions) {
    if (grant["action"] != action && grant["action"] != "*") continue;
    const auto is_listed = [&](const char* key) {
      return std::ranges::count(grant["fields"][key], Json(column)) +
                 std::ranges::count(grant["fields"][key], Json("*")) >
             0;
    };
    if (action != "delete" && (!is_listed("include") || is_listed("exclude")))
      return "PermissionDenied";
    is_granted = true;
    is_blocked |= grant.contains("policy");
  }
  if (!is_granted) return "PermissionDenied";
  return is_blocked ? "blocked" : "none";
}

TEST_F(RolesTest, MatchesReferenceModelDecisions) {
  database_.Run(
      "CREATE TABLE t (id serial PRIMARY KEY, a int, b int); INSERT INTO t (a) "
      "SELECT 1 FROM generate_series(1, 999)");
  std::mt19937 random_generator(3);
  const auto pick_random = [&](const Json& choices) {
    return choices[random_generator() % choices.size()];
  };
  Json entities;
  for (int i = 0; i < 40; ++i) {
    Json& entity = entities[absl::StrCat("e", i)] = {
        {"source", "t"}, {"permissions", Json::array()}};
    for (const char* role : {"anonymous", "Authenticated", "X", "y"}) {
      if (random_generator() % 2 == 0) continue;
      Json actions = Json::array();
      for (size_t count = random_generator() % 4; count > 0; --count) {
        actions.push_back(
            {{"action",
              pick_random({"create", "read", "update", "delete", "*"})},
             {"fields",
              {{"include",
                pick_random(R"([["*"], ["*"], ["a"], ["id", "b"], []])"_json)},
               {"exclude",
                pick_random(R"([[], [], [], ["a"], ["*"]])"_json)}}}});
        if (random_generator() % 4 == 0)
          actions.back()["policy"]["database"] = "id lt 0";
      }
      entity["permissions"].push_back({{"role", role}, {"actions", actions}});
    }
  }
  const Gateway gateway(MakeConfig(entities.dump(), R"({"x": {}, "y": {}})"));
  std::set<std::string> observed_verdicts;
  int row_id = 0;
  for (const std::string role : {"anonymous", "authenticated", "x", "y"}) {
    const McpClient client = gateway.CloneWithToken(
        role == "anonymous" ? "" : issuer_.IssueToken({{"roles", {role}}}));
    for (const auto& [name, entity] : entities.items()) {
      const std::string column = pick_random({"a", "b"});
      const Json key = {{"id", ++row_id}};
      for (auto [action, arguments] : std::vector<std::pair<std::string, Json>>{
               {"create", {{"data", {{column, 2}}}}},
               {"read", {{"select", column}}},
               {"update", {{"keys", key}, {"fields", {{column, 2}}}}},
               {"delete", {{"keys", key}}}}) {
        arguments["entity"] = name;
        const ToolReply reply = client.Call(
            action + (action == "read" ? "_records" : "_record"), arguments);
        const bool is_blocked =
            reply.ok() ? action == "read" && reply.rows().empty()
                       : absl::StrContains(reply.text(), "fall outside") ||
                             absl::StrContains(reply.text(), "No record");
        const std::string verdict = is_blocked ? "blocked" : reply.error_type();
        ASSERT_EQ(verdict, ComputeExpectedVerdict(entity["permissions"], role,
                                                  action, column))
            << role << action << column << entity;
        observed_verdicts.insert(verdict);
      }
    }
  }
  EXPECT_EQ(observed_verdicts.size(), 4);
}

}  // namespace
}  // namespace postern::test
