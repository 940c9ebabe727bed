// Tests that an approval is bound to the counted rows and the caller's claims.

#include <string>
#include <vector>

#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

class ApprovalBindingTest : public testing::Test {
 protected:
  std::string ListIds() {
    return database_.Run(
        "SELECT string_agg(id::text, ' ' ORDER BY id) FROM tasks");
  }

  Database database_{R"(
    CREATE TABLE tasks (id int PRIMARY KEY, tenant int, note text);
    INSERT INTO tasks VALUES (1, 1), (2, 1), (3, 2);
    CREATE TABLE readings (taken int, value text);
    INSERT INTO readings VALUES (1, 'a'), (2, 'b');
    CREATE VIEW open_tasks AS SELECT *, now() FROM tasks)"};
};

TEST_F(ApprovalBindingTest, RejectsRowInsertedAfterApprovalPrompt) {
  const Gateway gateway(database_);
  for (const char* sql :
       {"DELETE FROM tasks WHERE id = (SELECT max(id) FROM tasks)",
        "UPDATE tasks t SET note = 'x' FROM (SELECT max(id) FROM tasks) m "
        "WHERE t.id = m.max -- c",
        "DELETE FROM open_tasks WHERE id = (SELECT max(id) FROM tasks)",
        "DELETE FROM readings WHERE taken IN (SELECT max(taken) FROM readings) "
        "RETURNING *"}) {
    const ToolReply approval_prompt = gateway.Mutate(sql);
    database_.Run(
        "INSERT INTO tasks VALUES (9); INSERT INTO readings VALUES (9)");
    EXPECT_THAT(gateway.RespondToSqlApproval(sql, approval_prompt, "accept"),
                FailsWith("other rows than the 1 that were approved"))
        << sql;
    EXPECT_EQ(
        database_.Run("SELECT count(*) FROM tasks, readings WHERE note IS "
                      "NULL AND id = 9 AND taken = 9"),
        "1");
    EXPECT_THAT(
        gateway.RespondToSqlApproval(sql, gateway.Mutate(sql), "accept"),
        Succeeds())
        << sql;
    database_.Run(
        "DELETE FROM tasks WHERE id = 9; DELETE FROM readings WHERE taken = 9");
  }
}

TEST_F(ApprovalBindingTest, BindsInsertSelectToItsValues) {
  const Gateway gateway(database_);
  const std::string sql =
      "INSERT INTO readings SELECT id AS age, 'copy for today' FROM tasks AS "
      "now WHERE now() > "
      "'2000-01-01' ORDER BY id DESC LIMIT 1";
  const ToolReply approval_prompt = gateway.Mutate(sql);
  database_.Run("INSERT INTO tasks VALUES (9)");
  EXPECT_THAT(gateway.RespondToSqlApproval(sql, approval_prompt, "accept"),
              FailsWith("other rows than the 1"));
  for (const std::string& other_sql : std::vector<std::string>{
           sql, "INSERT INTO readings SELECT id, now() FROM tasks",
           "INSERT INTO readings SELECT id, CURRENT_TIMESTAMP FROM tasks",
           "INSERT INTO readings SELECT id, now FROM open_tasks"})
    EXPECT_THAT(gateway.RespondToSqlApproval(
                    other_sql, gateway.Mutate(other_sql), "accept"),
                Succeeds())
        << other_sql;
}

TEST_F(ApprovalBindingTest, BindsConsoleApprovalToRowKeys) {
  const Gateway gateway(database_, {"--approval", "console"});
  const std::string sql =
      "DELETE FROM tasks WHERE id = (SELECT max(id) FROM tasks)";
  EXPECT_THAT(gateway.Mutate(sql), FailsWith("approv"));
  Process approver(
      {kPosternPath, "approve", "--state-dir", gateway.state_dir()});
  approver.Write("y\n");
  ASSERT_EQ(approver.Wait(), 0);
  database_.Run("INSERT INTO tasks VALUES (9)");
  EXPECT_THAT(gateway.Mutate(sql), FailsWith("other rows than the 1"));
  EXPECT_EQ(ListIds(), "1 2 3 9");
}

TEST_F(ApprovalBindingTest, WritesRemainingApprovedRows) {
  const Gateway gateway(database_);
  const std::string sql =
      "WITH tasks AS (SELECT 1) DELETE FROM tasks WHERE id < 3";
  const ToolReply approval_prompt = gateway.Mutate(sql);
  EXPECT_THAT(approval_prompt.text(), HasSubstr("Rows: 2\n"));
  database_.Run(
      "DELETE FROM tasks WHERE id = 1; UPDATE tasks SET note = 'new'");
  EXPECT_THAT(gateway.RespondToSqlApproval(sql, approval_prompt, "accept"),
              Succeeds());
  EXPECT_EQ(ListIds(), "3");
}

TEST_F(ApprovalBindingTest, BindsApprovalToAllButPerTokenClaims) {
  database_.Run(R"(
    CREATE ROLE claims_user; GRANT ALL ON tasks TO claims_user;
    ALTER TABLE tasks ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON tasks USING (
      tenant = (current_setting('request.jwt.claims')::jsonb ->> 'tenant')::int))");
  const GatewayWithPolicy client(database_, {{"tasks", R"("*")"}},
                                 Json::parse(R"({"mcp": {"mode": "safe"},
      "roles": {"authenticated": {"database-role": "claims_user"}}})"));
  const std::string sql = "DELETE FROM tasks WHERE random() < 2";
  const ToolReply approval_prompt = client.Mutate(sql);
  EXPECT_THAT(approval_prompt.text(), HasSubstr("tenant = 1"));
  for (const Json& claims :
       {Json{{"tenant", 2}}, Json{{"tenant", 1}, {"region", "eu"}}}) {
    EXPECT_THAT(client.CloneWithClaims(claims).RespondToSqlApproval(
                    sql, approval_prompt, "accept"),
                FailsWith("not valid"));
  }
  EXPECT_THAT(client
                  .CloneWithClaims(
                      {{"tenant", 1}, {"jti", "b"}, {"iat", 5}, {"uti", "c"}})
                  .RespondToSqlApproval(sql, approval_prompt, "accept"),
              Succeeds());
  EXPECT_EQ(ListIds(), "3");
}

TEST_F(ApprovalBindingTest, ShowsRowPolicyAndClaimsInPrompt) {
  const GatewayWithPolicy client(
      database_,
      {{"tasks",
        R"({"action": "*", "policy": {"database": "tenant eq @claims.tenant"}})"},
       {"readings", R"({"action": "*", "fields": {"exclude": ["taken"]},
                        "policy": {"database": "taken eq @claims.tenant"}})"}},
      {{"mcp", {{"mode", "safe"}}}});
  EXPECT_THAT(
      client.Mutate("DELETE FROM tasks").text(),
      AllOf(HasSubstr("Row rule of public.tasks: "),
            HasSubstr("@claims.tenant"), HasSubstr("Claims: tenant = 1\n")));
  EXPECT_THAT(
      client.Mutate("DELETE FROM readings").text(),
      AllOf(HasSubstr("Claims: tenant = 1\n"), Not(HasSubstr("taken"))));
}

TEST_F(ApprovalBindingTest, OmitsRowCountForUnreadableKey) {
  for (const std::string rule :
       {R"("mask": {"id": "redact"})", R"("exclude": ["id"])"}) {
    const GatewayWithPolicy client(
        database_,
        {{"tasks", R"("delete", "update", {"action": "read", "fields": {)" +
                       rule + "}}"}},
        {{"mcp", {{"mode", "safe"}}}});
    for (const int id : {1, 99}) {
      Json arguments = {{"entity", "tasks"}, {"keys", {{"id", id}}}};
      EXPECT_THAT(client.Call("delete_record", arguments).text(),
                  HasSubstr("Rows: unknown"));
      arguments["fields"]["note"] = "x";
      EXPECT_THAT(client.Call("update_record", arguments).text(),
                  HasSubstr("Rows: unknown"));
    }
  }
}

}  // namespace
}  // namespace postern::test
