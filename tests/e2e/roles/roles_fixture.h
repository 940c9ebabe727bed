#ifndef POSTERN_TESTS_E2E_ROLES_ROLES_FIXTURE_H_
#define POSTERN_TESTS_E2E_ROLES_ROLES_FIXTURE_H_

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/mcp_client.h"

namespace postern::test {

inline constexpr char kSchema[] = R"j(
  ALTER TABLE acct ADD ssn text DEFAULT 'HIDDEN', ADD owner uuid, ADD open bool DEFAULT true;
  COMMENT ON COLUMN acct.ssn IS 'HIDDEN'; CREATE UNIQUE INDEX hidden_ssn ON acct (tenant, due);
  CREATE VIEW ratio AS SELECT id, tenant, 1 / (id - 3) AS r FROM acct;
  CREATE TABLE shop (a int, b text, UNIQUE (b, a));
  CREATE TABLE sale (id int PRIMARY KEY, x text, y int, acct_id bigint REFERENCES acct,
                     FOREIGN KEY (y, x) REFERENCES shop (a, b));
)j";

// Provides a database and a token issuer. Each test starts its own gateway.
class RolesTest : public testing::Test {
 protected:
  std::string MakeConfig(const std::string& entities,
                         const std::string& roles = "{}") const {
    return BuildConfigJson(database_,
                           "{" + issuer_.BuildHostConfig() +
                               R"(, "limits": {"calls-per-second": 100000},
        "mcp": {"mode": "full_access", "sql-tools": true}, "roles": )" +
                               roles + "}",
                           entities);
  }

  // Starts a gateway that grants `actions` on the entity "acct", and returns a
  // client whose token has `claims`.
  McpClient StartGatewayWithActions(const std::string& actions,
                                    const Json& claims = {{"tenant", 1}},
                                    const std::string& source = "\"acct\"") {
    gateway_.emplace(MakeConfig(R"({"acct": {"source": )" + source +
                                R"(, "mappings": {"tenant": "org"},
        "permissions": [{"role": "authenticated", "actions": [)" +
                                actions + "]}]}}"));
    return gateway_->CloneWithToken(issuer_.IssueToken(claims));
  }

  static ToolReply CallAcctTool(const McpClient& client,
                                const std::string& tool,
                                const std::string& members) {
    return client.CallToolWithRawJson(
        tool, absl::StrCat(R"({"entity": "acct")", members.empty() ? "" : ", ",
                           members, "}"));
  }

  Database database_{absl::StrCat(kAccountsSql, kSchema)};
  Issuer issuer_;
  std::optional<Gateway> gateway_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_E2E_ROLES_ROLES_FIXTURE_H_
