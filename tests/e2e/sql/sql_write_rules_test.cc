// Tests that SQL writes cannot bypass field policies, row policies or limits.

#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/sql/sql_rules_fixture.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

TEST_F(SqlRulesTest, PreservesColumnNamesOfDataModifyingCte) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* output : {"greatest(id, 1)", "(SELECT amount)",
                             "CASE WHEN true THEN 1 ELSE id END",
                             "nullif(id, 0)::text", "1::text", "id + 1"}) {
    const std::string sql = absl::StrCat(
        "WITH u AS (UPDATE sale SET amount = 1 WHERE id = 1 RETURNING ", output,
        ") TABLE u");
    EXPECT_EQ(client.Mutate(sql).rows(), database_.QueryRows(sql));
  }
}

TEST_F(SqlRulesTest, ExposesOnlyVisibleColumnsOfWriteTarget) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* sql :
       {"UPDATE acct a SET doc = '{}' WHERE id = 2 RETURNING *, a, a.*, "
        "to_jsonb(a)",
        "UPDATE acct SET note = '' WHERE id = 4 RETURNING acct::text",
        "WITH d AS (DELETE FROM acct WHERE id = 6 RETURNING *) TABLE d"})
    EXPECT_THAT(client.Mutate(sql), AllOf(Succeeds(), RevealsNothing())) << sql;
  for (const char* sql : {"UPDATE acct a SET doc = to_jsonb(a) WHERE id = 2",
                          "UPDATE acct SET note = acct::text WHERE id = 4",
                          "INSERT INTO acct (id) VALUES (8) ON CONFLICT (id) "
                          "DO UPDATE SET doc = to_jsonb(excluded)"})
    EXPECT_THAT(client.Mutate(sql),
                AllOf(FailsWith("List the columns by name"), RevealsNothing()))
        << sql;
  // A FROM item may have a column with the same name as a hidden column.
  EXPECT_EQ(client
                .Mutate("UPDATE acct SET note = s.ssn FROM (SELECT 'mine' AS "
                        "ssn) s WHERE id = 2 RETURNING note")
                .value(),
            "mine");
}

TEST_F(SqlRulesTest, RejectsWritesThatViolateRowPolicy) {
  database_.Run(
      "CREATE FUNCTION move() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN "
      "NEW.tenant = 2; RETURN NEW; END'; CREATE TRIGGER move BEFORE INSERT OR "
      "UPDATE ON acct FOR EACH ROW WHEN (NEW.note = 'move') EXECUTE FUNCTION "
      "move()");
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  const std::string original_checksum = ComputeTableChecksum();
  for (const char* sql :
       {"UPDATE acct SET tenant = 2 WHERE id = 2",
        "INSERT INTO acct (id, tenant) VALUES (0, 2)",
        "INSERT INTO acct (id, note) VALUES (0, 'move')",
        "UPDATE acct SET note = 'move'",
        "INSERT INTO acct (id) VALUES (2) ON CONFLICT (id) DO UPDATE SET "
        "tenant = 2",
        "INSERT INTO acct (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET "
        "tenant = 1",
        "WITH w AS (UPDATE acct SET tenant = 2 RETURNING id) SELECT 1",
        "DELETE FROM acct WHERE id = 4; UPDATE acct SET tenant = 2"})
    EXPECT_THAT(client.Mutate(sql), FailsWith("outside those that the role"))
        << sql;
  EXPECT_THAT(client.Mutate("TRUNCATE acct"), FailsWith("Use DELETE"));
  EXPECT_THAT(client.Mutate("UPDATE acct SET tenant = 2 WHERE id = 1").text(),
              HasSubstr("UPDATE 0"));
  EXPECT_EQ(ComputeTableChecksum(), original_checksum);
}

TEST_F(SqlRulesTest, AllowsZeroRowWriteUnderConstantPolicy) {
  const McpClient client = StartGatewayWithActions(
      R"({"action": "*", "policy": {"database": "@claims.tenant eq 5"}})");
  EXPECT_THAT(
      client.Mutate("INSERT INTO acct (id) SELECT 0 WHERE random() < 0"),
      Succeeds());
  EXPECT_THAT(client.Mutate("INSERT INTO acct (id) VALUES (0)"),
              FailsWith("outside"));
}

TEST_F(SqlRulesTest, RejectsMergeUnderRowPolicyBeforePostgres17) {
  if (SupportsMergeReturning(database_))
    GTEST_SKIP() << "The grammar and the server are PostgreSQL 17 or later.";
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  EXPECT_THAT(client.Mutate("MERGE INTO acct a USING sale s ON a.id = s.id "
                            "WHEN MATCHED THEN DELETE"),
              FailsWith("needs PostgreSQL 17"));
}

TEST_F(SqlRulesTest, DoesNotModifyHiddenRowsInMerge) {
  if (!SupportsMergeReturning(database_))
    GTEST_SKIP() << "The grammar or the server is older than PostgreSQL 17.";
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  EXPECT_THAT(
      client.Mutate("MERGE INTO acct a USING sale s ON a.note::int = s.id WHEN "
                    "NOT MATCHED BY SOURCE THEN DELETE RETURNING a.*"),
      AllOf(Succeeds(), RevealsNothing()));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "253");
  EXPECT_THAT(client.Mutate("MERGE INTO acct a USING sale s ON a.id = s.id "
                            "WHEN MATCHED THEN UPDATE SET tenant = 2"),
              FailsWith("outside"));
}

TEST_F(SqlRulesTest, PreservesConcurrentUpdates) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  {
    std::vector<std::jthread> callers(8);
    for (std::jthread& caller : callers)
      caller = std::jthread([&] {
        for (int i = 0; i < 10; ++i)
          EXPECT_THAT(client.Mutate("UPDATE acct SET due = due + 1 WHERE id = "
                                    "2 AND note::int = 2"),
                      Succeeds());
      });
  }
  EXPECT_EQ(
      database_.Run("SELECT due - date '2026-01-03' FROM acct WHERE id = 2"),
      "80");
}

TEST_F(SqlRulesTest, RollsBackWriteOverMaxAffectedRows) {
  const McpClient client = StartGatewayWithActions(
      R"("*")", {{"limits", {{"max-affected-rows", 10}}}});
  const std::string original_checksum = ComputeTableChecksum();
  for (const char* sql :
       {"UPDATE acct SET note = ''", "TRUNCATE acct",
        "WITH d AS (DELETE FROM acct RETURNING id) SELECT 1",
        "DELETE FROM acct WHERE id <= 6; DELETE FROM acct WHERE id <= 11",
        "WITH d AS (DELETE FROM acct WHERE id <= 6) UPDATE sale SET amount = 0",
        "INSERT INTO acct (id) SELECT -id FROM acct"})
    EXPECT_THAT(client.Mutate(sql),
                FailsWith("max-affected-rows (10), so it was rolled back"))
        << sql;
  EXPECT_EQ(ComputeTableChecksum(), original_checksum);
  EXPECT_EQ(client
                .Mutate("WITH d AS (DELETE FROM acct WHERE id <= 10 RETURNING "
                        "id) SELECT count(*) FROM d")
                .value(),
            10);
  EXPECT_EQ(gateway_->gateway().ReadAuditRecords().back()["row_count"], 10);
}

}  // namespace
}  // namespace postern::test
