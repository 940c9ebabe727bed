// Tests database roles, session settings and native row-level security.

#include <stdexcept>
#include <string>

#include "absl/strings/match.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/roles/roles_fixture.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

TEST_F(RolesTest, AppliesDatabaseRoleAndSessionSettings) {
  database_.Run(
      R"(CREATE ROLE clerk; GRANT ALL ON acct TO clerk; ALTER TABLE acct ENABLE ROW LEVEL SECURITY;
                   CREATE POLICY own ON acct USING (tenant = current_setting('app.tenant')::int))");
  const auto make_config = [&](const std::string& role) {
    return MakeConfig(
        R"({"acct": {"source": "acct", "permissions": [{"role": "authenticated", "actions": ["*"]}]}})",
        R"({"authenticated": {)" + role +
            R"("settings": {"app.tenant": "@claims.tenant"}}, "heir": {}})");
  };
  const Gateway gateway(make_config(R"("database-role": "clerk", )"));
  const McpClient tenant1_client =
      gateway.CloneWithToken(issuer_.IssueToken({{"tenant", 1}}));
  const McpClient tenant2_client = gateway.CloneWithToken(
      issuer_.IssueToken({{"tenant", "2"}, {"roles", {"heir"}}}));
  EXPECT_EQ(
      tenant1_client.Select("SELECT current_user || ' ' || min(id) FROM acct")
          .value(),
      "clerk 2");
  EXPECT_EQ(
      tenant2_client.Select("SELECT current_user || ' ' || min(id) FROM acct")
          .value(),
      "clerk 1");
  EXPECT_EQ(
      CallAcctTool(tenant2_client, "read_records", R"("filter": "id eq 2")")
          .rows(),
      Json::array());
  EXPECT_THAT(
      CallAcctTool(tenant2_client, "create_record", R"("data": {"id": 0})"),
      FailsWith("42501"));
  EXPECT_THAT(CallAcctTool(gateway.CloneWithToken(issuer_.IssueToken()),
                           "read_records", ""),
              FailsAs("Forbidden", "\"tenant\""));

  const auto throws_with_message = [](const char* expected_error) {
    return testing::ThrowsMessage<std::runtime_error>(
        HasSubstr(expected_error));
  };
  EXPECT_THAT([&] { Gateway{make_config("")}; },
              throws_with_message("\"postgres\" would bypass"));
  EXPECT_THAT([&] { Gateway{make_config(R"("database-role": "none", )")}; },
              throws_with_message("no role \"none\""));
  for (const char* alter_sql :
       {"ALTER ROLE clerk BYPASSRLS", "ALTER TABLE acct OWNER TO clerk"}) {
    database_.Run(alter_sql);
    EXPECT_THAT([&] { Gateway{make_config(R"("database-role": "clerk", )")}; },
                throws_with_message("\"clerk\" would bypass"));
    EXPECT_TRUE(WaitUntil([&] {
      return absl::StrContains(
          CallAcctTool(tenant1_client, "read_records", "").text(),
          "is disabled");
    }));
    database_.Run(
        "ALTER ROLE clerk NOBYPASSRLS; ALTER TABLE acct OWNER TO postgres; "
        "GRANT ALL ON acct TO clerk");
    EXPECT_TRUE(WaitUntil(
        [&] { return CallAcctTool(tenant1_client, "read_records", "").ok(); }));
  }
}

TEST(RowLevelSecurityTest, PassesClaimsToRowLevelSecurity) {
  const Database database(std::string(kAccountsSql) + R"(
    CREATE ROLE tenant_login LOGIN PASSWORD 'test-password';
    GRANT SELECT (id, tenant) ON acct TO tenant_login;
    ALTER TABLE acct ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON acct
      USING (tenant::text = current_setting('request.jwt.claims')::json->>'tenant'))");
  StdioSession session(
      {"--dsn", database.GetDsn("tenant_login"), "--claim", "tenant=2"});
  EXPECT_EQ(
      session.Call("read_records", {{"entity", "acct"}, {"first", 2}}).rows(),
      R"([{"id": 1, "tenant": 2}, {"id": 3, "tenant": 2}])"_json);
  EXPECT_EQ(
      session.Call("read_records", {{"entity", "acct"}, {"filter", "id eq 2"}})
          .rows(),
      Json::array());
}

}  // namespace
}  // namespace postern::test
