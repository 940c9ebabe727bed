// Tests foreign key actions in approval prompts, max-affected-rows, policies,
// results and audit records.

#include <string>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

constexpr char kAllActions[] = R"("*")";
constexpr char kTenantPolicy[] =
    R"({"action": "*", "policy": {"database": "tenant eq @claims.tenant"}})";
constexpr char kDeleteCustomer1Sql[] = "DELETE FROM customers WHERE id = 1";
constexpr char kDeleteCustomer2Sql[] = "DELETE FROM customers WHERE id = 2";

Json MakeDeleteArguments(int id) {
  return {{"entity", "customers"}, {"keys", {{"id", id}}}};
}

class CascadeTest : public testing::Test {
 protected:
  std::string CountOrders() {
    return database_.Run("SELECT count(*) FROM orders");
  }

  // Customer 1 has three orders of two items each. Customer 2 has an order of
  // another tenant. Customer 3 has none.
  Database database_{R"(
    CREATE TABLE customers (id int PRIMARY KEY, tenant int, code text UNIQUE, note text);
    CREATE TABLE orders (id int PRIMARY KEY, tenant int,
                         customer_id int REFERENCES customers ON DELETE CASCADE);
    CREATE TABLE items (order_id int REFERENCES orders ON DELETE CASCADE, tenant int);
    CREATE INDEX ON items (order_id);
    CREATE TABLE notes (id int PRIMARY KEY, tenant int,
      code text REFERENCES customers (code) ON DELETE SET NULL ON UPDATE CASCADE);
    INSERT INTO customers VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c');
    INSERT INTO orders VALUES (1, 1, 1), (2, 1, 1), (3, 1, 1), (4, 2, 2);
    INSERT INTO items SELECT id, tenant FROM orders, generate_series(1, 2) WHERE id < 4;
    INSERT INTO notes VALUES (1, 1, 'a'))"};
};

TEST_F(CascadeTest, CountsCascadedRowsInPromptResultAndLog) {
  const Gateway gateway(database_);
  const ToolReply approval_prompt = gateway.Mutate(kDeleteCustomer1Sql);
  EXPECT_THAT(approval_prompt.text(),
              AllOf(HasSubstr("Rows: 1\n"),
                    HasSubstr("Cascade: delete in public.orders, rows: 3\n"),
                    HasSubstr("Cascade: delete in public.items, rows: 6\n"),
                    HasSubstr("Cascade: update in public.notes, rows: 1\n"),
                    Not(HasSubstr("not counted"))));
  const ToolReply reply = gateway.RespondToSqlApproval(
      kDeleteCustomer1Sql, approval_prompt, "accept");
  EXPECT_THAT(reply.data(), HasMembers(R"({"indirect_row_count": 10})"));
  EXPECT_THAT(reply.text(), HasSubstr("indirect_row_count: 10"));
  EXPECT_THAT(gateway.ReadAuditRecords().back(),
              HasMembers(R"({"row_count": 1, "indirect_row_count": 10})"));

  const ToolReply typed_tool_prompt =
      gateway.Call("delete_record", MakeDeleteArguments(2));
  EXPECT_THAT(typed_tool_prompt.text(),
              HasSubstr("delete in public.orders, rows: 1\n"));
  EXPECT_THAT(gateway
                  .RespondToApproval("delete_record", MakeDeleteArguments(2),
                                     typed_tool_prompt)
                  .data(),
              HasMembers(R"({"status": "success", "indirect_row_count": 1})"));
}

TEST_F(CascadeTest, CountsCascadedRowsTowardMaxAffectedRows) {
  database_.Run("INSERT INTO items SELECT 1, 1 FROM generate_series(1, 12000)");
  EXPECT_THAT(Gateway(database_).Mutate(kDeleteCustomer1Sql),
              FailsWith("nobody was asked"));
  const Gateway gateway(database_, {"--mode", "full_access"});
  for (const char* sql : {kDeleteCustomer1Sql,
                          "WITH d AS (DELETE FROM orders RETURNING id) TABLE d",
                          "DELETE FROM customers WHERE random() < 2"}) {
    EXPECT_THAT(gateway.Mutate(sql), FailsWith("max-affected-rows (10000)"))
        << sql;
  }
  EXPECT_THAT(gateway.Call("delete_record", MakeDeleteArguments(1)),
              FailsWith("max-affected-rows (10000)"));
  EXPECT_EQ(CountOrders(), "4");
  // Row counters from rolled-back transactions must not be included.
  EXPECT_THAT(gateway.Mutate(kDeleteCustomer2Sql).data(),
              HasMembers(R"({"indirect_row_count": 1})"));
}

TEST_F(CascadeTest, BindsApprovalToCascadedRowCounts) {
  const Gateway gateway(database_);
  for (const char* id : {"1", "3"}) {
    const std::string sql =
        std::string("DELETE FROM customers WHERE id = ") + id;
    const ToolReply approval_prompt = gateway.Mutate(sql);
    database_.Run(
        absl::StrCat("INSERT INTO orders VALUES (10", id, ", 1, ", id, ")"));
    EXPECT_THAT(gateway.RespondToSqlApproval(sql, approval_prompt, "accept"),
                FailsWith("approved (delete in public.orders)"));
  }
  EXPECT_EQ(CountOrders(), "6");
}

TEST_F(CascadeTest, OmitsHiddenTablesFromPrompt) {
  const GatewayWithPolicy client(
      database_, {{"customers", kAllActions}, {"orders", kAllActions}},
      {{"mcp", {{"mode", "safe"}}}});
  const ToolReply approval_prompt = client.Mutate(kDeleteCustomer1Sql);
  EXPECT_THAT(approval_prompt.text(),
              AllOf(HasSubstr("delete in public.orders, rows: 3"),
                    HasSubstr("Foreign keys may change further rows"),
                    Not(HasSubstr("items")), Not(HasSubstr("notes"))));
  EXPECT_THAT(client.RespondToSqlApproval(kDeleteCustomer1Sql, approval_prompt,
                                          "accept"),
              Succeeds());
}

TEST_F(CascadeTest, RollsBackCascadeIntoEntityWithoutTheAction) {
  const GatewayWithPolicy client(database_, {{"customers", kAllActions},
                                             {"items", R"("read")"},
                                             {"notes", R"("read", "delete")"}});
  EXPECT_THAT(client.Mutate("UPDATE customers SET code = 'z' WHERE id = 1"),
              FailsWith(R"(update rows of "notes")"));
  database_.Run("DELETE FROM notes");
  EXPECT_THAT(client.Mutate(kDeleteCustomer1Sql),
              AllOf(FailsWith(R"(delete rows of "items")"),
                    FailsWith("allow-cascade")));
  EXPECT_THAT(client.Call("delete_record", MakeDeleteArguments(1)),
              FailsWith("allow-cascade"));
  EXPECT_EQ(CountOrders(), "4");
  EXPECT_THAT(client.Mutate(kDeleteCustomer2Sql), Succeeds());
}

TEST_F(CascadeTest, RollsBackCascadeIntoAnotherTenantsRows) {
  const GatewayWithPolicy client(database_, {{"customers", kTenantPolicy},
                                             {"orders", kTenantPolicy},
                                             {"items", kTenantPolicy},
                                             {"notes", kTenantPolicy}});
  for (const char* sql : {kDeleteCustomer2Sql, "DELETE FROM customers",
                          "WITH d AS (DELETE FROM customers WHERE id = 2 "
                          "RETURNING id) TABLE d"}) {
    EXPECT_THAT(client.Mutate(sql), FailsWith("allow-cascade")) << sql;
  }
  EXPECT_THAT(client.Call("delete_record", MakeDeleteArguments(2)),
              FailsWith("allow-cascade"));
  database_.Run("INSERT INTO items VALUES (3, 2)");
  EXPECT_THAT(client.Mutate(kDeleteCustomer1Sql), FailsWith(R"("items")"));
  EXPECT_EQ(CountOrders(), "4");

  database_.Run("DELETE FROM items WHERE tenant = 2");
  EXPECT_THAT(client.Mutate("UPDATE customers SET code = 'z' WHERE id = 1"),
              Succeeds());
  EXPECT_THAT(
      client.Mutate(std::string("DELETE FROM items WHERE order_id = 1; ") +
                    kDeleteCustomer1Sql),
      Succeeds());
  EXPECT_EQ(CountOrders(), "1");
}

TEST_F(CascadeTest, RollsBackCascadeIntoRowsThatRowSecurityHides) {
  database_.Run(R"(
    CREATE ROLE tenant_user; GRANT ALL ON ALL TABLES IN SCHEMA public TO tenant_user;
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant')::int))");
  const GatewayWithPolicy client(
      database_, {{"customers", kAllActions}, {"orders", kAllActions}},
      Json::parse(
          R"({"roles": {"authenticated": {"database-role": "tenant_user",
                                "settings": {"app.tenant": "@claims.tenant"}}}})"));
  EXPECT_THAT(client.Mutate(kDeleteCustomer2Sql), FailsWith("allow-cascade"));
  EXPECT_THAT(client.Mutate(kDeleteCustomer1Sql), Succeeds());
  EXPECT_EQ(CountOrders(), "1");
}

TEST_F(CascadeTest, EnforcesDeletePolicyOnReadableCascadedRow) {
  database_.Run(R"(
    CREATE ROLE policy_user; GRANT ALL ON ALL TABLES IN SCHEMA public TO policy_user;
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY everyone ON orders FOR SELECT USING (true);
    CREATE POLICY other ON orders FOR DELETE TO postgres USING (true);
    CREATE POLICY own ON orders FOR DELETE TO policy_user USING (
      EXISTS (SELECT WHERE orders.tenant = 1)))");
  const GatewayWithPolicy client(
      database_, {{"customers", kAllActions}, {"orders", kAllActions}},
      {{"roles", {{"authenticated", {{"database-role", "policy_user"}}}}}});
  EXPECT_THAT(client.Mutate(kDeleteCustomer2Sql), FailsWith("allow-cascade"));
  EXPECT_THAT(client.Mutate(kDeleteCustomer1Sql), Succeeds());
  EXPECT_EQ(CountOrders(), "1");
}

TEST_F(CascadeTest, DistinguishesTriggerWritesFromCascades) {
  database_.Run(R"(
    CREATE TABLE threads (id int PRIMARY KEY, tenant int, reply_count int,
                          parent_id int REFERENCES threads ON DELETE SET NULL);
    INSERT INTO threads VALUES (1, 1, 2, NULL), (2, 1, 0, 1), (3, 2, 0, 1);
    CREATE FUNCTION count_replies() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      UPDATE threads SET reply_count = reply_count - 1 WHERE id = OLD.parent_id;
      RETURN NULL; END$$;
    CREATE TRIGGER counter AFTER DELETE ON threads FOR EACH ROW EXECUTE FUNCTION count_replies())");
  const GatewayWithPolicy client(database_, {{"threads", kTenantPolicy}},
                                 {{"mcp", {{"mode", "safe"}}}});
  const auto run_with_approval = [&](const std::string& sql) {
    return client.RespondToSqlApproval(sql, client.Mutate(sql), "accept");
  };
  EXPECT_THAT(run_with_approval("DELETE FROM threads WHERE id = 2"),
              Succeeds());
  EXPECT_THAT(run_with_approval("DELETE FROM threads WHERE id = 1"),
              FailsWith("allow-cascade"));

  const std::string sql = "DELETE FROM threads WHERE id = 1";
  database_.Run("DELETE FROM threads WHERE id = 3");
  const ToolReply approval_prompt = client.Mutate(sql);
  database_.Run("INSERT INTO threads VALUES (4, 1, 0, 1)");
  EXPECT_THAT(client.RespondToSqlApproval(sql, approval_prompt, "accept"),
              FailsWith("than the 0 that were approved"));
}

TEST_F(CascadeTest, DoesNotCountDeletedRowAsUpdated) {
  database_.Run(R"(
    CREATE TABLE chain (id int PRIMARY KEY, tenant int, next_id int REFERENCES chain ON DELETE SET NULL);
    INSERT INTO chain VALUES (1, 1, 2), (2, 1, 3), (3, 1, 1))");
  const GatewayWithPolicy client(
      database_, {{"chain", kTenantPolicy}},
      {{"mcp", {{"mode", "safe"}}}, {"limits", {{"max-affected-rows", 3}}}});
  const std::string sql = "DELETE FROM chain";
  const ToolReply approval_prompt = client.Mutate(sql);
  EXPECT_THAT(approval_prompt.text(),
              HasSubstr("update in public.chain, rows: at most 3"));
  EXPECT_THAT(client.RespondToSqlApproval(sql, approval_prompt, "accept"),
              Succeeds());
}

TEST_F(CascadeTest, IgnoresCascadeForUnchangedKey) {
  database_.Run(
      "INSERT INTO notes SELECT n, 1, 'b' FROM generate_series(2, 12000) n");
  const GatewayWithPolicy client(
      database_, {{"customers", kTenantPolicy}, {"notes", kTenantPolicy}});
  EXPECT_THAT(client.CallToolWithRawJson(
                  "update_record", R"({"entity": "customers", "keys": {"id": 2},
                                              "fields": {"code": "b", "note": "x"}})"),
              Succeeds());
  EXPECT_THAT(
      client
          .Mutate(
              "UPDATE customers SET note = 'y', code = replace(code, 'a', 'z')")
          .data(),
      HasMembers(R"({"indirect_row_count": 1})"));
}

TEST_F(CascadeTest, CountsNewForeignKeyTowardMaxAffectedRows) {
  database_.Run(R"(
    CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1);
    CREATE TABLE files AS SELECT 1 AS owner_id FROM generate_series(1, 10001))");
  const Gateway gateway(database_, {"--mode", "full_access"});
  database_.Run(
      "ALTER TABLE files ADD FOREIGN KEY (owner_id) REFERENCES owners ON "
      "DELETE CASCADE");
  EXPECT_THAT(gateway.Mutate("DELETE FROM owners"),
              FailsWith("max-affected-rows"));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM files"), "10001");
}

TEST_F(CascadeTest, SkipsPermissionCheckWithAllowCascade) {
  const GatewayWithPolicy client(
      database_, {{"customers", kAllActions}, {"orders", R"("read")"}},
      Json::object(), {{"orders", {{"allow-cascade", true}}}});
  EXPECT_THAT(client.Mutate("DELETE FROM customers"), Succeeds());
  EXPECT_EQ(CountOrders(), "0");
}

TEST_F(CascadeTest, FollowsCyclesPartitionsAndCompositeKeys) {
  database_.Run(R"(
    CREATE TABLE tree (tenant int, name varchar(9) COLLATE "C", parent text COLLATE "C",
      PRIMARY KEY (tenant, name)) PARTITION BY LIST (tenant);
    CREATE TABLE tree_1 PARTITION OF tree FOR VALUES IN (1);
    CREATE TABLE tree_2 PARTITION OF tree DEFAULT;
    ALTER TABLE tree ADD FOREIGN KEY (tenant, parent) REFERENCES tree ON DELETE CASCADE;
    INSERT INTO tree SELECT t, name, parent FROM generate_series(1, 2) t,
      (VALUES ('a', 'c'), ('b', 'a'), ('c', 'b'), ('d', NULL)) v (name, parent))");
  const GatewayWithPolicy client(database_, {{"tree", kTenantPolicy}},
                                 {{"mcp", {{"mode", "safe"}}}});
  const std::string sql = "DELETE FROM tree WHERE name = 'a'";
  const ToolReply approval_prompt = client.Mutate(sql);
  EXPECT_THAT(approval_prompt.text(),
              AllOf(HasSubstr("Rows: 1\n"),
                    HasSubstr("delete in public.tree, rows: 2\n")));
  EXPECT_THAT(
      client.RespondToSqlApproval(sql, approval_prompt, "accept").data(),
      HasMembers(R"({"indirect_row_count": 2})"));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM tree"), "5");
}

TEST_F(CascadeTest, RequiresTrackCountsOnlyForIndirectWrites) {
  database_.Run("ALTER DATABASE " + database_.name() +
                " SET track_counts = off");
  const Gateway gateway(database_, {"--mode", "full_access"});
  EXPECT_THAT(gateway.Mutate(kDeleteCustomer1Sql), FailsWith("track_counts"));
  EXPECT_THAT(gateway.Mutate("UPDATE customers SET note = 'x'"), Succeeds());
  EXPECT_THAT(gateway.Mutate("DELETE FROM items"), Succeeds());
}

}  // namespace
}  // namespace postern::test
