// Tests that a hidden column can fail a statement but never changes its
// semantics.

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

constexpr char kSchema[] = R"(
  CREATE TABLE subscribers (id int PRIMARY KEY, email text, topic text);
  INSERT INTO subscribers VALUES (1, 'ann@x.org', 'a'), (2, 'bob@x.org', 'b');
  CREATE TABLE bounces (id int PRIMARY KEY, email text, reason text, count int);
  INSERT INTO bounces VALUES (1, 'cy@x.org', 'full', 7), (2, 'bob@x.org', 'full', 8);
  CREATE TABLE archive (id int PRIMARY KEY, email text, reason text, note text);
)";

class HiddenColumnsTest : public testing::Test {
 protected:
  std::string DumpTables() {
    return database_.Run(
        "SELECT concat((SELECT array_agg(t ORDER BY id) FROM subscribers t), "
        "(SELECT array_agg(t ORDER BY id) FROM bounces t), (SELECT count(*) "
        "FROM archive))");
  }

  Database database_{kSchema};
  const GatewayWithPolicy client_{
      database_,
      {{"subscribers", R"("*")"},
       {"archive", R"("*")"},
       {"bounces",
        R"({"action": "*", "fields": {"exclude": ["email", "count"]}})"}}};
};

TEST_F(HiddenColumnsTest, RequiresQualifiedOuterReference) {
  const std::string original_snapshot = DumpTables();
  for (const char* sql :
       {"DELETE FROM subscribers WHERE email IN (SELECT email FROM bounces)",
        "UPDATE subscribers s SET topic = '' WHERE EXISTS (SELECT FROM bounces "
        "WHERE email = s.email)",
        "DELETE FROM subscribers WHERE email IN (SELECT email FROM (SELECT * "
        "FROM bounces) b)",
        "WITH b AS (TABLE bounces) DELETE FROM subscribers WHERE email IN "
        "(SELECT email FROM b)",
        "SELECT (SELECT (SELECT email) FROM bounces LIMIT 1) FROM subscribers",
        "SELECT * FROM subscribers, LATERAL (SELECT id FROM bounces ORDER BY "
        "email LIMIT 1) b",
        "SELECT (SELECT max(email) FROM (bounces JOIN archive a (i, e) ON "
        "true) j) FROM subscribers",
        "SELECT 1 FROM unnest('{a}'::text[]) email WHERE EXISTS (SELECT FROM "
        "bounces WHERE email = 'a')"}) {
    const ToolReply reply = client_.Mutate(sql);
    EXPECT_THAT(reply, FailsWith("must be qualified")) << sql;
    // No column of bounces has the name "topic".
    const auto rename_column = [](const std::string& text) {
      return absl::StrReplaceAll(text, {{"email", "topic"}});
    };
    EXPECT_EQ(client_.Mutate(rename_column(sql)).text(),
              rename_column(reply.text()))
        << sql;
  }
  EXPECT_EQ(DumpTables(), original_snapshot);
  for (const char* sql :
       {"SELECT count(*) FROM subscribers s WHERE EXISTS (SELECT FROM bounces "
        "WHERE id = s.id AND reason > s.topic)",
        "SELECT count(*) FROM bounces WHERE EXISTS (SELECT FROM subscribers "
        "WHERE topic < reason)",
        "SELECT count(*) FROM subscribers WHERE EXISTS (SELECT FROM bounces, "
        "unnest('{a}'::text[]) tag WHERE tag = 'a')"})
    EXPECT_EQ(client_.Select(sql).value(), 2) << sql;
}

TEST_F(HiddenColumnsTest, RejectsNamesThatWouldResolveDifferently) {
  for (const auto& [sql, expected_hint] : std::map<std::string, std::string>{
           {"SELECT count(*) FROM subscribers NATURAL JOIN bounces",
            "USING or ON"},
           {"SELECT count(*) FROM (TABLE bounces) b NATURAL LEFT JOIN "
            "subscribers",
            "USING or ON"},
           {"SELECT 1 FROM subscribers s JOIN bounces ON s.email = email",
            "with itself"},
           {"SELECT b.count FROM bounces b", "does not exist"},
           {"SELECT email FROM bounces, subscribers email (a, b)", "whole row"},
           {"SELECT upper(reason) AS email, count(*) FROM bounces GROUP BY "
            "reason, email",
            "position"},
           {"SELECT 1 FROM bounces b WHERE to_jsonb(b) ->> 'email' IS NULL",
            "does not exist"}})
    EXPECT_THAT(client_.Select(sql), FailsWith(expected_hint)) << sql;
  EXPECT_THAT(client_.Select("SELECT upper(reason) AS cause, count(*) FROM "
                             "bounces GROUP BY cause ORDER BY cause"),
              Succeeds());
}

TEST_F(HiddenColumnsTest, RequiresQualifiedColumnNameInJoin) {
  const std::string original_snapshot = DumpTables();
  for (const char* sql :
       {"DELETE FROM subscribers s USING bounces b WHERE lower(s.email) = "
        "lower(email)",
        "DELETE FROM subscribers s USING bounces b WHERE email LIKE '%x.org'",
        "UPDATE archive SET note = email FROM bounces b",
        "SELECT 1 FROM subscribers s JOIN bounces ON s.email ILIKE trim(email) "
        "OR false"}) {
    EXPECT_THAT(client_.Mutate(sql), FailsWith("must be qualified")) << sql;
  }
  EXPECT_EQ(DumpTables(), original_snapshot);
  EXPECT_THAT(client_.Mutate(
                  "DELETE FROM subscribers s USING bounces b WHERE s.id = b.id "
                  "AND reason = 'other'"),
              Succeeds());
}

TEST_F(HiddenColumnsTest, AllowsComparingAliasesOfSameColumn) {
  EXPECT_THAT(client_.Select("SELECT 1 FROM (SELECT id AS a, id AS c FROM "
                             "subscribers) s, bounces WHERE a = s.c"),
              Succeeds());
}

TEST_F(HiddenColumnsTest, RejectsPositionalReferencesShiftedByHiddenColumn) {
  const std::string original_snapshot = DumpTables();
  for (const char* sql :
       {"INSERT INTO archive SELECT * FROM bounces",
        "INSERT INTO archive (id, email) TABLE bounces",
        "INSERT INTO archive SELECT (b).* FROM bounces b",
        "INSERT INTO archive (id, note) SELECT id, to_jsonb(b) FROM bounces b",
        "WITH gone AS (DELETE FROM bounces RETURNING *) INSERT INTO archive "
        "SELECT * FROM gone",
        "INSERT INTO bounces SELECT id + 10, email FROM subscribers",
        "INSERT INTO bounces VALUES (3, 'dee@x.org')",
        "MERGE INTO bounces b USING subscribers s ON false WHEN NOT MATCHED "
        "THEN INSERT VALUES (s.id + 10, s.email)",
        "MERGE INTO archive a USING bounces b ON false WHEN NOT MATCHED THEN "
        "INSERT VALUES (b.*)",
        "UPDATE subscribers SET (topic, email) = (SELECT * FROM bounces LIMIT "
        "1)",
        "SELECT address FROM bounces b (id, address)",
        "WITH b (id, address) AS (TABLE bounces) SELECT address FROM b",
        "SELECT * FROM bounces ORDER BY 2",
        "SELECT id, email FROM subscribers UNION ALL TABLE bounces",
        "SELECT 1 FROM subscribers WHERE (id, email) IN (TABLE bounces)",
        "DELETE FROM bounces a USING bounces b WHERE a.id > b.id AND "
        "to_jsonb(a) - 'id' = to_jsonb(b) - 'id'"})
    EXPECT_THAT(client_.Mutate(sql), FailsWith("List the columns by name"))
        << sql;
  EXPECT_EQ(DumpTables(), original_snapshot);
  for (const char* sql : {"INSERT INTO archive SELECT * FROM subscribers",
                          "INSERT INTO bounces VALUES (3)",
                          "INSERT INTO archive (id, reason) SELECT id + 10, "
                          "reason FROM (TABLE bounces) b",
                          "SELECT DISTINCT * FROM bounces ORDER BY 1",
                          "TABLE bounces UNION TABLE bounces"})
    EXPECT_THAT(client_.Mutate(sql), Succeeds()) << sql;
}

TEST_F(HiddenColumnsTest, RejectsReplaceThatResetsUnreadableColumn) {
  const std::string original_snapshot = DumpTables();
  for (const char* fields :
       {R"({"exclude": ["email"]})", R"({"mask": {"email": "email"}})"}) {
    const GatewayWithPolicy client(
        database_,
        {{"subscribers",
          absl::StrCat(R"("create", "update", {"action": "read", "fields": )",
                       fields, "}")}});
    for (const char* sql :
         {"REPLACE INTO subscribers (id, topic) VALUES (1, '')",
          "REPLACE subscribers SET topic = '' WHERE id = 2"})
      EXPECT_THAT(client.Mutate(sql), FailsWith("Use UPDATE")) << sql;
  }
  EXPECT_EQ(DumpTables(), original_snapshot);
}

}  // namespace
}  // namespace postern::test
