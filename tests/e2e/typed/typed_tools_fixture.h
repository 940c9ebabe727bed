#ifndef POSTERN_TESTS_E2E_TYPED_TYPED_TOOLS_FIXTURE_H_
#define POSTERN_TESTS_E2E_TYPED_TYPED_TOOLS_FIXTURE_H_

#include <string>
#include <utility>

#include "common/json/json.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/mcp_client.h"

namespace postern::test {

// Serves relations and routines of every kind without a config file.
class TypedToolsTest : public testing::Test {
 protected:
  ToolReply ReadRecords(const std::string& arguments) {
    return gateway_.Call("read_records", Json::parse(arguments));
  }

  Json QueryExpectedRows(const std::string& sql) {
    return Json::parse(database_.Run(
        "SELECT coalesce(jsonb_agg(t), '[]') FROM (" + sql + ") t"));
  }

  Database database_{std::string(kAccountsSql) + R"(
    UPDATE acct SET st = 'paid', note = 'it''s' WHERE id % 7 = 0;
    UPDATE acct SET note = NULL, due = NULL WHERE id % 5 = 0;
    COMMENT ON TABLE acct IS 'Accounts'; COMMENT ON COLUMN acct.due IS 'When to pay';
    CREATE VIEW notes AS SELECT tenant, note FROM acct WHERE id <= 40;
    CREATE MATERIALIZED VIEW one AS SELECT 1 AS n;
    CREATE TABLE part (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE part_1 PARTITION OF part DEFAULT;
    CREATE SEQUENCE counter; CREATE INDEX ON acct (due); CREATE INDEX ON acct (tenant);
    CREATE FUNCTION on_change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
    CREATE FUNCTION plus(a int, b int = 1) RETURNS int STABLE RETURN a + b;
    CREATE SCHEMA "Odd one"; CREATE EXTENSION citext SCHEMA "Odd one";
    CREATE TABLE "Odd one"."a.""b""" ("Unit size" int PRIMARY KEY, "order" "Odd one".citext,
                                     raw bytea, at timestamp, ok bool, u uuid, f float4);
    INSERT INTO "Odd one"."a.""b""" VALUES
      (1, 'MiXed', '\x00ff', '2026-01-01 12:00', true, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 1.1);
  )"};
  Gateway gateway_{database_};
};

// A tool argument, such as a filter, and the equivalent SQL.
using StringPair = std::pair<std::string, std::string>;

}  // namespace postern::test

#endif  // POSTERN_TESTS_E2E_TYPED_TYPED_TOOLS_FIXTURE_H_
