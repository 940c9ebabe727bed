// Tests that statements run with the session settings of the database login.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/pgbouncer.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

class SettingsTest : public testing::Test {
 protected:
  void SetDefault(const std::string& setting) {
    database_.Run(
        absl::StrCat("ALTER DATABASE ", database_.name(), " SET ", setting));
  }

  Database database_{R"(
    CREATE TABLE orders (id int PRIMARY KEY, placed_at timestamptz, note text,
      local_time timestamp DEFAULT timestamptz '2026-03-01 12:00+00');
    INSERT INTO orders VALUES (1, '2026-03-01 02:00+00'), (2, '2026-03-02 02:00+00');
    CREATE VIEW days AS SELECT placed_at::date AS day FROM orders GROUP BY 1;
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER touch BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION touch())"};
};

TEST_F(SettingsTest, UsesTheDatabasesTimeZone) {
  SetDefault("TimeZone = 'America/Los_Angeles'");
  const Gateway gateway(database_, {"--mode", "full_access"});
  EXPECT_EQ(gateway.Select("SELECT min(day) FROM days").value(), "2026-02-28");
  EXPECT_EQ(gateway.Select("SELECT placed_at FROM orders WHERE id = 1").value(),
            "2026-02-28T18:00:00-08:00");
  EXPECT_EQ(gateway
                .Mutate("DELETE FROM orders WHERE placed_at::date = "
                        "'2026-03-01' RETURNING id")
                .value(),
            2);
  EXPECT_EQ(
      gateway.Mutate("INSERT INTO orders (id) VALUES (3) RETURNING local_time")
          .value(),
      "2026-03-01T04:00:00");
  EXPECT_THAT(gateway
                  .CallToolWithRawJson("create_record",
                                       R"({"entity": "orders", "data": {"id": 4,
                  "placed_at": "2026-07-01T10:00:00", "local_time": "2026-07-01T10:00:00Z"}})")
                  .data()["result"]["value"][0],
              HasMembers(R"({"placed_at": "2026-07-01T10:00:00-07:00",
                             "local_time": "2026-07-01T03:00:00"})"));
  EXPECT_EQ(
      gateway.CallToolWithRawJson("server_info", "{}").data()["time_zone"],
      "America/Los_Angeles");
  EXPECT_THAT(gateway.Post(MakeModernRequest("server/discover")).body,
              HasSubstr("time zone, America/Los_Angeles."));

  SetDefault("IntervalStyle = iso_8601");
  EXPECT_TRUE(WaitUntil([&] {
    return gateway.Select("SELECT interval '1 day'").value() == "P1D";
  }));
  SetDefault("TimeZone = 'Asia/Kolkata'");
  EXPECT_TRUE(WaitUntil([&] {
    return gateway.Select("SELECT placed_at FROM orders WHERE id = 1")
               .value() == "2026-03-01T07:30:00+05:30";
  }));
}

TEST_F(SettingsTest,
       UsesTheConnectionStringsTimeZoneDirectlyAndBehindPgBouncer) {
  const PgBouncer pooler(1);
  const std::string npgsql_dsn = absl::StrCat(
      "Host=127.0.0.1;Port=@;Username=postgres;Password=", kPassword,
      ";Timezone=Asia/Tokyo;Database=", database_.name());
  const std::string port = absl::StrCat(":", Server::Get().port());
  for (const std::string& dsn :
       {absl::StrReplaceAll(npgsql_dsn, {{"@", port.substr(1)}}),
        absl::StrReplaceAll(npgsql_dsn,
                            {{"@", pooler.ReplacePort(port).substr(1)}}),
        database_.GetDsn() + "?options=-cTimeZone%3DAsia/Tokyo"}) {
    const Gateway gateway("", {"--dsn", dsn, "--mode", "full_access"});
    // The trigger forces a session reset after each call.
    for (int iteration = 0; iteration < 3; ++iteration) {
      EXPECT_EQ(gateway
                    .Mutate("INSERT INTO orders (id) SELECT max(id) + 1 FROM "
                            "orders RETURNING local_time")
                    .value(),
                "2026-03-01T21:00:00")
          << dsn;
    }
  }
}

TEST_F(SettingsTest, KeepsTheClientEncodingBehindPgBouncer) {
  database_.Run(
      "CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'");
  const std::string dsn = absl::StrReplaceAll(
      database_.GetDsn(), {{"/" + database_.name(), "/latin"}});
  ASSERT_EQ(
      Process(
          {"psql", dsn, "-c",
           "CREATE TABLE people (id int PRIMARY KEY, name text); INSERT INTO "
           "people VALUES (1); CREATE PROCEDURE noop() LANGUAGE sql AS ''"})
          .Wait(),
      0);
  const PgBouncer pooler(1);
  const Gateway gateway("", {"--dsn", pooler.ReplacePort(dsn)});
  for (const std::string sql :
       {"UPDATE people SET name = 'Müller'", "CALL noop()",
        "INSERT INTO people VALUES (2, 'Ørsted')"}) {
    EXPECT_THAT(
        gateway.RespondToSqlApproval(sql, gateway.Mutate(sql), "accept"),
        Succeeds());
  }
  EXPECT_EQ(gateway
                .Select("SELECT concat(sum(octet_length(name)), ' ', "
                        "string_agg(name, ' ' ORDER BY id)) FROM people")
                .value(),
            "12 Müller Ørsted");
}

TEST_F(SettingsTest, UsesTheLoginsDateStyleAndByteaOutput) {
  SetDefault("DateStyle = 'SQL, DMY'");
  SetDefault("TimeZone = 'Asia/Kolkata'");
  SetDefault("bytea_output = escape");
  database_.Run(
      "CREATE PROCEDURE today(OUT day date) LANGUAGE sql AS $$SELECT date "
      "'2026-03-01'$$");
  const Gateway gateway(database_, {"--mode", "full_access"});
  EXPECT_EQ(
      gateway
          .Select(
              R"(SELECT placed_at::date::text AS text, placed_at::date AS day,
      ARRAY[placed_at] AS times, '\x41ff5c'::bytea AS bytes, '\x41'::bytea::text AS letter
      FROM orders WHERE id = 1)")
          .rows()[0],
      Json::parse(R"({"text": "01/03/2026", "day": "2026-03-01",
      "times": ["2026-03-01T07:30:00+05:30"], "bytes": "Qf9c", "letter": "A"})"));
  EXPECT_EQ(gateway.Mutate("CALL today(NULL)").value(), "01/03/2026");

  // The cursor must not use the abbreviation "IST", which PostgreSQL parses as
  // Israel Standard Time.
  database_.Run(
      "UPDATE orders SET placed_at = '2026-03-01 03:00+00' WHERE id = 2");
  Json arguments = {
      {"entity", "orders"}, {"orderby", {"placed_at"}}, {"first", 1}};
  arguments["select"] = "id";
  arguments["after"] =
      gateway.Call("read_records", arguments).data()["result"]["after"];
  EXPECT_THAT(gateway.Call("read_records", arguments).text(),
              HasSubstr(R"({"id":2})"));
}

TEST_F(SettingsTest, AppliesLowerStatementTimeoutOfLogin) {
  SetDefault("statement_timeout = 900");
  const Gateway gateway(database_);
  EXPECT_EQ(gateway.Select("SHOW statement_timeout").value(), "900ms");
  EXPECT_THAT(
      gateway.Select("WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 1 FROM r) "
                     "SELECT count(*) FROM r"),
      FailsWith("the login's statement_timeout (900 ms"));
}

TEST_F(SettingsTest, RefusesAmbiguousBackslashWithoutStandardStrings) {
  SetDefault("standard_conforming_strings = off");
  database_.Run(
      R"(CREATE FUNCTION tab() RETURNS text STABLE LANGUAGE sql AS $$SELECT '\t'$$)");
  const Gateway gateway(database_);
  EXPECT_THAT(gateway.Select(R"(SELECT 'a\tb')"),
              FailsWith("standard_conforming_strings"));
  EXPECT_EQ(gateway.Select(R"(SELECT E'a\tb')").value(), "a\tb");
  EXPECT_EQ(gateway.Select("SELECT tab()").value(), "\t");
}

TEST_F(SettingsTest, UsesLoginSearchPath) {
  database_.Run(R"(
    CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;
    CREATE TABLE users (mail extensions.citext); INSERT INTO users VALUES ('A'), ('a'))");
  const Gateway gateway(database_);
  const std::string sql = "SELECT count(*) FROM users WHERE mail = 'a'";
  EXPECT_EQ(ToText(gateway.Select(sql).value()), database_.Run(sql));
  EXPECT_EQ(gateway
                .Call("read_records",
                      {{"entity", "users"}, {"filter", "mail eq 'a'"}})
                .data()["result"]["value"]
                .size(),
            2);
}

TEST_F(SettingsTest, PreservesNumericPrecisionInJson) {
  database_.Run(R"(
    CREATE TABLE docs (id bigint PRIMARY KEY, doc jsonb);
    INSERT INTO docs VALUES (9007199254740993, '{"n": [9007199254740993, 0.30000000000000004,
      -1.00000000000000000001, 9007199254740992], "s": "9007199254740995"}'))");
  const Gateway gateway(database_, {"--mode", "full_access"});
  const Json doc = gateway.Select("SELECT doc FROM docs").value();
  EXPECT_EQ(
      DumpJson(doc["n"]),
      R"(["9007199254740993",0.30000000000000004,"-1.00000000000000000001",9007199254740992])");
  EXPECT_EQ(gateway.Select("SELECT to_jsonb(d) FROM docs d").value()["id"],
            "9007199254740993");
  EXPECT_EQ(DumpJson(gateway.Select("SELECT '[1e400, 1E2]'::json").value()[0]),
            R"("1e400")");

  const auto update_document = [&](const Json& value) {
    return gateway.Call("update_record",
                        {{"entity", "docs"},
                         {"keys", {{"id", "9007199254740993"}}},
                         {"fields", {{"doc", value}}}});
  };
  EXPECT_THAT(update_document(doc), FailsWith("stored one has a number"));
  EXPECT_THAT(gateway.Mutate("UPDATE docs SET doc = '" + DumpJson(doc) + "'"),
              FailsWith("stored one has a number"));
  EXPECT_THAT(
      gateway.Mutate("INSERT INTO docs VALUES (9007199254740993, '" +
                     DumpJson(doc) +
                     "') ON CONFLICT (id) DO UPDATE SET doc = excluded.doc"),
      FailsWith("stored one has a number"));
  // Moves the row behind many others.
  database_.Run(
      "INSERT INTO docs SELECT -n, '{}' FROM generate_series(1, 20000) n; "
      "CLUSTER docs USING docs_pkey");
  EXPECT_THAT(
      gateway.Call("create_record",
                   {{"entity", "docs"}, {"data", {{"id", 1}, {"doc", doc}}}}),
      FailsWith("stored one has a number"));
  EXPECT_THAT(update_document(
                  {{"n", 9007199254740993}, {"n_text", "9007199254740993"}}),
              Succeeds());
  EXPECT_THAT(update_document({{"s", "9007199254740995"}}), Succeeds());
}

}  // namespace
}  // namespace postern::test
