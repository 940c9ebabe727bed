#ifndef POSTERN_TESTS_E2E_SQL_SQL_RULES_FIXTURE_H_
#define POSTERN_TESTS_E2E_SQL_SQL_RULES_FIXTURE_H_

#include <map>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/mcp_client.h"

namespace postern::test {

// Rows with an even id belong to tenant 1. Every hidden value contains
// "HIDDEN".
inline constexpr char kSchema[] = R"(
  ALTER TABLE acct ADD ssn text DEFAULT 'HIDDEN', ADD email text, ADD card text, ADD CHECK (note <> 'bad');
  COMMENT ON COLUMN acct.ssn IS 'HIDDEN';
  UPDATE acct SET note = CASE tenant WHEN 1 THEN id::text ELSE 'HIDDEN' END, email = 'ann' || id || '@x.org', card = '41110000' || 1000 + id;
  CREATE TABLE sale (id int PRIMARY KEY, acct_id bigint, amount numeric);
  INSERT INTO sale SELECT n, n, n FROM generate_series(1, 6) n;
  CREATE TABLE hidden_table (secret text);
  ANALYZE;
)";

inline constexpr char kPolicyActions[] =
    R"({"action": "*", "fields": {"exclude": ["ssn"]}, "policy": {"database": "@item.tenant eq @claims.tenant"}})";
inline constexpr char kMaskActions[] =
    R"("*", {"action": "read", "fields": {"mask": {"email": "email", "card": "last4", "ssn": "redact"}}})";

MATCHER(RevealsNothing, "") {
  return !absl::StrContains(absl::AsciiStrToLower(arg.message.dump()),
                            "hidden");
}

// Serves the tables acct and sale to a caller in tenant 1.
class SqlRulesTest : public testing::Test {
 protected:
  GatewayWithPolicy& StartGatewayWithActions(
      const std::string& actions, const Json& runtime = Json::object()) {
    return gateway_.emplace(database_,
                            std::map<std::string, std::string>{
                                {"acct", actions}, {"sale", R"("*")"}},
                            runtime);
  }
  std::string ComputeTableChecksum() {
    return database_.Run(
        "SELECT md5(string_agg(a::text, '' ORDER BY id)) FROM acct a");
  }

  Database database_{absl::StrCat(kAccountsSql, kSchema)};
  std::optional<GatewayWithPolicy> gateway_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_E2E_SQL_SQL_RULES_FIXTURE_H_
