// Tests role selection from token claims, and role inheritance.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/config/config_fixture.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

class RoleSelectionTest : public ConfigFixture {
 protected:
  // The permissions of "support" are a subset of those of "admin" and
  // "authenticated", and incomparable with those of "billing".
  const std::string entities_ =
      absl::StrCat(R"("entities": {)", MakeEntity("people", R"(
      {"role": "authenticated", "actions": ["read"]},
      {"role": "admin", "actions": ["*"]},
      {"role": "billing", "actions": [{"action": "read", "fields": {"exclude": ["name"]}}]},
      {"role": "support", "actions": [{"action": "read", "fields": {"exclude": ["ssn"]},
                                       "policy": {"database": "tenant eq 1"}}]})"),
                   "}");

  // Returns the call's role, or the HTTP status and body if the status is not
  // 200.
  std::string GetRole(const std::string& roles,
                      const std::string& header = "") {
    const HttpReply reply =
        MakeClient(absl::StrCat(R"({"roles": )", roles, "}"))
            .Post(MakeModernRequest("tools/call", {{"name", "server_info"}}),
                  {{"X-MS-API-ROLE", header}});
    if (reply.status != 200) return absl::StrCat(reply.status, " ", reply.body);
    return ToolReply{reply.json()}.data()["role"];
  }
};

TEST_F(RoleSelectionTest, SelectsRoleDeclaredOnlyInPermissions) {
  StartGateway(entities_);
  EXPECT_EQ(ReadIds(MakeClient(R"({"roles": ["Support"]})"), "people"), "1");
  for (const char* header : {"", "authenticated", "Anonymous", "other"})
    EXPECT_EQ(GetRole(R"(["other", "support"])", header), "support") << header;
  EXPECT_EQ(GetRole(R"(["anonymous", "authenticated", "admin"])"), "admin");
  EXPECT_EQ(GetRole(R"(["other"])"), "authenticated");
  EXPECT_THAT(GetRole(R"(["support"])", "admin"), testing::StartsWith("403"));
}

TEST_F(RoleSelectionTest, IgnoresConsoleRolesInSelection) {
  StartGateway(
      entities_ +
      R"(, "runtime": {"roles": {"approver": {"groups": ["leads"]}}})");
  EXPECT_EQ(GetRole(R"(["support", "leads"])", "approver"), "support");
  EXPECT_EQ(GetRole(R"(["admin", "leads"])"), "admin");
  EXPECT_EQ(GetRole(R"(["Billing", "Support"])", "billing"), "billing");
}

// Helm writes the keys sorted, as MakeConfig() does.
TEST_F(RoleSelectionTest, SelectsMoreRestrictiveRoleInAnyKeyOrder) {
  const std::string sorted_config =
      MakeConfig(entities_ +
                 R"(, "runtime": {"roles": {"admin": {}, "support": {}}})")
          .dump();
  const std::string reversed_config = absl::StrReplaceAll(
      sorted_config,
      {{R"("admin":{},"support":{})", R"("support":{},"admin":{})"}});
  ASSERT_NE(sorted_config, reversed_config);
  for (const std::string& config : {sorted_config, reversed_config}) {
    gateway_.emplace(config);
    EXPECT_EQ(GetRole(R"(["admin", "support"])"), "support");
    EXPECT_EQ(GetRole(R"(["support", "admin"])", "admin"), "admin");
  }
  StartGateway(
      R"("runtime": {"roles": {"admin": {}, "clerk": {"mode": "read_only"},
                                 "viewer": {"mode": "safe"}}})");
  EXPECT_EQ(GetRole(R"(["admin", "clerk", "viewer"])"), "clerk");
}

TEST_F(RoleSelectionTest, RequiresHeaderOrPriorityForIncomparableRoles) {
  StartGateway(entities_);
  EXPECT_THAT(GetRole(R"(["billing", "support"])"),
              AllOf(testing::StartsWith("403"), HasSubstr("priority")));
  EXPECT_EQ(GetRole(R"(["billing", "support"])", "billing"), "billing");
  StartGateway(entities_ +
               R"(, "runtime": {"roles": {"billing": {"priority": 1}}})");
  EXPECT_EQ(GetRole(R"(["billing", "support"])"), "billing");
}

TEST_F(RoleSelectionTest, ReportsLikelyRoleMisconfigurations) {
  EXPECT_THAT(RunValidateCommand(
                  entities_ + R"(, "runtime": {"roles": {"suport": {}}})", 1),
              HasSubstr(R"("suport" and "support" have nearly identical)"));
  EXPECT_THAT(
      RunValidateCommand(R"("runtime": {"roles": {"authenticatde": {}}})", 1),
      HasSubstr("nearly identical"));
  EXPECT_THAT(RunValidateCommand(
                  absl::StrCat(R"("entities": {)", MakeEntity("people", R"(
          {"role": "anonymous", "actions": ["read"]},
          {"role": "support", "actions": [{"action": "read", "fields": {"exclude": ["ssn"]}}]})"),
                               "}"),
                  1),
              HasSubstr(R"(omits the token may read the column "ssn")"));
  RunValidateCommand(
      entities_ + R"(, "runtime": {"roles": {"reader": {}, "leader": {}}})", 0);
}

TEST_F(RoleSelectionTest, RejectsMisspelledRoleFlag) {
  Process process({kPosternPath, "stdio", "--role", "suport", "--state-dir",
                   directory_.path(), "-c",
                   directory_.Write("c.json", MakeConfig(entities_).dump())});
  EXPECT_NE(process.Wait(), 0);
  EXPECT_THAT(process.errors(), HasSubstr(R"(Did you mean "support")"));
}

TEST_F(RoleSelectionTest, InheritsRoleSettingsPerKey) {
  database_.Run(R"(CREATE VIEW settings AS SELECT concat(
      current_setting('app.a', true), current_setting('app.b', true)) AS value)");
  StartGateway(absl::StrCat(
      R"("entities": {)", MakeEntityWithActions("people", R"("*")"), ",",
      MakeEntityWithActions("settings", R"("read")"), R"(},
      "runtime": {"roles": {
        "authenticated": {"mode": "safe", "approval": "second-person",
                          "limits": {"max-affected-rows": 1}, "settings": {"app.a": "a"}},
        "listed": {"groups": ["g"]},
        "batch": {"mode": "full_access", "limits": {"calls-per-second": 99},
                  "settings": {"app.b": "b"}}}})"));
  EXPECT_THAT(MakeClient(R"({"groups": ["g"]})")
                  .Mutate("DELETE FROM people WHERE id = 1"),
              FailsWith("http://"));  // The second-person approval URL.
  EXPECT_EQ(gateway_->ReadAuditRecords().back()["mode"], "safe");
  const McpClient batch_client = MakeClient(R"({"roles": ["batch"]})");
  EXPECT_THAT(batch_client.Mutate("DELETE FROM people"), Not(Succeeds()));
  EXPECT_EQ(batch_client.Select("TABLE settings").value(), "ab");
  EXPECT_EQ(database_.Run("SELECT count(*) FROM people"), "2");
}

TEST_F(RoleSelectionTest, LimitsEveryRoleByCommandLineFlags) {
  const std::string config = entities_ + R"(, "runtime": {"roles": {
      "admin": {"mode": "full_access", "approval": "client"}}})";
  const auto delete_row = [&] {
    return MakeClient(R"({"roles": ["admin"]})")
        .Mutate("DELETE FROM people WHERE id = 1");
  };
  StartGateway(config, {"--mode", "safe"});
  EXPECT_THAT(delete_row(), RequestsApproval());
  StartGateway(config, {"--mode", "safe", "--approval", "console"});
  EXPECT_THAT(delete_row().text(), HasSubstr("http://"));
  StartGateway(
      entities_ +
          R"(, "runtime": {"mcp": {"mode": "read_only"}, "roles": {"admin": {}}})",
      {"--mode", "full_access"});
  EXPECT_THAT(delete_row(), FailsWith("read_only"));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM people"), "2");
}

}  // namespace
}  // namespace postern::test
