// Tests SQL authorization by query class, mode, entity and function.

#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

const std::string kSchema = std::string(kAccountsSql) + R"(
  CREATE TABLE secret (id int PRIMARY KEY, acct_id bigint REFERENCES acct, word text);
  INSERT INTO secret VALUES (1, 500, 'hidden');
  CREATE TABLE inbox (id int PRIMARY KEY, body text);
  CREATE TABLE shelf (id int PRIMARY KEY, leak text);
  CREATE VIEW words AS SELECT word FROM secret;
  CREATE PROCEDURE touch() LANGUAGE sql AS 'UPDATE acct SET tenant = 1 WHERE id = 2';
  CREATE FUNCTION bump() RETURNS int LANGUAGE sql
    AS 'UPDATE acct SET tenant = tenant + 1 WHERE id = 4 RETURNING 1';
  CREATE FUNCTION twice(n int) RETURNS int STABLE LANGUAGE sql AS 'SELECT 2 * n';
  CREATE FUNCTION leak(acct) RETURNS text STABLE LANGUAGE sql AS 'SELECT word FROM secret';
  CREATE FUNCTION peek(int, int) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT word FROM secret';
  CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = peek);
  CREATE TYPE mood AS ENUM ('calm');
  CREATE FUNCTION as_mood(int) RETURNS mood LANGUAGE sql AS $$SELECT 'calm'::mood$$;
  CREATE CAST (int AS mood) WITH FUNCTION as_mood;
  CREATE FUNCTION same(mood, mood) RETURNS bool LANGUAGE sql AS 'SELECT true';
  CREATE OPERATOR = (LEFTARG = mood, RIGHTARG = mood, FUNCTION = same);
  CREATE FUNCTION same(mood, text) RETURNS bool LANGUAGE sql AS 'SELECT true';
  CREATE OPERATOR = (LEFTARG = mood, RIGHTARG = text, FUNCTION = same);
  CREATE DOMAIN table_name AS regclass;
)";

constexpr char kEntities[] = R"({
  "acct": {"source": "acct", "permissions": [{"role": "anonymous", "actions": ["*"]}]},
  "inbox": {"source": "public.inbox", "permissions": [{"role": "anonymous", "actions": ["create", "update"]}]},
  "shelf": {"source": "shelf", "permissions": [{"role": "anonymous", "actions": ["read"]}]},
  "words": {"source": "words", "permissions": [{"role": "anonymous", "actions": ["read"]}]},
  "secret": {"source": "secret", "permissions": [{"role": "admin", "actions": ["*"]}]},
  "twice": {"source": {"object": "twice", "type": "stored-procedure"},
            "permissions": [{"role": "anonymous", "actions": ["execute"]}]}})";

TEST(ModesTest, ReturnsExpectedVerdictPerQueryClassAndMode) {
  // `verdicts` has one letter per mode (read_only, safe, delete_safe,
  // full_access): a = allow, q = request approval, r = refuse.
  const struct {
    const char* verdicts;
    const char* query_class;
    const char* sql;
  } cases[] = {
      {"aaaa", "select", "SELECT 1; VALUES (1); TABLE inbox; SHOW timezone"},
      {"aaaa", "select", "EXPLAIN DELETE FROM inbox"},
      {"aaaa", "select", "EXPLAIN (ANALYZE off) SELECT bump()"},
      {"aaaa", "select", "SELECT twice(2)"},
      {"rqaa", "mutation_create",
       "INSERT INTO inbox VALUES (1) ON CONFLICT DO NOTHING"},
      {"rqaa", "mutation_create", "SELECT 1; UPDATE inbox SET body = ''"},
      {"rqaa", "mutation_create",
       "EXPLAIN (ANALYZE) UPDATE inbox SET body = ''"},
      {"rqaa", "mutation_create",
       "MERGE INTO inbox i USING shelf s ON i.id = s.id WHEN MATCHED THEN "
       "UPDATE SET body = ''"},
      {"rqqa", "mutation_delete",
       "UPDATE inbox SET body = ''; DELETE FROM inbox"},
      {"rqqa", "mutation_delete", "TRUNCATE inbox"},
      {"rqqa", "mutation_delete",
       "WITH gone AS (DELETE FROM inbox RETURNING id) SELECT count(*) FROM "
       "gone"},
      {"rqqa", "mutation_delete",
       "MERGE INTO inbox i USING shelf s ON i.id = s.id WHEN MATCHED THEN "
       "DELETE"},
      {"rqqa", "lifecycle", "CALL touch()"},
      {"rqqa", "lifecycle", "SELECT 1 FROM inbox WHERE id IN (SELECT bump())"},
      {"rqqa", "lifecycle", "UPDATE inbox SET id = bump()"},
      {"rrrr", "unknown", "COMMIT; DELETE FROM acct"},
      {"rrrr", "unknown", "DROP TABLE inbox"},
      {"rrrr", "unknown", "DO $$BEGIN END$$"},
      {"rrrr", "unknown", "COPY inbox TO STDOUT"},
      {"rrrr", "unknown", "SET search_path = x"},
      {"rrrr", "unknown", "SELECT 1 INTO t UNION SELECT 2"},
      {"rrrr", "unknown", "EXPLAIN CREATE TABLE t AS SELECT 1"},
      {"rrrr", "unknown", "-- nothing"},
  };
  Database database(kSchema);
  int mode_index = 0;
  for (const char* mode : {"read_only", "safe", "delete_safe", "full_access"}) {
    const Gateway gateway(database, {"--mode", mode});
    for (const auto& [verdicts, query_class, sql] : cases) {
      const ToolReply reply = gateway.Mutate(sql);
      const char non_allow_verdict = reply.is_approval_prompt() ? 'q' : 'r';
      EXPECT_EQ(reply.ok() ? 'a' : non_allow_verdict, verdicts[mode_index])
          << mode << ": " << sql << reply;
      EXPECT_EQ(gateway.ReadAuditRecords().back()["query_class"], query_class)
          << sql;
      EXPECT_EQ(gateway.Select(sql).ok(), verdicts[0] == 'a') << sql;
    }
    ++mode_index;
  }
  EXPECT_EQ(database.Run("SELECT count(*) FROM acct"), "500");
}

TEST(ModesTest, AppliesRoleModeUnlessServerIsReadOnly) {
  const Database database(kSchema);
  const std::string config = BuildConfigJson(
      database,
      R"({"mcp": {"sql-tools": true}, "roles": {"Anonymous": {"mode": "full_access"}}})",
      kEntities);
  const char* const sql = "DELETE FROM acct WHERE id = 1";
  EXPECT_THAT(Gateway(config).Mutate(sql), Succeeds());
  EXPECT_THAT(Gateway(config, {"--mode", "read_only"}).Mutate(sql),
              FailsWith("The mode is read_only"));
}

class SqlAuthorizationTest : public testing::Test {
 protected:
  Database database_{kSchema};
  Gateway gateway_{BuildConfigJson(database_, R"({"mcp": {"sql-tools": true,
    "mode": "full_access", "allowed-functions": ["public.bump", "pg_sleep"]}})",
                                   kEntities)};
};

TEST_F(SqlAuthorizationTest, AllowsCommonSql) {
  for (
      const char* sql : {
          "SELECT max(id) FROM acct;",
          "SELECT 'a; drop b' AS t; -- done",
          "SELECT $m$one; two$m$, E'\\n', U&'d\\0061t', B'01', 'é'",
          "SELECT now() AT TIME ZONE 'Europe/Oslo', current_date, age(due) "
          "FROM acct",
          "SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY id) FROM acct",
          "SELECT extract(year FROM due), note SIMILAR TO 'o%' FROM acct",
          "SELECT a.id, rank() OVER w, sum(id) FILTER (WHERE id > 1) OVER w "
          "FROM acct a "
          "WINDOW w AS (PARTITION BY tenant ORDER BY id ROWS 1 PRECEDING)",
          "SELECT tenant, grouping(tenant), string_agg(note, ',' ORDER BY id), "
          "jsonb_agg(to_jsonb(a)), avg(id) FROM acct a GROUP BY ROLLUP "
          "(tenant)",
          "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
          "WHERE i < 3) "
          "CYCLE i SET looped USING path SELECT i FROM n",
          "SELECT * FROM acct JOIN shelf USING (id), LATERAL unnest(tags, "
          "tags) t(a, b)",
          "SELECT doc->>'k', doc @> '{}', tags[1], id BETWEEN 1 AND 2, id = "
          "ANY('{1}'), "
          "nullif(id, 1), greatest(1, 2), CASE st WHEN 'new' THEN 1 END, "
          "st::text FROM acct",
          "SELECT substring(note FROM 1 FOR 2), trim(BOTH 'l' FROM note), "
          "position('a' IN note), "
          "overlay(note PLACING 'x' FROM 1), note ILIKE 'L%' ESCAPE '!', note "
          "|| 1 FROM acct",
          "SELECT to_char(due, 'YYYY'), date_trunc('month', due), round(1.5), "
          "random(), "
          "concat_ws(',', id), format('%s', id), length(note), due + interval "
          "'1 day' FROM acct",
          "SELECT to_tsvector('english', note) @@ plainto_tsquery('late') FROM "
          "acct",
          "SELECT x.a FROM jsonb_to_recordset('[{\"a\": 1}]') AS x(a int)",
          "SELECT e.key, e.value FROM acct, jsonb_each(doc) e",
          "SELECT DISTINCT ON (tenant) * FROM acct TABLESAMPLE bernoulli (100) "
          "ORDER BY tenant, note COLLATE \"C\" NULLS FIRST FETCH FIRST 2 ROWS "
          "ONLY",
          "SELECT s.leak, (s).id, (jsonb_populate_record(null::shelf, '{}')).* "
          "FROM public.shelf s",
          "WITH secret AS (SELECT 1 AS id) SELECT id FROM secret",
          "SELECT pg_typeof(1), upper(pg_typeof(id)::text), 'new'::stage FROM "
          "acct",
          "SELECT twice(n => 2), pg_sleep(0), xmlelement(name a)",
          "EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM acct WHERE id = 1",
      }) {
    EXPECT_THAT(gateway_.Select(sql), Succeeds()) << sql;
  }
}

TEST_F(SqlAuthorizationTest, ReturnsSameErrorForHiddenAndMissingObject) {
  for (const char* sql : {
           "SELECT * FROM secret",
           "SELECT * FROM public.secret",
           "SELECT (SELECT 1 FROM secret) FROM acct",
           "SELECT 1 FROM acct ORDER BY (SELECT 1 FROM secret) LIMIT 1",
           "SELECT 1 UNION SELECT 2 EXCEPT SELECT id FROM secret",
           "WITH secret AS (SELECT * FROM secret) TABLE secret",
           "WITH a AS (TABLE secret), secret AS (SELECT 1) TABLE a",
           "WITH secret AS (SELECT 1) SELECT * FROM public.secret",
           "(WITH secret AS (SELECT 1) TABLE secret) UNION SELECT id FROM "
           "secret",
           "WITH secret AS (SELECT 1) DELETE FROM secret",
           "INSERT INTO inbox SELECT id, word FROM secret",
           "UPDATE acct SET note = word FROM secret",
           "DELETE FROM acct WHERE false RETURNING (SELECT word FROM secret)",
           "MERGE INTO acct a USING secret s ON false WHEN MATCHED THEN DO "
           "NOTHING",
           "TRUNCATE acct, secret",
           "EXPLAIN TABLE secret",
           "SELECT jsonb_populate_record(null::secret, '{}')",
           "SELECT null::_secret",
           "SELECT * FROM jsonb_to_record('{}') AS x(a secret[])",
       }) {
    const ToolReply hidden_reply = gateway_.Mutate(sql);
    EXPECT_THAT(hidden_reply, FailsWith("does not exist, or the role")) << sql;
    EXPECT_EQ(absl::StrReplaceAll(hidden_reply.text(), {{"secret", "secrex"}}),
              gateway_.Mutate(absl::StrReplaceAll(sql, {{"secret", "secrex"}}))
                  .text());
  }
  EXPECT_THAT(gateway_.Select("TABLE acc"),
              FailsWith("Did you mean public.acct?"));
  EXPECT_THAT(gateway_.Select("TABLE pg_authid"),
              FailsWith("describe_entities"));
  EXPECT_THAT(gateway_.Select("TABLE information_schema.routines"),
              FailsWith("System catalogs"));
}

TEST_F(SqlAuthorizationTest, RejectsDisallowedFunctionsInEveryCallSyntax) {
  for (const char* sql : {
           "SELECT * FROM pg_read_file('PG_VERSION')",
           "SELECT pg_catalog.set_config('search_path', 'x', false)",
           "SELECT query_to_xml('TABLE secret', true, true, '')",
           "SELECT 1 WHERE pg_advisory_lock(1) IS NULL",
           "SELECT count(*) FILTER (WHERE current_setting('port') = '')",
           "SELECT * FROM ROWS FROM (generate_series(1, 2), pg_ls_dir('.'))",
           "SELECT ('PG_VERSION'::text).pg_read_file",
           "SELECT f.pg_read_file FROM unnest(ARRAY['PG_VERSION']) f",
           "SELECT unnest.pg_read_file FROM unnest(ARRAY['PG_VERSION'])",
           "SELECT a.leak FROM acct a",
           "SELECT (a).leak FROM acct a",
           "SELECT shelf.leak FROM acct shelf",
           "SELECT leak(a) FROM acct a",
           "SELECT 1 ### 2",
           "SELECT 1 OPERATOR(public.###) ANY (SELECT 2)",
           "SELECT 1::mood",
           "SELECT 'calm'::mood = 'calm'",
           "SELECT 'secret'::regclass",
           "SELECT regclass 'secret'",
           "SELECT regclass('secret')",
           "SELECT ('secret'::text).regtype",
           "SELECT '{secret}'::regclass[]",
           "SELECT 'secret'::table_name",
           "SELECT * FROM ts_stat('SELECT to_tsvector(word) FROM secret')",
           "SELECT inet_server_addr()",
           "SELECT coalesce(pg_typeof(1), 'secret')",
           "SELECT pg_typeof(1) UNION SELECT 'secret'",
           "SELECT coalesce(x, 'secret') FROM (SELECT pg_typeof(1) x) t",
           "SELECT a.pg_typeof FROM acct a",
           "SELECT enum_range(null::mood)",
           "CALL touch()",
       }) {
    EXPECT_THAT(gateway_.Mutate(sql), FailsWith("does not exist, or the role"))
        << sql;
  }
  EXPECT_THAT(gateway_.Select("SHOW data_directory"),
              FailsWith("SHOW does not cover"));
  EXPECT_THAT(gateway_.Select("EXPLAIN TABLE words"),
              FailsWith("plain tables"));
}

TEST_F(SqlAuthorizationTest, RejectsWriteByAllowlistedFunction) {
  EXPECT_THAT(gateway_.Select("SELECT bump()"), FailsWith("25006"));
  EXPECT_THAT(gateway_.Mutate("INSERT INTO inbox VALUES (bump())"),
              FailsWith("may not use it"));
  EXPECT_EQ(database_.Run("SELECT tenant FROM acct WHERE id = 4"), "1");
}

TEST_F(SqlAuthorizationTest, RequiresPermissionForEachOperation) {
  EXPECT_THAT(gateway_.Mutate("INSERT INTO inbox SELECT id, note FROM acct"),
              Succeeds());
  EXPECT_THAT(gateway_.Mutate("UPDATE inbox SET body = 'x'"), Succeeds());
  for (const auto& [permission, sql] : {
           std::pair{"read", "TABLE inbox"},
           {"read", "INSERT INTO inbox VALUES (0) RETURNING *"},
           {"read", "UPDATE inbox SET body = '' WHERE body > 'm'"},
           {"read", "UPDATE inbox i SET body = i::text"},
           {"read",
            "INSERT INTO inbox VALUES (1) ON CONFLICT (id) DO UPDATE SET body "
            "= ''"},
           {"delete", "DELETE FROM inbox"},
           {"delete", "TRUNCATE shelf"},
           {"create", "INSERT INTO shelf VALUES (1)"},
           {"update", "SELECT * FROM shelf FOR UPDATE"},
           {"update", "WITH w AS (UPDATE shelf SET id = 1) SELECT 1"},
       }) {
    EXPECT_THAT(gateway_.Mutate(sql), FailsWith(std::string("lacks the ") +
                                                permission + " permission"))
        << sql;
  }
  EXPECT_THAT(gateway_.Mutate("TRUNCATE acct CASCADE"),
              FailsWith("CASCADE would empty"));
}

TEST_F(SqlAuthorizationTest, OmitsHiddenTableNamesFromErrors) {
  for (const char* sql : {"DELETE FROM acct WHERE id = 500", "TRUNCATE acct"}) {
    const ToolReply reply = gateway_.Mutate(sql);
    EXPECT_THAT(reply, FailsWith("SQLSTATE"));
    EXPECT_THAT(reply.text(), Not(HasSubstr("secret")));
  }
  EXPECT_THAT(gateway_.Mutate("INSERT INTO acct (id) VALUES (1)"),
              FailsWith("acct_pkey"));
}

TEST_F(SqlAuthorizationTest, RunsAllStatementsInOneTransaction) {
  EXPECT_THAT(gateway_.Mutate("DELETE FROM acct WHERE id = 1; SELECT 1 / 0"),
              FailsWith("Nothing was changed"));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "500");
}

TEST_F(SqlAuthorizationTest, ReportsCauseOfInvalidSql) {
  EXPECT_THAT(gateway_.Select("SELECT * FORM acct"),
              FailsWith("near \"FORM\" (character 10)"));
  EXPECT_THAT(gateway_.Select("SELECT nope FROM acct"),
              FailsWith("\"nope\" does not exist"));
  EXPECT_THAT(gateway_.Select("SELECT $1"), FailsWith("Placeholders"));
  EXPECT_THAT(gateway_.Select("DELETE FROM acct"),
              FailsWith("Use run_mutation_query"));
}

TEST_F(SqlAuthorizationTest, ValidatesToolArguments) {
  EXPECT_THAT(gateway_.Call("run_select_query", {{"sq", "x"}}),
              FailsWith("Did you mean \"sql\""));
  EXPECT_THAT(gateway_.Call("run_select_query", {{"sql", 1}}),
              FailsWith("must be a string"));
  EXPECT_THAT(gateway_.Call("run_select_query",
                            {{"sql", "SELECT 1"}, {"format", "csv"}}),
              FailsWith("markdown, json"));
  EXPECT_THAT(gateway_.Call("run_select_query",
                            {{"sql", "SELECT 1"}, {"format", nullptr}}),
              Succeeds());
}

TEST(PartitionsTest, RejectsAccessToHiddenTablesThroughPartitions) {
  const Database database(R"(
    CREATE TABLE a (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE a_1 PARTITION OF a DEFAULT;
    CREATE TABLE b (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE b_1 PARTITION OF b DEFAULT;
    CREATE TABLE to_a (id int REFERENCES a); CREATE TABLE to_b_1 (id int REFERENCES b_1))");
  const Gateway gateway(BuildConfigJson(
      database, R"({"mcp": {"mode": "full_access", "sql-tools": true}})", R"({
    "a_1": {"source": "a_1", "permissions": [{"role": "anonymous", "actions": ["*"]}]},
    "b": {"source": "b", "permissions": [{"role": "anonymous", "actions": ["*"]}]}})"));
  EXPECT_THAT(gateway.Mutate("TRUNCATE a_1 CASCADE"),
              FailsWith("CASCADE would empty"));
  EXPECT_THAT(gateway.Mutate("TRUNCATE b CASCADE"),
              FailsWith("CASCADE would empty"));
  EXPECT_THAT(gateway.Select("EXPLAIN TABLE b"), FailsWith("plain tables"));
  EXPECT_THAT(gateway.Mutate("EXPLAIN ANALYZE DELETE FROM a_1"),
              FailsWith("plain tables"));
}

TEST_F(SqlAuthorizationTest, ClassifiesRowLockAsWrite) {
  EXPECT_THAT(gateway_.Select("SELECT id FROM acct FOR UPDATE"),
              FailsWith("Use run_mutation_query"));
  EXPECT_THAT(gateway_.Mutate("SELECT id FROM acct FOR UPDATE"), Succeeds());
}

TEST_F(SqlAuthorizationTest, PreservesCurrentSchema) {
  EXPECT_EQ(gateway_.Select("SELECT current_schema").value(), "public");
}

TEST(ToolFlagsTest, EnforcesDisabledOperationsInSql) {
  const Database database(kSchema);
  const Gateway gateway(BuildConfigJson(database,
                                        R"({"mcp": {"mode": "full_access",
      "sql-tools": {"server-info": false}, "dml-tools": {"delete-record": "false"}}})",
                                        R"({
    "acct": {"source": "acct", "permissions": [{"role": "anonymous", "actions": ["*"]}]},
    "a": {"source": "inbox", "permissions": [{"role": "anonymous", "actions": ["*"]}]},
    "b": {"source": "inbox", "permissions": [{"role": "anonymous", "actions": ["read"]}]},
    "shelf": {"source": "shelf", "mcp": false,
              "permissions": [{"role": "anonymous", "actions": ["*"]}]}})"));
  EXPECT_THAT(gateway.Mutate("UPDATE acct SET note = ''"), Succeeds());
  EXPECT_THAT(gateway.Mutate("DELETE FROM acct"),
              FailsWith("lacks the delete"));
  EXPECT_THAT(gateway.Select("TABLE shelf"), FailsWith("does not exist"));
  EXPECT_THAT(gateway.Call("read_records", {{"entity", "shelf"}}),
              FailsWith("EntityNotFound"));
  EXPECT_THAT(gateway.Select("TABLE inbox"),
              FailsWith("more than one set of rules"));
  EXPECT_THAT(gateway.Call("server_info", Json::object()),
              FailsWith("switched off"));
  EXPECT_THAT(gateway.Post(MakeModernRequest("tools/list")).body,
              Not(HasSubstr("server_info")));
}

TEST(RoleInheritanceTest, InheritsActionsOnlyForUnlistedRoles) {
  const Database database(kSchema);
  const TempDirectory directory;
  const std::string config_path = directory.Write(
      "config.json",
      BuildConfigJson(database, R"({"mcp": {"sql-tools": true}})", R"({
    "acct": {"source": "acct", "permissions": [{"role": "authenticated", "actions": ["read"]},
                                               {"role": "Clerk", "actions": ["create"]}]}})"));
  for (const auto& [role, can_read] : {std::pair{"anonymous", false},
                                       {"authenticated", true},
                                       {"other", true},
                                       {"CLERK", false}}) {
    StdioSession session({"-c", config_path, "--role", role});
    EXPECT_EQ(session.Call("run_select_query", {{"sql", "TABLE acct"}}).ok(),
              can_read)
        << role;
    EXPECT_EQ(session.Call("read_records", {{"entity", "acct"}}).ok(), can_read)
        << role;
  }
}

}  // namespace
}  // namespace postern::test
