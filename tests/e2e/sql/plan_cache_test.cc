// Tests that a call returns the same result with and without a cached plan.

#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

constexpr char kTenantPolicy[] =
    R"({"action": "*", "policy": {"database": "@item.tenant eq @claims.tenant"}})";

TEST(PlanCacheTest, MatchesPostgresForEachTenantAndLiteral) {
  Database database(std::string(kAccountsSql) + R"(;
      ALTER TABLE acct ADD small smallint DEFAULT 7, ADD "a = 1" int DEFAULT 1, ADD "a = 2" int DEFAULT 2)");
  const GatewayWithPolicy gateway(database, {{"acct", kTenantPolicy}});
  for (const char* sql_template :
       {"SELECT id FROM acct WHERE id = #",
        "SELECT id FROM acct WHERE id BETWEEN # AND # + 9",
        "SELECT id + #, id = # AS same FROM acct WHERE id < # - 1 AND small <> "
        "#",
        "SELECT id FROM acct WHERE id = #.5 OR id = #e0 OR id = -# OR id = # * "
        "2",
        "SELECT 'a = #' AS text, id FROM acct WHERE id <= # ORDER BY 2 LIMIT 3",
        "SELECT id > # AS high, count(*) FROM acct GROUP BY id > #",
        "SELECT a.id > #, count(*) FROM acct a JOIN acct b USING (id) WHERE "
        "b.id < # + 9 GROUP BY a.id > #",
        "SELECT CASE WHEN 0 < # THEN id ELSE 1 / 0 END AS n FROM acct WHERE id "
        "< 9",
        "SELECT id FROM acct WHERE id < 9 AND (0 < # OR 1 / 0 = 1)",
        "SELECT DISTINCT id > # AS high FROM acct ORDER BY id > #",
        "SELECT count(*) FROM acct GROUP BY DISTINCT ROLLUP (id > #, id > #)",
        "SELECT count(*) FROM acct GROUP BY DISTINCT GROUPING SETS ((id > #), "
        "(id > #))",
        "SELECT count(*) FROM (SELECT id + # AS x, id + # AS x FROM acct ORDER "
        "BY x) t",
        "SELECT count(*) FROM (SELECT sum(id + #), sum(id + #) FROM acct ORDER "
        "BY sum) t",
        "SELECT id FROM acct WHERE due = due + # - # AND id < 9",
        "SELECT sum(id) OVER (ORDER BY id ROWS BETWEEN # PRECEDING AND # "
        "FOLLOWING) FROM acct WHERE id < 9",
        "SELECT id FROM acct /* ' */ WHERE note <> 'x = #' AND id < 9",
        "SELECT id FROM acct WHERE # = id OR id IN (#, 7, -#) -- #",
        "SELECT id FROM acct WHERE note || '#' = 'late#' AND due < DATE "
        "'2026-01-09'",
        "SELECT CASE WHEN id > # THEN 'a' ELSE 'b' END, count(*) FROM acct "
        "GROUP BY 1",
        "SELECT id > #, count(*) FROM acct GROUP BY 1 HAVING id > # ORDER BY "
        "id > #",
        "SELECT DISTINCT sum(id + #) FROM acct GROUP BY tenant ORDER BY sum(id "
        "+ #)",
        "SELECT array_agg(DISTINCT id > # ORDER BY id > #)::text FROM acct",
        "SELECT concat('#', id), '#' IS NULL AS missing FROM acct WHERE id = "
        "'#'",
        "SELECT id FROM acct WHERE id = 739184600 OR id = #"}) {
    for (const int number : {2, 3, 40, 1, 999999999, 739184600, 4, 5, 6, 41}) {
      for (const int tenant : {1, 2}) {
        const std::string sql =
            absl::StrReplaceAll(sql_template, {{"#", absl::StrCat(number)}});
        if (number > 1000 && absl::StrContains(sql, "due")) continue;
        const ToolReply reply =
            gateway.CloneWithClaims({{"tenant", tenant}}).Select(sql);
        ASSERT_THAT(reply, Succeeds()) << sql;
        EXPECT_EQ(NormalizeRows(reply.rows()),
                  NormalizeRows(database.QueryRows(absl::StrCat(
                      "WITH acct AS (SELECT * FROM acct WHERE tenant = ",
                      tenant, ") ", sql))))
            << sql;
      }
    }
  }
  for (const int number : {1, 1, 1, 2})
    EXPECT_EQ(gateway
                  .Select(absl::StrCat("SELECT \"a = ", number,
                                       "\" FROM acct WHERE id = 2"))
                  .value(),
              number);
}

TEST(PlanCacheTest, UsesEachCallsLiteralsInWritesAndAuditRecords) {
  Database database(kAccountsSql);
  GatewayWithPolicy gateway(database, {{"acct", kTenantPolicy}});
  std::string sql;
  for (int id = 1; id <= 10; ++id) {
    sql = absl::StrCat("UPDATE acct SET due = due + ", id, " WHERE id = ", id);
    EXPECT_THAT(gateway.Mutate(sql).text(),
                HasSubstr(id % 2 == 0 ? "UPDATE 1" : "UPDATE 0"));
    EXPECT_EQ(
        gateway
            .Call("read_records",
                  {{"entity", "acct"}, {"filter", absl::StrCat("id eq ", id)}})
            .data()["result"]["value"]
            .size(),
        1 - (id % 2));
  }
  EXPECT_EQ(database.Run("SELECT sum(due - date '2026-01-01' - id) FROM acct"),
            "30");
  const std::vector<Json> records = gateway.gateway().ReadAuditRecords();
  EXPECT_EQ(records.back()["args"]["filter"], "id eq 10");
  EXPECT_EQ(records.end()[-2]["sql"], sql);
  for (const int tenant : {1, 1, 1, 2})
    EXPECT_EQ(gateway
                  .Mutate(absl::StrCat("UPDATE acct SET tenant = ", tenant,
                                       " WHERE id = 2"))
                  .ok(),
              tenant == 1);
}

TEST(PlanCacheTest, SharesTemplateBetweenLiteralsCommentsAndClaims) {
  const Database database(kAccountsSql);
  GatewayWithPolicy configured(database, {{"acct", kTenantPolicy}});
  const int admin_port = FindFreePort();
  const Gateway gateway(ReadFile(configured.config_path()).value(),
                        {"--admin-port", absl::StrCat(admin_port)});
  ASSERT_THAT(gateway.CloneWithToken(configured.token).Select("SELECT 1"),
              Succeeds());
  for (
      const char* sql :
      {"SELECT * FROM acct a\nWHERE # = a.id -- row #",
       "SELECT id FROM acct WHERE note IN ('#', 'x''#') AND due > DATE "
       "'202#-01-01'",
       "SELECT CASE WHEN id > #.5 THEN 'a' END, count(*) FROM acct GROUP BY 1",
       "UPDATE acct SET note = 'n#', due = '202#-02-02' WHERE id = #",
       R"(INSERT INTO acct (id, tenant, doc) VALUES (100#, TENANT, '{"n": #}') RETURNING *)"}) {
    const int initial_hit_count = ReadCacheHitCount(admin_port);
    for (int number = 1; number <= 6; ++number) {
      const int tenant = 1 + (number % 2);
      EXPECT_THAT(
          gateway
              .CloneWithToken(
                  configured.CloneWithClaims({{"tenant", tenant}}).token)
              .Mutate(
                  absl::StrReplaceAll(sql, {{"#", absl::StrCat(number)},
                                            {"TENANT", absl::StrCat(tenant)}})),
          Succeeds())
          << sql;
    }
    EXPECT_EQ(ReadCacheHitCount(admin_port) - initial_hit_count, 4) << sql;
  }
}

TEST(PlanCacheTest, SharesTemplateBetweenFilterValuesAndClaims) {
  Database database(std::string(kAccountsSql) +
                    "; CREATE TYPE size AS ENUM ('s1', 's2', 's3', 's4', 's5', "
                    "'s6'); ALTER TABLE acct ADD size size DEFAULT 's4'; "
                    "UPDATE acct SET note = 'n''' || id % 7");
  GatewayWithPolicy configured(database, {{"acct", kTenantPolicy}});
  const int admin_port = FindFreePort();
  const Gateway gateway(ReadFile(configured.config_path()).value(),
                        {"--admin-port", absl::StrCat(admin_port)});
  ASSERT_THAT(gateway.CloneWithToken(configured.token).Select("SELECT 1"),
              Succeeds());
  struct Case {
    const char* filter;
    const char* condition;
    int hit_count;
  };
  for (const auto& [filter, condition, hit_count] : std::vector<Case>{
           {"id eq #", "id = #", 4},
           {"id eq #.5", "id = #.5", 4},
           {"note eq 'n''#' and #0 gt id", "note = 'n''#' AND #0 > id", 4},
           {"id lt '#0'", "id < #0", 0},
           {"id in (#, 1#)", "id IN (#, 1#)", 0},
           {"size eq 's#'", "size = 's#'", 0},
           {"endswith(note, '#')", "note LIKE '%#'", 0}}) {
    const int initial_hit_count = ReadCacheHitCount(admin_port);
    for (int number = 1; number <= 6; ++number) {
      const int tenant = 1 + (number % 2);
      const auto substitute = [&](const char* text) {
        return absl::StrReplaceAll(text, {{"#", absl::StrCat(number)}});
      };
      const ToolReply result =
          gateway
              .CloneWithToken(
                  configured.CloneWithClaims({{"tenant", tenant}}).token)
              .Call("aggregate_records", {{"entity", "acct"},
                                          {"function", "count"},
                                          {"filter", substitute(filter)}});
      ASSERT_THAT(result, Succeeds()) << filter;
      EXPECT_EQ(result.rows().at(0).at("count").dump(),
                database.Run(absl::StrCat(
                    "SELECT count(*) FROM acct WHERE tenant = ", tenant,
                    " AND ", substitute(condition))))
          << substitute(filter);
    }
    EXPECT_EQ(ReadCacheHitCount(admin_port) - initial_hit_count, hit_count)
        << filter;
  }
}

TEST(PlanCacheTest, StoresIntervalInUnitsOfColumn) {
  Database database(
      "CREATE DOMAIN hours AS interval hour; CREATE TABLE spans (id int "
      "PRIMARY KEY, d interval day, ms interval minute to second, h hours); "
      "INSERT INTO spans (id) VALUES (1), (2)");
  const GatewayWithPolicy gateway(database, {{"spans", R"("*")"}});
  const Json values = {{"d", "30"}, {"ms", "1:30"}, {"h", "2"}};
  Json record = values;
  record["id"] = 3;
  EXPECT_THAT(gateway.Call("update_record", {{"entity", "spans"},
                                             {"keys", {{"id", 1}}},
                                             {"fields", values}}),
              Succeeds());
  EXPECT_THAT(
      gateway.Call("create_record", {{"entity", "spans"}, {"data", record}}),
      Succeeds());
  for (const char* sql :
       {"UPDATE spans SET d = '30', ms = '1:30', h = '2' WHERE id = 2",
        "INSERT INTO spans VALUES (4, '30', '1:30', '2')"})
    EXPECT_THAT(gateway.Mutate(sql), Succeeds());
  EXPECT_EQ(database.Run("SELECT string_agg(DISTINCT concat_ws(', ', d, ms, "
                         "h), '; ') FROM spans"),
            "30 days, 00:01:30, 02:00:00");
}

TEST(PlanCacheTest, ChecksEachCallsValuesAndClaims) {
  Database database(
      std::string(kAccountsSql) +
      R"(; ALTER TABLE acct ADD code varchar(3), ADD price numeric(4, 2), ADD small smallint;
      UPDATE acct SET doc = '{"n": 9007199254740993}' WHERE id = 2)");
  GatewayWithPolicy gateway(database, {{"acct", kTenantPolicy}});
  struct Case {
    const char* sql;
    const char* valid_value;
    const char* invalid_value;
  };
  // No row matches -1, yet PostgreSQL rejects these literals.
  for (const auto& [sql, valid_value, invalid_value] : std::vector<Case>{
           {"UPDATE acct SET code = # WHERE id = -1", "'abc'", "'abcd'"},
           {"UPDATE acct SET price = # WHERE id = -1", "9.5", "99.999"},
           {"UPDATE acct SET small = # WHERE id = -1", "7", "40000"},
           {"UPDATE acct SET due = # WHERE id = -1", "'2026-01-01'", "'never'"},
           {"SELECT 1 FROM acct WHERE id = # + 9", "7", "2147483647"},
           {"UPDATE acct SET doc = # WHERE id = 2 AND note = 'late'", "'{}'",
            R"('{"n": "9007199254740993"}')"}}) {
    const auto run = [&, sql = sql](const char* value) {
      return gateway.Mutate(absl::StrReplaceAll(sql, {{"#", value}}));
    };
    database.Run("UPDATE acct SET note = 'other' WHERE id = 2");
    for (int iteration = 0; iteration < 10; ++iteration)
      ASSERT_THAT(run(valid_value), Succeeds()) << sql;
    database.Run("UPDATE acct SET note = 'late' WHERE id = 2");
    EXPECT_FALSE(run(invalid_value).ok()) << sql;
  }
  const std::string sql = "SELECT 1 FROM acct WHERE id = 7 + 9";
  EXPECT_THAT(gateway.CloneWithClaims({{"other", 1}}).Mutate(sql),
              FailsWith("need the claim"));
  EXPECT_THAT(gateway.CloneWithClaims({{"tenant", "x"}}).Mutate(sql),
              FailsWith("need the claim"));
}

TEST(PlanCacheTest, HashesSecretsOfCallsThatUseTemplate) {
  const Database database(std::string(kAccountsSql) +
                          "; ALTER TABLE acct ADD password text");
  GatewayWithPolicy gateway(database, {{"acct", R"("*")"}});
  for (const char* sql :
       {"UPDATE acct SET note = 'a' WHERE id = 1",
        "UPDATE acct SET password = 'hunter2' WHERE id = 1"}) {
    for (int iteration = 0; iteration < 5; ++iteration)
      ASSERT_THAT(gateway.Mutate(sql), Succeeds());
  }
  for (const char* sql :
       {"UPDATE acct SET note = 'password=hunter2' WHERE id = 1",
        R"(UPDATE acct SET note = '{"password": "hunter2"}' WHERE id = 1)",
        "UPDATE acct SET note = 'a' WHERE id = 1 -- password: hunter2"})
    ASSERT_THAT(gateway.Mutate(sql), Succeeds());
  for (const Json& record : gateway.gateway().ReadAuditRecords())
    EXPECT_THAT(record.dump(), Not(HasSubstr("hunter2")));
}

TEST(PlanCacheTest, PreparesOnlyStatementsWhosePlanIsIndependentOfValues) {
  const Database database(R"(
    CREATE TABLE jobs AS SELECT n AS id, 'k' || n AS code, n % 2000 AS owner, (n % 5000 = 0)::text AS status, md5(n::text) AS name FROM generate_series(1, 20000) n;
    ALTER TABLE jobs ADD PRIMARY KEY (id), ADD UNIQUE (code);
    CREATE INDEX ON jobs (owner); CREATE INDEX ON jobs (status); CREATE INDEX ON jobs (name text_pattern_ops); ANALYZE;
    CREATE VIEW prepared AS SELECT statement FROM pg_prepared_statements)");
  const Gateway gateway(
      "", {"--dsn", absl::StrCat("Host=127.0.0.1;Port=", Server::Get().port(),
                                 ";Username=postgres;Password=", kPassword,
                                 ";Database=", database.name(),
                                 ";Maximum Pool Size=1")});
  const auto count_prepared = [&] {
    return gateway
        .Select(
            "SELECT count(*) FROM prepared WHERE statement ~ '[$]1' AND "
            "statement ~ 'jobs'")
        .value()
        .get<int>();
  };
  struct Case {
    const char* condition;
    const char* filter;
    bool is_prepared;
  };
  for (const auto& [condition, filter, is_prepared] :
       std::vector<Case>{{"code = 'k7'", "code eq 'k7'", true},
                         {"owner = 7", "owner eq 7", true},
                         {"status = 'false'", "status eq 'false'", false},
                         {"name LIKE 'c4%'", "startswith(name, 'c4')", false},
                         {"id > 7", "id gt 7", false}}) {
    const int initial_count = count_prepared();
    for (int iteration = 0; iteration < 8; ++iteration) {
      ASSERT_THAT(gateway.Select(absl::StrCat(
                      "SELECT count(*) FROM jobs WHERE ", condition)),
                  Succeeds());
      ASSERT_THAT(gateway.Call("read_records",
                               {{"entity", "jobs"}, {"filter", filter}}),
                  Succeeds());
    }
    EXPECT_EQ(count_prepared() - initial_count, is_prepared ? 2 : 0)
        << condition;
  }
}

TEST(PlanCacheTest, CachesSqlThatTheRewriterCannotEdit) {
  const Database database(kAccountsSql);
  const Gateway gateway(database);
  for (int id = 1; id <= 5; ++id) {
    EXPECT_EQ(
        gateway
            .Select(absl::StrCat(
                "SELECT id || U&'!0061' UESCAPE '!' FROM acct WHERE id = ", id))
            .value(),
        absl::StrCat(id, "a"));
  }
}

TEST(PlanCacheTest, DoesNotPrepareNowLiteral) {
  const Database database(kAccountsSql);
  const GatewayWithPolicy gateway(database, {{"acct", kTenantPolicy}});
  std::set<Json> timestamps;
  for (int call_index = 0; call_index < 20; ++call_index)
    timestamps.insert(
        gateway.Select("SELECT 'now'::timestamp FROM acct WHERE id < 3")
            .value());
  EXPECT_EQ(timestamps.size(), 20);
}

}  // namespace

}  // namespace postern::test
