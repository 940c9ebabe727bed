// Tests that SQL cannot bypass field or row policies, and that policies do not
// prevent index use.

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/sql/sql_rules_fixture.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

TEST_F(SqlRulesTest, AppliesPolicyToEveryTableReferenceSyntax) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* from_clause :
       {"acct", "public.acct", "ONLY acct", "ONLY (acct)", "acct *",
        "\"acct\" AS a (x, y)", "public /* a */ . -- b\n acct",
        "(TABLE acct) t", "acct TABLESAMPLE SYSTEM (100)",
        "(acct JOIN (VALUES (1)) v ON true) j",
        "(WITH acct AS (SELECT * FROM acct) TABLE acct) t",
        "(SELECT id FROM acct UNION SELECT id FROM acct) t",
        "(WITH RECURSIVE r (id) AS (SELECT min(id) FROM acct UNION SELECT a.id "
        "FROM acct a JOIN r ON a.id = r.id + 2) TABLE r) t",
        "unnest(ARRAY(SELECT id FROM acct))"})
    EXPECT_EQ(client.Select(absl::StrCat("SELECT count(*) FROM ", from_clause))
                  .value(),
              250)
        << from_clause;
  for (const char* sql :
       {"TABLE acct", "SELECT to_jsonb(a), a, a::text, ROW(a.*) FROM acct a",
        "SELECT public.acct.*, public.acct.id FROM public.acct",
        "SELECT a.to_jsonb FROM acct a"})
    EXPECT_THAT(client.Select(sql), AllOf(Succeeds(), RevealsNothing())) << sql;
}

TEST_F(SqlRulesTest, PreservesParentheses) {
  EXPECT_EQ(
      StartGatewayWithActions(kPolicyActions)
          .Select(
              "SELECT count(*) FROM acct WHERE (id > 0 OR st = 'new') IS NULL")
          .value(),
      0);
}

TEST_F(SqlRulesTest, DoesNotEvaluateExpressionsOnHiddenRows) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* sql :
       {"SELECT count(*) FROM acct WHERE note::int = 4",
        "SELECT count(*) FROM sale s JOIN acct a ON a.note::int = 4 AND a.id = "
        "s.id",
        "SELECT count(*) FROM (SELECT note FROM acct GROUP BY note HAVING "
        "note::int = 4) t",
        "SELECT count(*) FROM (SELECT id, note::int AS n FROM acct) t WHERE n "
        "= 4 AND id < 9",
        "SELECT count(*) FROM acct WHERE id < 9 AND 1 / (id % 2 - 1) < 0 AND "
        "id = 4",
        "SELECT count(*) FROM sale WHERE id = 4 AND id IN (SELECT note::int "
        "FROM acct)",
        "SELECT count(*) FROM acct WHERE note LIKE '4' OR note LIKE 'HIDDEN\\'",
        "SELECT count(*) FROM sale s JOIN acct a USING (id) WHERE 1 / "
        "(a.tenant - 2) < 0 AND id = 4"})
    EXPECT_EQ(client.Select(sql).value(), 1) << sql;
  for (const char* sql : {"UPDATE acct SET st = 'paid' WHERE note::int = 4",
                          "DELETE FROM acct USING sale WHERE note::int = "
                          "sale.id AND sale.id = 2"})
    EXPECT_THAT(client.Mutate(sql), AllOf(Succeeds(), RevealsNothing())) << sql;
  EXPECT_EQ(database_.Run("SELECT count(*) || ' ' || count(st) FROM acct"),
            "499 1");
}

TEST_F(SqlRulesTest, AllowsFunctionalDependencyOnGroupedKey) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* sql : {"SELECT a.note FROM acct a JOIN sale s ON s.acct_id "
                          "= a.id GROUP BY a.id ORDER BY a.due LIMIT 1",
                          "SELECT note FROM (SELECT a.*, count(*) FROM acct a "
                          "GROUP BY 1) t ORDER BY id LIMIT 1"})
    EXPECT_EQ(client.Select(sql).value(), "2") << sql;
  EXPECT_THAT(client.Select("SELECT note FROM acct GROUP BY tenant"),
              FailsWith("42803"));
}

TEST_F(SqlRulesTest, ReturnsSameErrorForHiddenAndMissingColumnOrTable) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  const std::string original_checksum = ComputeTableChecksum();
  for (const char* sql :
       {"SELECT ssn FROM acct",
        "SELECT a.ssn FROM acct a",
        "SELECT (a).ssn FROM acct a",
        "SELECT ssn(a) FROM acct a",
        "SELECT 1 FROM acct ORDER BY ssn",
        "SELECT 1 FROM acct a JOIN acct b USING (ssn)",
        "SELECT (null::acct).ssn",
        "UPDATE acct SET note = ssn",
        "UPDATE acct SET ssn = ''",
        "UPDATE acct a SET note = (SELECT a.ssn)",
        "UPDATE acct a SET note = (a).ssn",
        "UPDATE acct SET note = '' RETURNING old.ssn",
        "DELETE FROM acct WHERE ssn = ''",
        "DELETE FROM acct RETURNING ssn",
        "INSERT INTO acct (id, ssn) VALUES (0, '')",
        "INSERT INTO acct (id) VALUES (2) ON CONFLICT (id) DO UPDATE SET note "
        "= excluded.ssn",
        "INSERT INTO acct (id) VALUES (2) ON CONFLICT (ssn) DO NOTHING",
        "TABLE hidden_table",
        "DESCRIBE hidden_table",
        "SELECT null::hidden_table",
        "SELECT jsonb_populate_record(null::hidden_table, '{}')",
        "SELECT 'hidden_table'::regclass"}) {
    const auto replace_hidden_names = [](absl::string_view text) {
      return absl::StrReplaceAll(
          text, {{"ssn", "ssx"}, {"hidden_table", "absent_table"}});
    };
    const ToolReply reply = client.Mutate(sql);
    EXPECT_FALSE(reply.ok()) << sql;
    EXPECT_EQ(replace_hidden_names(reply.text()),
              client.Mutate(replace_hidden_names(sql)).text())
        << sql;
  }
  EXPECT_EQ(ComputeTableChecksum(), original_checksum);
}

TEST_F(SqlRulesTest, AllowsFunctionalDependencyForUngroupableTypes) {
  database_.Run(
      "ALTER TABLE acct ADD meta json; UPDATE acct SET meta = to_json(note)");
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* outputs :
       {"meta", "a.*", "*", "to_jsonb(a)", "(SELECT a.meta)"}) {
    const ToolReply reply = client.Select(absl::StrCat(
        "SELECT ", outputs, ", count(*) FROM acct a WHERE id = 2 GROUP BY id"));
    EXPECT_THAT(reply.data().dump(), HasSubstr(R"("meta":"2")")) << outputs;
  }
  EXPECT_THAT(
      client.Select("SELECT (SELECT json_agg(meta) FROM generate_series(1, 5) "
                    "a (id)) FROM acct a GROUP BY id"),
      RevealsNothing());
}

TEST_F(SqlRulesTest, ResolvesNamesLikePostgres) {
  const std::string expensive_policy =
      R"("policy": {"database": "tenant eq 1 or tenant eq 5 or tenant eq 6 or tenant eq 7 or tenant eq 8"})";
  for (const std::string& actions :
       {R"({"action": "*", "fields": {"exclude": ["ssn"]}, )" +
            expensive_policy + "}",
        std::string(R"("update")")}) {
    const McpClient client = StartGatewayWithActions(actions);
    for (const char* sql :
         {"UPDATE acct SET st = 'new' FROM (SELECT (postern_target).* FROM "
          "(SELECT 1 a) postern_target) z RETURNING to_jsonb(postern_target)",
          "UPDATE acct SET st = 'new' FROM (SELECT (ssn).* FROM (SELECT 1 a) "
          "ssn) z RETURNING ssn",
          "UPDATE acct SET st = 'new' RETURNING (SELECT 1 FROM (SELECT '1' "
          "ssn) z, sale TABLESAMPLE BERNOULLI (ssn::int) LIMIT 1)",
          "SELECT id FROM acct WHERE EXISTS (SELECT FROM (SELECT (q.note).* "
          "FROM (SELECT x AS note FROM (SELECT 1 a) x) q) z WHERE note::int = "
          "0)"})
      EXPECT_THAT(client.Mutate(sql), RevealsNothing()) << sql;
    const auto probe_note_value = [&](const char* note) {
      return client
          .Select(absl::Substitute("SELECT 1 FROM acct WHERE note <> '$0' OR "
                                   "current_date + 2147483647 IS NULL",
                                   note))
          .text();
    };
    EXPECT_EQ(probe_note_value("HIDDEN"), probe_note_value("ABSENT"));
  }
}

TEST_F(SqlRulesTest, OmitsHiddenDataFromErrors) {
  database_.Run(
      "ALTER TABLE acct ADD CONSTRAINT hidden_check CHECK (id <> 0 OR ssn IS "
      "NULL)");
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* sql :
       {"UPDATE acct SET note = 'bad' WHERE id = 2",
        "INSERT INTO acct (id) VALUES (0)", "SELECT ssm FROM acct",
        "SELECT ctid FROM acct", "SELECT * FROM pg_stats"}) {
    const ToolReply reply = client.Mutate(sql);
    EXPECT_THAT(reply, AllOf(Not(Succeeds()), RevealsNothing())) << sql;
    EXPECT_THAT(reply.text(), Not(HasSubstr("ssn")));
  }
}

TEST_F(SqlRulesTest, OmitsPlanOfTableWithPolicy) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  EXPECT_THAT(client.Select("EXPLAIN SELECT * FROM acct"),
              FailsWith("validate_select_query"));
  EXPECT_THAT(client.Select("EXPLAIN SELECT * FROM sale"), Succeeds());
  EXPECT_EQ(
      client.Call("validate_select_query", {{"sql", "TABLE acct"}}).data(),
      R"({"valid": true})"_json);
}

TEST_F(SqlRulesTest, ListsOnlyVisibleObjectsInDiscovery) {
  const McpClient client = StartGatewayWithActions(kPolicyActions);
  for (const char* sql :
       {"SHOW TABLES", "SHOW COLUMNS FROM acct", "DESC public.acct",
        "TABLE information_schema.tables",
        "SELECT * FROM information_schema.columns WHERE table_name = 'acct'"}) {
    const ToolReply reply = client.Select(sql);
    EXPECT_THAT(reply, AllOf(Succeeds(), RevealsNothing())) << sql;
    EXPECT_THAT(reply.text(), AllOf(Not(HasSubstr("ssn")),
                                    testing::ContainsRegex("sale|email")))
        << sql;
  }
}

TEST_F(SqlRulesTest, AppliesMaskToOutputsAndFilters) {
  const McpClient client = StartGatewayWithActions(kMaskActions);
  const Json expected_rows =
      R"([{"email": "a***@x.org", "card": "****1002", "ssn": "****"}])"_json;
  EXPECT_EQ(
      client.Select("SELECT email, card, ssn FROM acct WHERE id = 2").rows(),
      expected_rows);
  EXPECT_EQ(client
                .Mutate("UPDATE acct SET st = 'paid' WHERE id = 2 RETURNING "
                        "email, card, ssn")
                .rows(),
            expected_rows);
  EXPECT_EQ(
      client
          .CallToolWithRawJson(
              "read_records",
              R"({"entity": "acct", "select": "email,card,ssn", "filter": "card eq '****1002'"})")
          .rows(),
      expected_rows);
  EXPECT_THAT(
      client
          .CallToolWithRawJson(
              "update_record",
              R"({"entity": "acct", "keys": {"id": 2}, "fields": {"note": ""}})")
          .text(),
      AllOf(HasSubstr("a***@x.org"), Not(HasSubstr("4111"))));
}

TEST_F(SqlRulesTest, RewrittenQueryUsesPrimaryKeyIndex) {
  database_.Run(
      "INSERT INTO acct (id, tenant) SELECT n, 1 + n % 2 FROM "
      "generate_series(501, 50000) n; ANALYZE");
  const std::string config =
      StartGatewayWithActions(kPolicyActions).config_path();
  for (const char* sql :
       {"SELECT * FROM acct WHERE id = 8",
        "SELECT * FROM acct WHERE id BETWEEN 8 AND 80 AND note LIKE '1%'",
        "SELECT * FROM sale s JOIN acct a ON a.id = s.acct_id",
        "SELECT * FROM acct ORDER BY id LIMIT 10",
        "SELECT * FROM sale s JOIN acct a USING (id) WHERE lower(a.note) <> ''",
        "SELECT * FROM acct WHERE note::int > 0 ORDER BY id LIMIT 10",
        "UPDATE acct SET st = 'new' WHERE id = 8 AND note::int > 0"}) {
    Process explain_process({kPosternPath, "explain", "-c", config, "--role",
                             "authenticated", "--claim", "tenant=1", "--sql",
                             sql});
    ASSERT_EQ(explain_process.Wait(), 0) << explain_process.errors();
    EXPECT_THAT(database_.GetQueryPlan(explain_process.output()),
                HasSubstr("acct_pkey"))
        << sql;
  }
}

TEST_F(SqlRulesTest, ExplainsVerdictWithoutExecuting) {
  const std::string config =
      StartGatewayWithActions(kPolicyActions, {{"mcp", {{"mode", "safe"}}}})
          .config_path();
  const std::string original_checksum = ComputeTableChecksum();
  const auto run_explain = [&](StringList arguments) {
    arguments.insert(arguments.begin(),
                     {kPosternPath, "explain", "-c", config, "--role",
                      "authenticated", "--claim", "tenant=1"});
    Process process(arguments);
    EXPECT_EQ(process.Wait(), 0) << process.errors();
    return process.output();
  };
  EXPECT_THAT(run_explain({"--sql", "DELETE FROM acct"}),
              AllOf(HasSubstr("Verdict: ask"), HasSubstr("@claims.tenant"),
                    testing::ContainsRegex("WHERE .*tenant")));
  EXPECT_THAT(run_explain({"--sql", "UPDATE acct SET ssn = ''"}),
              AllOf(HasSubstr("Verdict: refuse"), HasSubstr("Rule:")));
  EXPECT_THAT(run_explain({"--tool", "read_records", "--arguments",
                           R"({"entity": "acct"})"}),
              AllOf(HasSubstr("Verdict: allow"), HasSubstr("$1 = '1'")));
  EXPECT_EQ(ComputeTableChecksum(), original_checksum);
}

// Expects each of `conditions` to select only row 1 of the table "place".
void ExpectOnlyVisibleRowMatches(const Database& database,
                                 const std::vector<std::string>& conditions) {
  const GatewayWithPolicy client(database, {{"place", kPolicyActions}});
  for (const std::string& condition : conditions) {
    const ToolReply reply =
        client.Select("SELECT id FROM place WHERE " + condition);
    EXPECT_EQ(GetMemberOrNull(reply.data(), "rows"), R"([{"id": 1}])"_json)
        << reply;
  }
}

TEST(ExtensionsTest, SupportsExtensionQueriesUnderPolicies) {
  if (std::getenv("POSTGRES_BIN") != nullptr)
    GTEST_SKIP() << "PostGIS is installed only for Debian's PostgreSQL.";
  Database database(R"(
    CREATE EXTENSION citext; CREATE EXTENSION pg_trgm; CREATE EXTENSION postgis;
    CREATE TABLE place (id int PRIMARY KEY, tenant int, ssn text, mail citext, name text, spot geometry(Point, 4326));
    INSERT INTO place SELECT n, n, '', 'Ann@X.org', 'harbour', ST_Point(10, 60, 4326) FROM generate_series(1, 2) n;)");
  ExpectOnlyVisibleRowMatches(
      database,
      {"mail = 'ann@x.ORG'", "mail LIKE 'ANN%'", "name % 'harbor'",
       "similarity(name, 'harbor') > 0.3", "name <-> 'harbor' < 0.7",
       "ST_DWithin(spot::geography, ST_MakePoint(10, 60.001)::geography, 200)",
       "spot && ST_MakeEnvelope(9, 59, 11, 61, 4326)",
       "ST_AsGeoJSON(spot) LIKE '%Point%'",
       "ST_X(ST_Transform(spot, 3857)) > 0",
       "ST_Contains(ST_Buffer(ST_GeomFromText('POINT(10 60)', 4326), 1), spot)",
       "spot <-> 'SRID=4326;POINT(10 60)'::geometry = 0"});
}

TEST(ExtensionsTest, SupportsVectorQueriesUnderPolicies) {
  Database database;
  if (database
          .Run("SELECT name FROM pg_available_extensions WHERE name = 'vector'")
          .empty())
    GTEST_SKIP() << "The pgvector extension is not installed.";
  database.Run(R"(
    CREATE EXTENSION vector;
    CREATE TABLE place (id int PRIMARY KEY, tenant int, ssn text, v vector(2));
    INSERT INTO place SELECT n, n, '', '[1,2]' FROM generate_series(1, 2) n;)");
  ExpectOnlyVisibleRowMatches(
      database, {"v <-> '[1,2]' = 0", "v <=> '[2,4]'::vector < 0.1 ",
                 "true GROUP BY id ORDER BY avg(v) <#> '[1,1]'"});
}

TEST(ForeignTablesTest, EnforcesPolicies) {
  const Database remote_database(absl::StrCat(kAccountsSql, kSchema));
  const Database database(absl::Substitute(R"(
    CREATE EXTENSION postgres_fdw; CREATE EXTENSION file_fdw;
    CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '$0', dbname '$1');
    CREATE USER MAPPING FOR postgres SERVER far OPTIONS (user 'postgres', password '$2');
    CREATE FOREIGN TABLE acct (id bigint, tenant int, note text, ssn text) SERVER far;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE FOREIGN TABLE sheet (id int, tenant int, ssn text) SERVER files OPTIONS (program 'echo 2,1,HIDDEN; echo 4,2,HIDDEN', format 'csv');)",
                                           Server::Get().port(),
                                           remote_database.name(), kPassword));
  const GatewayWithPolicy client(
      database, {{"acct", kPolicyActions}, {"sheet", kPolicyActions}});
  EXPECT_EQ(client
                .Select("SELECT * FROM acct JOIN sheet USING (id, tenant) "
                        "WHERE note::int > 0")
                .rows(),
            R"([{"id": 2, "tenant": 1, "note": "2"}])"_json);
  EXPECT_THAT(client.Mutate(
                  "UPDATE acct SET note = '0' WHERE note::int < 5 RETURNING *"),
              AllOf(Succeeds(), RevealsNothing()));
  EXPECT_THAT(client.Mutate("UPDATE acct SET tenant = 2 WHERE id = 6"),
              FailsWith("outside"));
  EXPECT_EQ(client.Select("SELECT count(*) FROM acct WHERE note IN ('0', '6')")
                .value(),
            3);
}

}  // namespace
}  // namespace postern::test
