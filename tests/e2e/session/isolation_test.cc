// Tests session isolation between callers and rejection of plans built from a
// stale catalog.

#include <unistd.h>

#include <future>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/pgbouncer.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

TEST(SessionIsolationTest, SharesNoCachedPlanBetweenClaims) {
  Database database(R"(
    CREATE TABLE notes (id int PRIMARY KEY, tenant int);
    INSERT INTO notes VALUES (1, 1), (2, 2);
    CREATE FUNCTION get_tenant() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN
      RETURN current_setting('request.jwt.claims')::jsonb ->> 'tenant'; END$$;
    CREATE FUNCTION get_own_id() RETURNS int STABLE LANGUAGE plpgsql
      AS 'BEGIN RETURN (SELECT id FROM notes); END';
    CREATE ROLE reader; GRANT SELECT ON notes TO reader;
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (tenant = get_tenant()))");
  const GatewayWithPolicy gateway(
      database, {{"notes", R"("read")"}, {"get_own_id", R"("execute")"}},
      {{"roles", {{"authenticated", {{"database-role", "reader"}}}}}});
  for (const int tenant : {1, 2, 1}) {
    const McpClient client = gateway.CloneWithClaims({{"tenant", tenant}});
    for (int iteration = 0; iteration < 12; ++iteration) {
      EXPECT_EQ(client.Select("SELECT id FROM notes").value(), tenant);
      EXPECT_EQ(client.Select("SELECT get_own_id()").value(), tenant);
      EXPECT_EQ(client.Call("read_records", {{"entity", "notes"}})
                    .data()["result"]["value"][0]["id"],
                tenant);
    }
  }
}

TEST(SessionIsolationTest, ClosesConnectionWhoseResetFails) {
  Database database(
      absl::StrCat("CREATE ROLE limited LOGIN PASSWORD '", kPassword, R"(';
      REVOKE EXECUTE ON FUNCTION pg_advisory_unlock_all() FROM PUBLIC;
      CREATE PROCEDURE leave_state() LANGUAGE sql
        AS $$SELECT set_config('app.left', 'over', false), pg_advisory_lock(7)$$;
      CREATE VIEW setting AS SELECT concat(current_setting('app.left', true));
      GRANT SELECT ON setting TO limited)"));
  const Gateway gateway(
      "", {"--dsn", database.GetDsn("limited"), "--mode", "full_access"});
  for (int iteration = 0; iteration < 3; ++iteration) {
    EXPECT_THAT(gateway.Mutate("CALL leave_state()"), Succeeds());
    ASSERT_EQ(gateway.Select("TABLE setting").value(), "");
  }
  EXPECT_TRUE(WaitUntil([&] {
    return database.Run(
               "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") ==
           "0";
  }));
}

TEST(SessionIsolationTest, ClosesConnectionWhosePreparedStatementsChanged) {
  Database database(std::string(kAccountsSql) + R"(
    CREATE PROCEDURE forget() LANGUAGE plpgsql AS $$BEGIN EXECUTE 'DEALLOCATE ALL'; END$$;
    CREATE PROCEDURE remember() LANGUAGE plpgsql AS $$BEGIN EXECUTE 'PREPARE mine AS SELECT 1'; END$$)");
  const Gateway gateway(database, {"--mode", "full_access"});
  for (const char* sql : {"CALL forget()", "CALL remember()", "CALL remember()",
                          "CALL forget()"}) {
    for (int iteration = 0; iteration < 4; ++iteration) {
      EXPECT_THAT(gateway.CallToolWithRawJson(
                      "read_records", R"({"entity": "acct", "first": 1})"),
                  Succeeds());
      EXPECT_THAT(gateway.Mutate("UPDATE acct SET note = '' WHERE id = 1"),
                  Succeeds());
    }
    EXPECT_THAT(gateway.Mutate(sql), Succeeds()) << sql;
  }
  EXPECT_THAT(gateway.Select("SELECT count(*) FROM acct"), Succeeds());
}

class StaleCatalogTest : public testing::Test {
 protected:
  Database database_{R"(
    CREATE TABLE notes (id int PRIMARY KEY, tenant int);
    INSERT INTO notes VALUES (1, 1), (2, 2);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (tenant = 1))"};

  std::string MakeConfig(const std::string& login) {
    database_.Run(absl::StrCat("CREATE ROLE ", login, " LOGIN PASSWORD '",
                               kPassword, "'; GRANT ALL ON notes TO ", login));
    return absl::StrReplaceAll(
        BuildConfigJson(
            database_,
            R"({"mcp": {"sql-tools": true, "mode": "full_access"},
                      "roles": {"anonymous": {"settings": {"app.tenant": "1"}}}})",
            R"({"notes": {"source": "notes", "permissions": [{"role": "anonymous", "actions": ["*"]}]}})"),
        {{"//postgres:", "//" + login + ":"}});
  }
};

TEST_F(StaleCatalogTest, RejectsPlanOfPolicyServiceDisconnectedFromExecutor) {
  SeparateServices gateway(MakeConfig("first_login"));
  FaultProxy executor_proxy(gateway.GetAddress("executor"));
  gateway.Kill("policy");
  gateway.ReplaceFlag("policy", "--executor",
                      absl::StrCat("127.0.0.1:", executor_proxy.port()));
  gateway.Start("policy");
  const std::string sql = "SELECT count(*) FROM notes";
  ASSERT_TRUE(WaitUntil([&] { return gateway.Select(sql).ok(); }));

  executor_proxy.FailAtMessage(1, /*is_persistent=*/true);
  ASSERT_TRUE(WaitUntil([&] { return gateway.GetReadinessStatus() == 503; }));
  EXPECT_THAT(gateway.service("policy").errors(),
              HasSubstr("cannot get the catalog"));
  EXPECT_EQ(gateway.Select(sql).value(), 1);
  database_.Run("ALTER ROLE first_login BYPASSRLS");
  EXPECT_TRUE(WaitUntil([&] {
    return absl::StrContains(gateway.Select(sql).text(), "not current");
  }));
  EXPECT_THAT(gateway.Mutate("DELETE FROM notes"), FailsWith("not current"));

  database_.Run("ALTER ROLE first_login NOBYPASSRLS");
  executor_proxy.ClearFault();
  EXPECT_TRUE(WaitUntil([&] { return gateway.GetReadinessStatus() == 200; }));
  EXPECT_TRUE(WaitUntil([&] { return gateway.Select(sql).value() == 1; }));
}

TEST_F(StaleCatalogTest, RefusesPlanWhileTheCatalogCannotBePolled) {
  const Gateway gateway(MakeConfig("second_login"));
  const std::string sql = "SELECT count(*) FROM notes";
  ASSERT_EQ(gateway.Select(sql).value(), 1);
  database_.Run("REVOKE SELECT ON pg_trigger FROM PUBLIC");
  EXPECT_TRUE(WaitUntil([&] {
    return absl::StrContains(gateway.Select(sql).text(), "not current");
  }));
  database_.Run("GRANT SELECT ON pg_trigger TO PUBLIC");
  EXPECT_EQ(gateway.Select(sql).value(), 1);
}

TEST_F(StaleCatalogTest, ServesCallsDuringMigrations) {
  const Gateway gateway(MakeConfig("third_login"));
  database_.Run("ALTER TABLE notes ADD note text");
  EXPECT_TRUE(WaitUntil([&] {
    const ToolReply reply = gateway.Mutate("UPDATE notes SET tenant = 1");
    EXPECT_THAT(reply, Succeeds());
    return absl::StrContains(gateway.Select("DESCRIBE notes").text(),
                             "| note |");
  }));
}

// Each read follows its migration at once, before any poll.
TEST(SchemaCheckTest, AppliesRulesToMigratedSchema) {
  struct Case {
    const char* migration;
    const char* sql;
  };
  for (const auto& [migration, sql] : std::vector<Case>{
           {"ALTER TABLE tags ENABLE ROW LEVEL SECURITY",
            "SELECT label FROM tags WHERE id = 1"},
           {"ALTER TABLE tags ENABLE ROW LEVEL SECURITY",
            "SELECT label::int FROM tags"},
           {"CREATE OR REPLACE VIEW labels AS SELECT * FROM tags WHERE "
            "md5(label) = ''",
            "SELECT 1 FROM labels WHERE label::int = 0"},
           {"ALTER TABLE people DROP name; ALTER TABLE people ADD name text "
            "GENERATED ALWAYS AS (ssn) STORED",
            "SELECT name FROM people"},
           {"CREATE TABLE app.tags AS TABLE public.tags", "TABLE tags"}}) {
    Database database(R"(
      CREATE SCHEMA app; CREATE TABLE tags (id int PRIMARY KEY, label text); INSERT INTO tags VALUES (1, 'classified');
      CREATE VIEW labels AS TABLE tags;
      CREATE TABLE people (id int PRIMARY KEY, name text, ssn text); INSERT INTO people VALUES (1, 'Ann', 'classified'))");
    database.Run(absl::StrCat("ALTER DATABASE ", database.name(),
                              " SET search_path = app, public"));
    const GatewayWithPolicy client(
        database,
        {{"public.tags", R"("read")"},
         {"labels", R"("read")"},
         {"people", R"({"action": "read", "fields": {"exclude": ["ssn"]}})"}});
    database.Run(migration);
    const std::string text = client.Select(sql).text();
    EXPECT_THAT(text, Not(testing::AnyOf(HasSubstr("classified"),
                                         HasSubstr("not current"))))
        << migration;
  }
}

TEST(SchemaCheckTest, AppliesCapAfterChangeToKeysChildrenOrRules) {
  struct Case {
    const char* migration;
    const char* sql;
  };
  const char* const delete_sql = "DELETE FROM tags WHERE id = 0";
  for (const auto& [migration, sql] : std::vector<Case>{
           {"ALTER TABLE tags DROP CONSTRAINT tags_pkey; INSERT INTO tags "
            "SELECT * FROM bulk",
            delete_sql},
           {"ALTER TABLE bulk INHERIT tags", delete_sql},
           {"CREATE RULE purge AS ON INSERT TO tags DO ALSO DELETE FROM bulk",
            "INSERT INTO tags VALUES (0)"}}) {
    Database database(
        "CREATE TABLE tags (id int PRIMARY KEY); CREATE TABLE bulk (id int NOT "
        "NULL); INSERT INTO bulk SELECT 0 FROM generate_series(1, 15000)");
    const GatewayWithPolicy client(database, {{"tags", R"("*")"}});
    for (int iteration = 0; iteration < 3; ++iteration)
      ASSERT_THAT(client.Mutate(delete_sql), Succeeds());
    database.Run(migration);
    EXPECT_FALSE(client.Mutate(sql).ok()) << migration;
    EXPECT_EQ(database.Run("SELECT count(*) FROM bulk"), "15000");
  }
}

TEST(SchemaCheckTest, HidesNarrowerEntityOnceItIsAttached) {
  for (const char* parent : {"events", "old_events"}) {
    Database database(R"(
      CREATE TABLE events (id int, label text) PARTITION BY RANGE (id);
      CREATE TABLE old_events PARTITION OF events FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
      CREATE TABLE secrets (LIKE events))");
    const GatewayWithPolicy client(
        database,
        {{"events", R"("read")"},
         {"secrets",
          R"({"action": "read", "fields": {"exclude": ["label"]}})"}});
    for (int iteration = 0; iteration < 3; ++iteration)
      ASSERT_THAT(client.Select("TABLE events"), Succeeds());
    database.Run(absl::StrCat("ALTER TABLE ", parent,
                              " ATTACH PARTITION secrets DEFAULT"));
    EXPECT_THAT(client.Select("TABLE events"), FailsWith("does not exist"))
        << parent;
  }
}

TEST(SchemaCheckTest, AppliesRulesAfterWaitingForMigration) {
  Database database(
      "CREATE TABLE tags (label text); INSERT INTO tags VALUES ('classified')");
  const GatewayWithPolicy client(database, {{"tags", R"("read")"}});
  for (int iteration = 0; iteration < 3; ++iteration)
    ASSERT_EQ(client.Select("TABLE tags").value(), "classified");
  database.Run("BEGIN; ALTER TABLE tags ENABLE ROW LEVEL SECURITY");
  std::future<ToolReply> reply = std::async(
      std::launch::async, [&] { return client.Select("TABLE tags"); });
  EXPECT_TRUE(WaitUntil([&] {
    return database.Run("SELECT count(*) FROM pg_locks WHERE NOT granted") !=
           "0";
  }));
  database.Run("COMMIT");
  EXPECT_THAT(reply.get(), FailsWith("does not exist"));
}

TEST_F(StaleCatalogTest, RejectsReadOnceLoginBypassesRowSecurity) {
  const Gateway gateway(MakeConfig("fourth_login"));
  ASSERT_EQ(gateway.Select("SELECT count(*) FROM notes").value(), 1);
  database_.Run("ALTER ROLE fourth_login BYPASSRLS");
  EXPECT_FALSE(gateway.Select("SELECT count(*) FROM notes").ok());
}

TEST(SessionIsolationTest, ResetsSessionStateBetweenCalls) {
  const Database database(R"(
    CREATE PROCEDURE litter() LANGUAGE sql AS $$
      SELECT set_config('app.left', 'over', false), pg_advisory_lock(1);
      CREATE TEMP TABLE left_over (); SET ROLE pg_monitor $$;
    CREATE FUNCTION litter_and_fail() RETURNS int STABLE LANGUAGE sql AS
      'SELECT pg_advisory_lock(2); SELECT 1 / (random() * 0)::int';
    CREATE VIEW traces AS SELECT concat(current_setting('app.left', true), to_regclass('left_over'),
      current_user, (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'))
      AS seen, pg_backend_pid() AS pid)");
  const Gateway gateway(
      "", {"--mode", "full_access", "--dsn",
           absl::StrCat("Host=127.0.0.1;Port=", Server::Get().port(),
                        ";Username=postgres;Password=", kPassword, ";Database=",
                        database.name(), ";Maximum Pool Size=1")});
  const Json initial_rows = gateway.Select("TABLE traces").rows();
  EXPECT_EQ(initial_rows[0]["seen"], "postgres0");
  EXPECT_THAT(gateway.Mutate("CALL litter()"), Succeeds());
  EXPECT_EQ(gateway.Select("TABLE traces").rows()[0]["seen"], "postgres0");
  EXPECT_THAT(gateway.Select("SELECT litter_and_fail()"), FailsWith("22012"));
  EXPECT_EQ(gateway.Select("TABLE traces").rows()[0]["seen"], "postgres0");
}

}  // namespace
}  // namespace postern::test
