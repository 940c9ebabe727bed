// Tests indirect writes by triggers, routines and foreign tables.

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

constexpr char kTenantPolicy[] =
    R"({"action": "*", "policy": {"database": "tenant eq @claims.tenant"}})";

class TriggerTest : public testing::Test {
 protected:
  std::string CountRows(const std::string& table) {
    return database_.Run("SELECT count(*) FROM " + table);
  }

  Database database_{R"(
    CREATE TABLE history (n int);
    CREATE TABLE events (id int PRIMARY KEY, tenant int);
    CREATE TABLE events_current () INHERITS (events);
    CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      IF NEW.id > 0 THEN INSERT INTO events_current VALUES (NEW.id, NEW.tenant); END IF;
      RETURN NULL; END$$;
    CREATE TRIGGER route BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION route();
    CREATE VIEW inbox AS TABLE events_current;
    CREATE TRIGGER route INSTEAD OF INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION route();

    CREATE TABLE docs (id int PRIMARY KEY, tenant int, is_deleted bool DEFAULT false);
    INSERT INTO docs SELECT n, 1 FROM generate_series(1, 3) n;
    CREATE FUNCTION soft_delete() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      UPDATE docs SET is_deleted = true WHERE id = OLD.id; RETURN NULL; END$$;
    CREATE TRIGGER soft BEFORE DELETE ON docs FOR EACH ROW EXECUTE FUNCTION soft_delete();

    CREATE TABLE jobs (size int);
    CREATE FUNCTION expand() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      INSERT INTO history SELECT generate_series(1, NEW.size); RETURN NULL; END$$;
    CREATE CONSTRAINT TRIGGER expand AFTER INSERT ON jobs DEFERRABLE INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION expand();
    CREATE PROCEDURE fill(size int) LANGUAGE sql
      AS 'INSERT INTO history SELECT generate_series(1, size)';
    CREATE PROCEDURE clear() LANGUAGE plpgsql AS 'BEGIN TRUNCATE History; END';
    CREATE PROCEDURE discard() LANGUAGE plpgsql AS 'BEGIN DROP TABLE history; END';
    CREATE PROCEDURE refill() LANGUAGE plpgsql
      AS 'BEGIN TRUNCATE history; CALL fill(1); ANALYZE history; END';
    CREATE PROCEDURE clear_indirectly() LANGUAGE plpgsql AS 'BEGIN CALL clear(); END')"};
};

TEST_F(TriggerTest, CountsTriggerAndRoutineRowsTowardMaxAffectedRows) {
  const Gateway gateway(database_, {"--mode", "full_access"});
  for (const char* sql :
       {"INSERT INTO jobs VALUES (10000)", "CALL fill(10001)",
        "INSERT INTO events SELECT generate_series(1, 20000)"}) {
    EXPECT_THAT(gateway.Mutate(sql), FailsWith("max-affected-rows")) << sql;
  }
  EXPECT_THAT(gateway.CallToolWithRawJson(
                  "execute_entity",
                  R"({"entity": "fill", "parameters": {"size": 10001}})"),
              FailsWith("max-affected-rows"));
  EXPECT_THAT(
      gateway.CallToolWithRawJson(
          "create_record", R"({"entity": "jobs", "data": {"size": 10000}})"),
      FailsWith("max-affected-rows"));
  EXPECT_EQ(CountRows("history"), "0");

  EXPECT_THAT(gateway.Mutate("INSERT INTO jobs VALUES (9999)").data(),
              HasMembers(R"({"indirect_row_count": 9999})"));
  EXPECT_THAT(
      gateway.ReadAuditRecords().back()["tables"].dump(),
      HasSubstr(
          R"("name":"public.history","operation":"create","reach":"indirect")"));
}

TEST_F(TriggerTest, CountsTruncateInRoutineTowardMaxAffectedRows) {
  const Gateway gateway(database_, {"--mode", "full_access"});
  database_.Run("CALL fill(10001)");
  for (const char* sql : {"CALL clear()", "CALL refill()", "CALL discard()"})
    EXPECT_THAT(gateway.Mutate(sql), FailsWith("than max-affected-rows"))
        << sql;
  EXPECT_THAT(gateway.Mutate("CALL clear_indirectly()"),
              FailsWith("truncated a table"));
  database_.Run("DELETE FROM history WHERE n > 7");
  EXPECT_THAT(gateway.Mutate("CALL clear()").data(),
              HasMembers(R"({"indirect_row_count": 7})"));
  EXPECT_THAT(gateway.Mutate("CALL fill(2); TRUNCATE docs").data(),
              HasMembers(R"({"indirect_row_count": 2})"));
}

TEST_F(TriggerTest, RejectsTriggerRoutedRowUnderRowPolicy) {
  const GatewayWithPolicy client(
      database_, {{"events", kTenantPolicy}, {"inbox", kTenantPolicy}});
  for (const std::string table : {"events", "inbox"}) {
    for (const std::string& sql :
         {"INSERT INTO " + table + " VALUES (1, 2)",
          "INSERT INTO " + table + " SELECT 1, 2 WHERE random() < 2",
          "WITH i AS (INSERT INTO " + table +
              " VALUES (1, 2) RETURNING id) TABLE i"}) {
      EXPECT_THAT(client.Mutate(sql), FailsWith("cannot check it")) << sql;
    }
    EXPECT_THAT(
        client.Call("create_record",
                    {{"entity", table}, {"data", {{"id", 1}, {"tenant", 1}}}}),
        FailsWith("cannot check it"));
  }
  EXPECT_EQ(CountRows("events"), "0");
}

TEST_F(TriggerTest, AllowsRowReturningTriggerUnderRowPolicy) {
  database_.Run(R"(
    CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
      INSERT INTO history VALUES (1);  -- Then return the row.
      IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW; END$$;
    CREATE TRIGGER keep BEFORE INSERT OR UPDATE OR DELETE ON docs
      FOR EACH ROW EXECUTE FUNCTION keep())");
  const GatewayWithPolicy client(database_, {{"docs", kTenantPolicy}});
  for (const char* sql :
       {"INSERT INTO docs VALUES (7, 1), (8, 1)",
        "UPDATE docs SET is_deleted = false WHERE id < 3",
        "INSERT INTO docs VALUES (8, 1), (9, 1) ON CONFLICT DO NOTHING",
        "WITH u AS (UPDATE docs SET tenant = 1 WHERE random() < 2 RETURNING "
        "id) TABLE u",
        "INSERT INTO docs VALUES (7, 1) ON CONFLICT (id) DO "
        "UPDATE SET tenant = 1"}) {
    EXPECT_THAT(client.Mutate(sql), Succeeds()) << sql;
  }
}

TEST_F(TriggerTest, ReportsTriggerEffectsInSqlAndTypedTools) {
  const Gateway gateway(database_, {"--mode", "full_access"});
  EXPECT_THAT(
      gateway.Mutate("DELETE FROM docs WHERE id = 1").data(),
      HasMembers(R"({"messages": ["DELETE 0"], "indirect_row_count": 1})"));
  const ToolReply delete_reply = gateway.CallToolWithRawJson(
      "delete_record", R"({"entity": "docs", "keys": {"id": 2}})");
  EXPECT_THAT(delete_reply.data(),
              HasMembers(R"({"status": "success", "indirect_row_count": 1})"));
  EXPECT_THAT(delete_reply.text(),
              HasSubstr("A trigger or rule handled the delete"));
  EXPECT_EQ(CountRows("docs WHERE is_deleted"), "2");
  EXPECT_THAT(gateway.CallToolWithRawJson(
                  "delete_record", R"({"entity": "docs", "keys": {"id": 9}})"),
              FailsAs("RecordNotFound", "No record"));

  EXPECT_THAT(
      gateway.CallToolWithRawJson(
          "create_record", R"({"entity": "events", "data": {"id": -1}})"),
      FailsWith("skipped the create"));
  EXPECT_THAT(
      gateway
          .CallToolWithRawJson("create_record",
                               R"({"entity": "events", "data": {"id": 1}})")
          .data(),
      HasMembers(R"({"status": "success", "indirect_row_count": 1})"));
  EXPECT_EQ(CountRows("events"), "1");
}

TEST_F(TriggerTest, EnforcesApprovedCountForRowsMissingFromCommandTag) {
  const Gateway gateway(database_);
  EXPECT_THAT(
      gateway.Mutate("INSERT INTO events VALUES (generate_series(1, 5000), 1)")
          .text(),
      HasSubstr("Rows: 5000\n"));
  for (const char* sql :
       {"DELETE FROM docs WHERE id > 2",
        "INSERT INTO events SELECT id, 1 FROM docs WHERE id > 2"}) {
    const ToolReply approval_prompt = gateway.Mutate(sql);
    EXPECT_THAT(approval_prompt.text(), HasSubstr("Rows: 1\n"));
    database_.Run("INSERT INTO docs SELECT generate_series(4, 500)");
    EXPECT_THAT(gateway.RespondToSqlApproval(sql, approval_prompt, "accept"),
                FailsWith("than the 1 that were approved"));
    EXPECT_EQ(CountRows("docs WHERE is_deleted"), "0");
    database_.Run(
        "BEGIN; SET LOCAL session_replication_role = replica; DELETE FROM docs "
        "WHERE id > 3; COMMIT");
  }
  EXPECT_EQ(CountRows("events"), "0");
}

TEST_F(TriggerTest, CountsCrossPartitionUpdateOnce) {
  database_.Run(R"(
    CREATE TABLE parts (n int) PARTITION BY LIST (n);
    CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
    CREATE TABLE parts_2 PARTITION OF parts DEFAULT;
    INSERT INTO parts VALUES (1), (1), (3);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO history VALUES (1); RETURN NULL; END';
    CREATE TRIGGER note AFTER UPDATE ON parts EXECUTE FUNCTION note())");
  const Gateway gateway(database_, {"--mode", "full_access"});
  EXPECT_THAT(
      gateway.Mutate("UPDATE parts SET n = 2").data(),
      HasMembers(R"({"messages": ["UPDATE 3"], "indirect_row_count": 1})"));
}

TEST_F(TriggerTest, RefusesForeignTableThatCannotRollBack) {
  // Registers postgres_fdw's handler under another name to simulate an unknown
  // foreign data wrapper.
  database_.Run(absl::StrCat(
      R"(CREATE EXTENSION postgres_fdw;
         CREATE FUNCTION other_handler() RETURNS fdw_handler LANGUAGE c
           AS 'postgres_fdw', 'postgres_fdw_handler';
         CREATE FOREIGN DATA WRAPPER other_fdw HANDLER other_handler;
         CREATE TABLE sharded (n int) PARTITION BY LIST (n);)"));
  for (const char* wrapper : {"postgres_fdw", "other_fdw"}) {
    database_.Run(absl::StrCat(
        "CREATE SERVER ", wrapper, " FOREIGN DATA WRAPPER ", wrapper,
        " OPTIONS (host '127.0.0.1', port '", Server::Get().port(),
        "', dbname '", database_.name(),
        "'); CREATE USER MAPPING FOR postgres SERVER ", wrapper,
        " OPTIONS (password '", kPassword, "'); CREATE FOREIGN TABLE ", wrapper,
        " (n int) SERVER ", wrapper, " OPTIONS (table_name 'history')"));
  }
  database_.Run(
      "CREATE VIEW remote AS TABLE other_fdw; ALTER TABLE sharded ATTACH "
      "PARTITION other_fdw DEFAULT");
  const Gateway gateway(database_, {"--mode", "full_access"});
  for (const std::string table : {"other_fdw", "remote", "sharded"}) {
    EXPECT_THAT(gateway.Mutate("INSERT INTO " + table + " VALUES (1)"),
                FailsWith("not known to roll back"));
    EXPECT_THAT(gateway.Call("create_record",
                             {{"entity", table}, {"data", {{"n", 1}}}}),
                FailsWith("not known to roll back"));
  }
  EXPECT_THAT(gateway.Mutate("INSERT INTO postgres_fdw VALUES (1)"),
              Succeeds());
  EXPECT_EQ(gateway.Select("SELECT count(*) FROM other_fdw").value(), 1);

  database_.Run(
      R"(CREATE OR REPLACE FUNCTION route() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO postgres_fdw VALUES (NEW.tenant); RETURN NULL; END')");
  EXPECT_THAT(GatewayWithPolicy(database_, {{"events", kTenantPolicy}})
                  .Mutate("INSERT INTO events VALUES (1, 2)"),
              FailsWith("cannot check it"));
  EXPECT_EQ(CountRows("history"), "1");
}

}  // namespace
}  // namespace postern::test
