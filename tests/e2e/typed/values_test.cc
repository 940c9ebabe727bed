// Tests lossless value encoding and result size limits.

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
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

// Reference encoding in SQL: to_jsonb, except for bytea and for numbers that a
// double cannot represent. oracle.rows_of() returns every row of a relation.
constexpr char kOracleSql[] = R"(
  CREATE SCHEMA oracle;
  CREATE FUNCTION oracle.number(n numeric, is_integer bool) RETURNS jsonb LANGUAGE sql
  RETURN CASE WHEN abs(n) > 2::numeric ^ 53 OR NOT is_integer AND
                   length(trim('0' FROM translate(n::text, '-.', ''))) > 15
              THEN to_jsonb(n::text) ELSE to_jsonb(n) END;
  CREATE FUNCTION oracle.rows_of(relation regclass) RETURNS jsonb LANGUAGE plpgsql AS $$
  DECLARE columns text; result jsonb;
  BEGIN
    SELECT string_agg(format(CASE atttypid
        WHEN 'bytea'::regtype THEN 'translate(encode(%1$I, ''base64''), chr(10), '''') AS %1$I'
        WHEN 'int8'::regtype THEN 'oracle.number(%1$I, true) AS %1$I'
        WHEN 'numeric'::regtype THEN 'oracle.number(%1$I, false) AS %1$I'
        ELSE '%I' END, attname), ', ')
      INTO columns FROM pg_attribute WHERE attrelid = relation AND attnum > 0;
    EXECUTE format('SELECT coalesce(jsonb_agg(whole_row), ''[]'') '
                   'FROM (SELECT %s FROM %s) whole_row', columns, relation) INTO result;
    RETURN result;
  END $$;
)";

std::multiset<Json> ToMultiset(const Json& rows) {
  return {rows.begin(), rows.end()};
}

std::string MakeAnonymousConfig(const Database& database,
                                const std::vector<std::string>& tables,
                                const std::string& limits = "{}") {
  Json entities;
  for (const std::string& table : tables) {
    entities[table] =
        R"({"permissions": [{"role": "anonymous", "actions": ["*"]}]})"_json;
    entities[table]["source"] = table;
  }
  return BuildConfigJson(
      database,
      R"({"mcp": {"sql-tools": true, "mode": "full_access"}, "limits": )" +
          limits + "}",
      entities.dump());
}

// Reads `table` with run_select_query and read_records, and compares the rows
// with the oracle's.
void ExpectRowsMatchOracle(Database& database, const Gateway& gateway,
                           const std::string& table) {
  const std::multiset<Json> expected = ToMultiset(
      Json::parse(database.Run("SELECT oracle.rows_of('" + table + "')")));
  for (const ToolReply& reply :
       {gateway.Select("TABLE " + table),
        gateway.Call("read_records", {{"entity", table}, {"first", -1}})}) {
    ASSERT_THAT(reply, Succeeds()) << table;
    const std::multiset<Json> rows = ToMultiset(reply.rows());
    ASSERT_EQ(rows.size(), expected.size()) << table;
    const auto [row, expected_row] = std::ranges::mismatch(rows, expected);
    EXPECT_TRUE(row == rows.end())
        << table << ": " << Json::diff(*row, *expected_row);
  }
}

TEST(ValuesTest, MatchesOracleForAllPagilaRelations) {
  Database database(kOracleSql);
  if (!LoadPagila(database)) GTEST_SKIP() << kPagilaSkipMessage;
  database.Run("REFRESH MATERIALIZED VIEW rental_by_category; ANALYZE");
  const std::vector<std::string> tables = absl::StrSplit(
      database.Run(
          "SELECT string_agg(relname, ' ') FROM pg_class WHERE relkind IN "
          "('r', 'p', 'v', 'm') AND relnamespace = 'public'::regnamespace"),
      ' ');
  ASSERT_EQ(tables.size(), 30);
  const Gateway gateway(MakeAnonymousConfig(database, tables), {"--split"});
  for (const std::string& table : tables)
    ExpectRowsMatchOracle(database, gateway, table);
}

// Sample values of each type, as text. The values are also inserted as arrays.
constexpr char kSamplesSql[] = R"sql(
  CREATE TABLE oracle.samples (type regtype, texts text[]);
  INSERT INTO oracle.samples VALUES
    ('bool', '{t,f}'), ('int2', '{-32768,0}'), ('int4', '{2147483647}'),
    ('int8', '{9007199254740992,9007199254740993,-9223372036854775808,7}'),
    ('float4', '{1.1,-0,NaN,3.4e38}'), ('float8', '{0.1,1e-320,1e300,-Infinity,0.30000000000000004}'),
    ('numeric', '{1.50,-0.000001,12345678901234567.8900,123456789012345,0.1234567890123456,NaN,Infinity,1e20}'),
    ('money', '{-1234.5}'), ('bytea', ARRAY['\x00ff', '', repeat('x', 100)]),
    ('text', ARRAY['', 'NULL', 'a,b', E'"\\{}()\n\t\x01', 'é😀', ' x ']),
    ('varchar', '{a}'), ('bpchar', '{"a "}'), ('"char"', '{a}'), ('name', '{a}'),
    ('date', '{2026-03-01,"0044-03-15 BC",infinity,12026-01-01}'),
    ('time', '{10:23:54.9,24:00}'), ('timetz', '{10:23:54+05:30}'),
    ('timestamp', '{"2026-03-01 00:30:00.123456","0044-03-15 12:00 BC",-infinity}'),
    ('timestamptz', '{"2026-03-01 00:30:00.5+09","0044-03-15 12:00+00 BC",1800-01-01,infinity}'),
    ('interval', '{"1 month 2 days","-1 year 00:00:00.5"}'),
    ('uuid', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'), ('xml', '{<a>1</a>}'),
    ('json', ARRAY[E'{"a" : [1,\n 2.50], "b\\" ": " x", "a": null}', 'null', '"s"']),
    ('jsonb', ARRAY['{"k": [1, {"x": "a b"}]}', '123456789012345']), ('jsonpath', '{$.a[*]}'),
    ('bit', '{1}'), ('varbit', '{0101}'), ('inet', '{10.0.0.1/8,::1}'), ('cidr', '{10.0.0.0/8}'),
    ('macaddr', '{08:00:2b:01:02:03}'), ('macaddr8', '{08:00:2b:01:02:03:04:05}'),
    ('point', '{"(1,2.5)"}'), ('line', '{"{1,2,3}"}'), ('lseg', '{"[(0,0),(1,1)]"}'),
    ('box', '{"(1,1),(0,0)","(2,2),(0,0)"}'), ('path', '{"[(0,0),(1,1)]"}'),
    ('polygon', '{"((0,0),(1,1),(1,0))"}'), ('circle', '{"<(0,0),1>"}'),
    ('tsvector', '{"cat:1 dog"}'), ('tsquery', '{"cat & !dog"}'),
    ('int4range', '{"[1,5)",empty}'), ('int8range', '{"[1,)"}'), ('numrange', '{"(1.5,2]"}'),
    ('daterange', '{"[2026-01-01,2026-02-01)"}'), ('tsrange', '{"[2026-01-01,)"}'),
    ('tstzrange', '{"[2026-01-01 00:00+09,)"}'), ('int4multirange', '{"{[1,2),[4,5)}"}'),
    ('int8multirange', '{"{}"}'), ('nummultirange', '{"{[1,2]}"}'),
    ('datemultirange', '{"{[2026-01-01,)}"}'), ('tsmultirange', '{"{[2026-01-01,)}"}'),
    ('tstzmultirange', '{"{[2026-01-01,)}"}'), ('oid', '{12}'), ('xid', '{12}'), ('xid8', '{12}'),
    ('cid', '{12}'), ('tid', '{"(1,2)"}'), ('pg_lsn', '{16/B374D848}'),
    ('pg_snapshot', '{"10:20:10,14"}'), ('txid_snapshot', '{10:20:}'),
    ('int2vector', '{"1 2",""}'), ('oidvector', '{"1 2"}'), ('refcursor', '{c}'),
    ('aclitem', '{postgres=r/postgres}'), ('regclass', '{pg_class}'), ('regtype', '{int4}'),
    ('regproc', '{now}'), ('regprocedure', '{now()}'), ('regoper', '{||/}'),
    ('regoperator', '{"+(int4,int4)"}'), ('regrole', '{postgres}'), ('regnamespace', '{public}'),
    ('regconfig', '{english}'), ('regdictionary', '{simple}'), ('regcollation', ARRAY['"C"']);
  DO $$ DECLARE s record; n int := 0; BEGIN
    CREATE TABLE every_type (id serial PRIMARY KEY);
    FOR s IN TABLE oracle.samples LOOP
      n := n + 1;
      EXECUTE format('ALTER TABLE every_type ADD v%s %s', n, format_type(s.type, -1));
      EXECUTE format('INSERT INTO every_type (v%s) SELECT t::%s FROM unnest(%L::text[]) t',
                     n, format_type(s.type, -1), s.texts);
      CONTINUE WHEN s.type = ANY ('{bytea,int8,numeric}'::regtype[]);
      EXECUTE format('ALTER TABLE every_type ADD a%s %s[]', n, format_type(s.type, -1));
      EXECUTE format('INSERT INTO every_type (a%s) SELECT (%L::text[] || NULL::text)::%s[]',
                     n, s.texts, format_type(s.type, -1));
    END LOOP;
  END $$;
)sql";

TEST(ValuesTest, EncodesBuiltInTypesRegardlessOfSessionSettings) {
  Database database(absl::StrCat(kOracleSql, kSamplesSql));
  // The types without samples store planner statistics or index internals, and
  // accept no input.
  EXPECT_EQ(database.Run(R"(
      SELECT string_agg(typname, ' ' ORDER BY typname) FROM pg_type
      WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
        AND typarray <> 0 AND oid NOT IN (SELECT type FROM oracle.samples))"),
            "gtsvector");
  for (const char* setting :
       {"TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'",
        "bytea_output = 'escape'", "extra_float_digits = -3",
        "standard_conforming_strings = off"}) {
    database.Run(
        absl::StrCat("ALTER DATABASE ", database.name(), " SET ", setting));
  }
  const Gateway gateway(MakeAnonymousConfig(database, {"every_type"}));
  database.Run("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'");
  ExpectRowsMatchOracle(database, gateway, "every_type");
  EXPECT_EQ(gateway.Select(R"(SELECT $$a\$$)").value(), "a\\");
  // Round trip: create_record accepts every row that read_records returns.
  for (Json row :
       gateway.Call("read_records", {{"entity", "every_type"}, {"first", -1}})
           .rows()) {
    row.erase("id");
    const ToolReply create_reply = gateway.Call(
        "create_record", {{"entity", "every_type"}, {"data", row}});
    ASSERT_THAT(create_reply, Succeeds());
    EXPECT_EQ(Json::diff(row, create_reply.rows()[0]).size(), 1)
        << Json::diff(row, create_reply.rows()[0]);
  }
}

TEST(ValuesTest, EncodesUserDefinedTypesAndRecords) {
  Database database(absl::StrCat(kOracleSql, R"(
    CREATE EXTENSION hstore;
    CREATE TYPE mood AS ENUM ('calm', 'a "b"');
    CREATE DOMAIN score AS int;
    CREATE TYPE pair AS (n score, label text, at timestamptz, moods mood[]);
    CREATE TYPE nest AS (inside pair, doc jsonb);
    CREATE TABLE own (id int PRIMARY KEY, m mood, s score[], p pair, ns nest[], grid int[]);
    INSERT INTO own VALUES (1, 'a "b"', '{1}', (1, 'x,"y" \', '2026-01-01', '{calm}'),
      ARRAY[((NULL, '', NULL, '{}')::pair, '{"a": "b"}')::nest], '[0:1][1:2]={{1,NULL},{3,4}}');
    CREATE TABLE tagged (id int PRIMARY KEY, h hstore);
    INSERT INTO tagged VALUES (1, 'a=>1'))"));
  const Gateway gateway(MakeAnonymousConfig(database, {"own", "tagged"}));
  ExpectRowsMatchOracle(database, gateway, "own");
  ExpectRowsMatchOracle(database, gateway, "tagged");
  EXPECT_EQ(
      gateway.Select("SELECT t FROM (SELECT 1 a, 'x' b) t -- end").value(),
      R"({"a": 1, "b": "x"})"_json);
  EXPECT_EQ(gateway.Select("SELECT h FROM tagged WHERE id = 1").value(),
            R"({"a": "1"})"_json);
  EXPECT_THAT(
      gateway.Mutate("INSERT INTO tagged VALUES (2, 'b=>2') RETURNING h")
          .data(),
      HasMembers(
          R"({"messages": ["INSERT 0 1"], "rows": [{"h": {"b": "2"}}]})"));
  EXPECT_THAT(
      gateway.Mutate("WITH d AS (DELETE FROM tagged RETURNING h) TABLE d"),
      FailsWith("to_jsonb"));
  EXPECT_EQ(database.Run("SELECT count(*) FROM tagged"), "2");
}

class ResultsTest : public testing::Test {
 protected:
  Database database_{kAccountsSql};
  Gateway gateway_{database_, {"--mode", "full_access"}};
};

TEST_F(ResultsTest, EncodesNumbersAndBytesLosslesslyInArrays) {
  EXPECT_EQ(
      gateway_
          .Select(
              "SELECT ARRAY[1, 9007199254740993] a, ARRAY['\\x00ff'::bytea] b, "
              "ARRAY[1.5, 1e-400] @> '{}' c, 1e-400 > 0 d")
          .rows()[0],
      R"({"a": [1, "9007199254740993"], "b": ["AP8="], "c": true, "d": true})"_json);
  EXPECT_TRUE(gateway_.Select("SELECT 1e-400").value().is_string());
}

TEST_F(ResultsTest, PreservesColumnOrderAndSuffixesDuplicateNames) {
  const Json arguments = {
      {"sql", "SELECT 1 z, max(id), max(tenant), 3 max_2, NULL a FROM acct"},
      {"format", "json"}};
  EXPECT_EQ(gateway_.Call("run_select_query", arguments).text(),
            R"({"rows":[{"z":1,"max":500,"max_3":2,"max_2":3,"a":null}]})");
}

TEST_F(ResultsTest, EscapesMarkdownTableCells) {
  EXPECT_EQ(
      gateway_.Select(R"(SELECT E'a|b\n<i>*c*' AS "x|y", NULL n, 'null' s)")
          .text(),
      "| x\\|y | n | s |\n|---|---|---|\n| a\\|b<br>\\<i>\\*c\\* | null | "
      "\"null\" |\n");
  const ToolReply empty_reply =
      gateway_.Select("SELECT id FROM acct WHERE id < 0");
  EXPECT_EQ(empty_reply.text(), "**no results**");
  EXPECT_EQ(empty_reply.rows(), Json::array());
}

TEST_F(ResultsTest, ReturnsOneResultPerStatement) {
  EXPECT_EQ(
      gateway_.Select("SELECT 1 a; SELECT 2 b").data(),
      R"({"rows": [{"b": 2}], "results": [{"rows": [{"a": 1}]}, {"rows": [{"b": 2}]}]})"_json);
  const ToolReply write_reply = gateway_.Mutate(
      "DELETE FROM acct WHERE id < 3; UPDATE acct SET note = '' WHERE id = 3");
  EXPECT_THAT(
      write_reply.data(),
      HasMembers(R"({"messages": ["DELETE 2", "UPDATE 1"], "rows": null})"));
  EXPECT_THAT(write_reply.text(), HasSubstr("# Mutation Result"));
}

TEST_F(ResultsTest, ReturnsNoPartialRowsOnError) {
  const ToolReply reply =
      gateway_.Select("SELECT 1 / (3 - g) FROM generate_series(1, 5) g");
  EXPECT_THAT(reply, FailsWith("22012"));
  EXPECT_FALSE(reply.message["result"].contains("structuredContent"));
}

TEST_F(ResultsTest, TruncatesResultsButNotWritesAtRowLimit) {
  for (const char* sql :
       {"/* job */ TABLE acct", "SELECT id FROM acct -- all",
        "SELECT id FROM acct FETCH FIRST 20 ROWS ONLY",
        "SELECT generate_series(1, 1000000000)", "TABLE acct; TABLE acct",
        "UPDATE acct SET note = 'all' RETURNING id"}) {
    const ToolReply reply =
        gateway_.Call(sql[0] == 'U' ? "run_mutation_query" : "run_select_query",
                      {{"sql", sql}, {"row_limit", 10}});
    EXPECT_EQ(reply.rows().size(), 10) << sql;
    EXPECT_EQ(reply.data()["truncated"], true);
    EXPECT_THAT(reply.text(), HasSubstr("truncated: true. row_limit"));
  }
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct WHERE note = 'all'"),
            "500");
  EXPECT_TRUE(WaitUntil(
      [&] { return database_.CountRunningStatements("1000000000") == 0; }));
  EXPECT_THAT(
      gateway_
          .Call("run_select_query", {{"sql", "TABLE acct"}, {"row_limit", 500}})
          .data(),
      HasMembers(R"({"truncated": null})"));
}

TEST_F(ResultsTest, TruncatesResponsesAtByteLimit) {
  for (const char* sql :
       {"SELECT repeat('\"', 500), generate_series(1, 2000000)",
        "SELECT repeat('x', 200000000)",
        "TABLE acct; TABLE acct; TABLE acct"}) {
    for (const char* format : {"markdown", "json"}) {
      const HttpReply reply = gateway_.Post(MakeModernRequest(
          "tools/call", {{"name", "run_select_query"},
                         {"arguments", {{"sql", sql}, {"format", format}}}}));
      EXPECT_LE(reply.body.size(), 128 << 10) << sql;
      EXPECT_THAT(ToolReply{reply.json()}.data()["truncation_reason"].dump(),
                  HasSubstr("max-response-kb (128 KB)"));
    }
  }
  EXPECT_EQ(gateway_.Select("SELECT 1").value(), 1);
}

TEST_F(ResultsTest, AcceptsLongSql) {
  std::string id_list = "0";
  std::string rows = "(1000, 'first')";
  for (int i = 1; i < 10000; ++i) absl::StrAppend(&id_list, ",", i);
  for (int i = 1; i < 5000; ++i)
    absl::StrAppend(&rows, ",(", 1000 + i, ", 'note')");
  EXPECT_EQ(
      gateway_.Select("SELECT count(*) FROM acct WHERE id IN (" + id_list + ")")
          .value(),
      500);
  EXPECT_THAT(
      gateway_.Mutate("INSERT INTO acct (id, note) VALUES " + rows).text(),
      HasSubstr("INSERT 0 5000"));
}

TEST_F(ResultsTest, RejectsDeepNesting) {
  for (const int term_count : {8000, 100000}) {
    std::string sum_sql = "SELECT 1";
    for (int i = 0; i < term_count; ++i) sum_sql += "+1";
    EXPECT_THAT(gateway_.Select(sum_sql),
                FailsWith("nested deeper than the limit"));
  }
}

TEST_F(ResultsTest, MatchesPostgresForKeyLookups) {
  database_.Run(
      "CREATE TABLE code (k text PRIMARY KEY, n numeric); "
      "INSERT INTO code VALUES ('it''s', 1.0), ('ab', 2), ('7', 3)");
  ASSERT_TRUE(WaitUntil([&] { return gateway_.Select("TABLE code").ok(); }));
  for (const char* condition :
       {"acct WHERE id = 7", "acct a WHERE (a.id=7) AND tenant = 2 LIMIT 1",
        "acct WHERE id = 7.5", "acct WHERE id = -7", "acct WHERE id = 7e0",
        "acct WHERE id = '7'", "acct WHERE id = 007",
        "acct WHERE id = 99999999999999999999", "acct WHERE id = 7 AND id = 8",
        "acct WHERE id = NULL", "acct WHERE id = 7 OR id = 8",
        "code WHERE k = 'it''s' AND n = 1", "code WHERE k = 'a'\n'b'",
        "code /* é */ WHERE k = E'a\\142'", "code WHERE k = $$ab$$",
        "code WHERE k = ''"}) {
    const std::string sql = absl::StrCat("SELECT * FROM ", condition);
    EXPECT_EQ(gateway_.Select(sql).rows(),
              Json::parse(database_.Run(
                  "SELECT coalesce(jsonb_agg(t), '[]') FROM (" + sql + ") t")))
        << sql;
  }
  EXPECT_THAT(gateway_.Select("SELECT * FROM code WHERE k = 7"),
              FailsWith("text = integer"));
  EXPECT_THAT(gateway_.Select("SELECT * FROM acct WHERE id = 'x'"),
              FailsWith("22P02"));
}

}  // namespace
}  // namespace postern::test
