// Tests that each configured restriction is enforced, disables the entity, or
// fails start-up.

#include <string>

#include "absl/strings/str_cat.h"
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

constexpr char kTenantReadAction[] =
    R"({"action": "read", "policy": {"database": "tenant eq 1"}})";

class RestrictionsTest : public ConfigFixture {
 protected:
  static std::string GrantActions(const std::string& actions) {
    return absl::StrCat(R"("entities": {)",
                        MakeEntityWithActions("people", actions), "}");
  }
};

TEST_F(RestrictionsTest, AppliesAllEntriesForAction) {
  for (const char* second_action : {R"("*")", R"("read")"}) {
    EXPECT_EQ(ReadIds(StartGateway(GrantActions(
                          absl::StrCat(kTenantReadAction, ",", second_action))),
                      "people"),
              "1");
  }
  const McpClient client = StartGateway(GrantActions(R"(
      {"action": "*", "policy": {"database": "tenant eq 1"}},
      {"action": "read", "fields": {"include": ["id"]}})"));
  EXPECT_EQ(client.Select("TABLE people").rows(), R"([{"id": 1}])"_json);
}

TEST_F(RestrictionsTest, IntersectsDuplicateRoleEntries) {
  const auto make_duplicate_role_config = [](const char* actions) {
    return absl::StrCat(
        R"("entities": {)",
        MakeEntity("people",
                   absl::StrCat(R"({"role": "authenticated", "actions": [)",
                                kTenantReadAction,
                                R"(]}, {"role": "Authenticated", "actions": [)",
                                actions, "]}")),
        "}");
  };
  EXPECT_EQ(
      ReadIds(StartGateway(make_duplicate_role_config(R"("read")")), "people"),
      "1");
  EXPECT_THAT(RunValidateCommand(make_duplicate_role_config(R"("*")"), 1),
              HasSubstr("Merge the two"));
}

TEST_F(RestrictionsTest, DisablesEntityWithUnenforceablePolicy) {
  database_.Run("CREATE FUNCTION f() RETURNS int STABLE RETURN 1");
  for (const char* policy :
       {R"({"request": "@claims.level eq 9"})", R"({"database": " "})"}) {
    const McpClient client = StartGateway(GrantActions(
        absl::StrCat(R"({"action": "read", "policy": )", policy, "}")));
    EXPECT_EQ(ReadIds(client, "people"), "EntityNotFound") << policy;
  }
  EXPECT_THAT(
      RunValidateCommand(
          GrantActions(
              R"j({"action": "read", "policy": {"database": "@env('RULE')"}})j"),
          1, {"RULE="}),
      HasSubstr("is empty"));
  const McpClient client = StartGateway(R"("entities": {"f": {
      "source": {"object": "f", "type": "stored-procedure"}, "mcp": {"custom-tool": true},
      "permissions": [{"role": "authenticated", "actions": [
        {"action": "execute", "policy": {"database": "@claims.tenant eq 2"}}]}]}})");
  EXPECT_THAT(client.Call("execute_entity", {{"entity", "f"}}),
              FailsAs("EntityNotFound", ""));
  EXPECT_THAT(client.Call("f", Json::object()), FailsWith("Unknown tool"));
  EXPECT_THAT(client.Select("SELECT f()"), Not(Succeeds()));
}

TEST_F(RestrictionsTest, FailsStartupOnUnsetVariable) {
  for (
      const std::string& patch :
      {GrantActions(
           R"j({"action": "read", "policy": {"database": "name ne '@env('UNSET')'"}})j"),
       absl::StrCat(R"("entities": {)",
                    MakeEntity("people",
                               R"j({"role": "@env('UNSET')", "actions": []})j"),
                    "}"),
       std::string(
           R"j("runtime": {"roles": {"r": {"groups": ["@env('UNSET')"]}}})j"),
       std::string(
           R"j("runtime": {"host": {"authentication": {"jwt": {"roles-path": "@env('UNSET')"}}}})j")}) {
    EXPECT_THAT(RunValidateCommand(patch, 1),
                HasSubstr(R"("UNSET" is not set)"));
  }
  RunValidateCommand(
      R"j("runtime": {"mcp": {"description": "@env('UNSET')"}})j", 0);
}

TEST_F(RestrictionsTest, PreservesRestrictionsUnderOverlay) {
  const StringList environment = {"DAB_ENVIRONMENT=prod"};
  EXPECT_THAT(RunValidateCommand("", 1, environment), HasSubstr("c.prod.json"));
  directory_.Write("c.prod.json", R"({"runtime": {"mcp": true}})");
  EXPECT_THAT(
      RunValidateCommand(GrantActions(R"("*")") +
                             R"(, "runtime": {"mcp": {"mode": "read_only"}})",
                         0, environment),
      HasSubstr("in the mode read_only"));
  directory_.Write("c.prod.json", R"({"runtime": {"roles": null}})");
  EXPECT_THAT(RunValidateCommand(
                  R"("runtime": {"roles": {"r": {"mode": "read_only"}}})", 1,
                  environment),
              HasSubstr("runtime.roles: null would drop"));
}

TEST_F(RestrictionsTest, FailsStartupOnStricterRuntimeInChildFile) {
  const auto validate_child = [&](const std::string& runtime, int exit_code) {
    directory_.Write("crm.json", BuildConfigJson(database_, runtime, "{}"));
    return RunValidateCommand(R"("data-source-files": ["crm.json"])",
                              exit_code);
  };
  EXPECT_THAT(validate_child(R"({"mcp": {"mode": "read_only"}})", 1),
              HasSubstr("crm.json:1: runtime.mcp.mode: Only the top file"));
  for (const char* runtime :
       {R"({"mcp": {"dml-tools": {"delete-record": false}}})",
        R"({"mcp": false})",
        R"({"roles": {"r": {"settings": {"app.tenant": "1"}}}})",
        R"({"limits": {"max-affected-rows": 1}})"}) {
    EXPECT_THAT(validate_child(runtime, 1), HasSubstr("Only the top file"));
  }
  validate_child(
      R"({"rest": {"enabled": true}, "mcp": {"enabled": true, "path": "/mcp"},
      "host": {"mode": "production", "authentication": {"provider": "StaticWebApps"}}})",
      0);
}

TEST_F(RestrictionsTest, AppliesAllOverlappingPatterns) {
  const std::string patterns = absl::StrCat(R"("autoentities": {
      "all": {"permissions": [{"role": "authenticated", "actions": ["*"]}]},
      "people": {"patterns": {"include": ["public.people"]},
                 "permissions": [{"role": "authenticated", "actions": [)",
                                            kTenantReadAction, "]}]}}");
  const McpClient client = StartGateway(patterns);
  EXPECT_EQ(ReadIds(client, "public_people"), "1");
  EXPECT_THAT(client.Mutate("DELETE FROM people"), Not(Succeeds()));
}

TEST_F(RestrictionsTest, HidesExcludedTableDespiteCaseMismatch) {
  const std::string read_permissions =
      R"("permissions": [{"role": "authenticated", "actions": ["read"]}])";
  for (const std::string& patch :
       {absl::StrCat(
            R"("autoentities": {"all": {"patterns": {"exclude": ["People"]}, )",
            read_permissions, "}}"),
        absl::StrCat(R"("autoentities": {"all": {)", read_permissions,
                     R"(}}, "entities": {)",
                     MakeEntityWithActions("People", kTenantReadAction),
                     "}")}) {
    EXPECT_EQ(ReadIds(StartGateway(patch), "public_people"), "EntityNotFound");
  }
}

TEST_F(RestrictionsTest, RejectsEmptyOrNonScalarClaim) {
  StartGateway(GrantActions(R"j({"action": "read", "policy": {"database":
      "tenant ne @claims.blocked and startswith(name, @claims.prefix)"}})j"));
  const auto expect_failure = [&](const char* claims, const char* name) {
    const McpClient client = MakeClient(claims);
    EXPECT_THAT(client.Call("read_records", {{"entity", "people"}}),
                FailsAs("Forbidden", name));
    EXPECT_THAT(client.Select("TABLE people"), FailsWith(name));
  };
  expect_failure(R"({"blocked": [3, 2], "prefix": "b"})", "blocked");
  expect_failure(R"({"blocked": 3, "prefix": ""})", "prefix");
  expect_failure(R"({"blocked": 3, "prefix": {"a": 1}})", "prefix");
  EXPECT_EQ(ReadIds(MakeClient(R"({"blocked": [3], "prefix": "b"})"), "people"),
            "2");

  StartGateway(
      GrantActions(R"("read")") +
      R"(, "runtime": {"roles": {"authenticated": {"settings": {"app.x": "@claims.blocked"}}}})");
  expect_failure(R"({"blocked": [3, 2]})", "blocked");
  expect_failure(R"({"blocked": ""})", "blocked");
}

}  // namespace
}  // namespace postern::test
