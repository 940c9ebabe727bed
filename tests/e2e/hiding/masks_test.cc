// Tests that a mask can fail a call but never causes an incorrect value to be
// read, matched or stored.

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

constexpr char kSchema[] = R"(
  CREATE TABLE customer (id int PRIMARY KEY, name text, email text, card text, pin int);
  INSERT INTO customer VALUES (1, 'Ann', 'ann@example.com', '41111234', 1),
    (2, 'Ann', 'amy@example.com', '42221234', 2), (3, 'Bob', 'bob@other.org', NULL, 3);
  CREATE TABLE sale (id int PRIMARY KEY, customer_id int, contact text);
  INSERT INTO sale VALUES (1, 1, 'ann@example.com'), (2, 2, 'amy@example.com');
  CREATE FUNCTION cancel(which int) RETURNS void LANGUAGE sql AS 'DELETE FROM sale WHERE customer_id = which';
)";
constexpr char kMaskedReadAction[] =
    R"({"action": "read", "fields": {"mask": {"email": "email", "card": "last4", "pin": "redact"}}})";
constexpr char kWriteActionsWithInclude[] =
    R"({"action": "update", "fields": {"include": ["name", "email", "pin"]}},
         {"action": "create", "fields": {"include": ["id", "name", "email"]}})";

class MasksTest : public testing::Test {
 protected:
  GatewayWithPolicy StartGateway(
      const std::string& write_actions = R"("create", "update")") {
    return {database_,
            {{"customer", absl::StrCat(kMaskedReadAction, R"(, "delete", )",
                                       write_actions)},
             {"sale", R"("*")"},
             {"cancel", R"("execute")"}}};
  }
  std::string DumpTables() {
    return database_.Run(
        "SELECT concat((SELECT array_agg(c ORDER BY id) FROM customer c), "
        "(SELECT array_agg(s ORDER BY id) FROM sale s))");
  }

  Database database_{kSchema};
};

TEST_F(MasksTest, RejectsWriteThatReadsMaskedColumn) {
  const GatewayWithPolicy client = StartGateway(kWriteActionsWithInclude);
  const std::string original_snapshot = DumpTables();
  for (const char* sql :
       {"UPDATE customer SET email = lower(email)",
        "UPDATE customer SET name = email",
        "UPDATE customer c SET name = to_jsonb(c)",
        "UPDATE sale SET contact = (SELECT email FROM customer WHERE id = 1)",
        "UPDATE sale SET (contact) = (SELECT email FROM customer WHERE id = 1)",
        "DELETE FROM customer a USING customer b WHERE a.email = b.email AND "
        "a.id > b.id",
        "DELETE FROM customer WHERE id NOT IN (SELECT min(id) FROM customer "
        "GROUP BY email)",
        "DELETE FROM customer WHERE card LIKE '%1234'",
        "INSERT INTO sale (id, contact) SELECT id + 10, email FROM customer",
        "WITH c (a, b) AS (SELECT id, email FROM customer) INSERT INTO sale "
        "SELECT a + 10, a, b FROM c",
        "WITH gone AS (DELETE FROM customer RETURNING id, email) INSERT INTO "
        "sale (id, contact) SELECT id + 10, email FROM gone",
        "INSERT INTO customer AS c (id) VALUES (1) ON CONFLICT (id) DO UPDATE "
        "SET name = c.email",
        "MERGE INTO sale s USING customer c ON c.id = s.id WHEN MATCHED THEN "
        "UPDATE SET contact = c.email",
        "MERGE INTO sale s USING customer c ON c.id = s.id WHEN NOT MATCHED "
        "THEN INSERT VALUES (c.id, c.id, c.email)",
        "SELECT cancel(id) FROM customer WHERE card LIKE '%1234'"})
    EXPECT_THAT(client.Mutate(sql), FailsWith("is masked")) << sql;
  EXPECT_EQ(DumpTables(), original_snapshot);
  EXPECT_EQ(
      client
          .Mutate(
              "UPDATE customer SET name = 'Eve' WHERE id = 1 RETURNING email")
          .value(),
      "a***@example.com");
  EXPECT_THAT(client
                  .Mutate("DELETE FROM sale s WHERE EXISTS (SELECT * FROM "
                          "customer c WHERE c.id = s.id AND c.name = 'Eve')")
                  .text(),
              HasSubstr("DELETE 1"));
}

TEST_F(MasksTest, RejectsWriteToMaskedColumnUnlessIncluded) {
  const GatewayWithPolicy client = StartGateway();
  const std::string original_snapshot = DumpTables();
  for (const char* sql :
       {"UPDATE customer SET email = 'new@example.com'",
        "UPDATE customer SET card = NULL",
        "INSERT INTO customer VALUES (4, 'Cy', 'cy@example.com')",
        "REPLACE INTO customer (id, name, email, card, pin) VALUES (1, '', '', "
        "'', 0)"})
    EXPECT_THAT(client.Mutate(sql), FailsWith("fields.include")) << sql;
  Json record =
      client.CallToolWithRawJson("read_records", R"({"entity": "customer"})")
          .rows()[0];
  record.erase("id");
  record.erase("pin");
  EXPECT_THAT(client.Call("update_record", {{"entity", "customer"},
                                            {"keys", {{"id", 1}}},
                                            {"fields", record}}),
              FailsWith("is masked"));
  record["id"] = 4;
  EXPECT_THAT(
      client.Call("create_record", {{"entity", "customer"}, {"data", record}}),
      FailsWith("is masked"));
  EXPECT_EQ(DumpTables(), original_snapshot);
  EXPECT_THAT(client
                  .CallToolWithRawJson("describe_entities",
                                       R"({"entities": ["customer"]})")
                  .data()["entities"][0]["fields"][2],
              HasMembers(R"({"name": "email", "readOnly": true})"));
}

TEST_F(MasksTest, RejectsStoringMaskedText) {
  const GatewayWithPolicy client = StartGateway(kWriteActionsWithInclude);
  const std::string original_snapshot = DumpTables();
  for (const char* sql :
       {"UPDATE customer SET email = 'a***@example.com'",
        "UPDATE customer SET (name, email) = ('', 'a***@example.com')",
        "UPDATE customer SET email = 'a***' || '@example.com'",
        "WITH u AS (UPDATE customer SET email = t.v FROM (VALUES ('****')) t "
        "(v)) SELECT 1",
        "INSERT INTO customer (id, email) VALUES (4, 'cy@example.com'), (5, "
        "'a***@example.com')",
        "INSERT INTO customer (id, email) SELECT 4, 'a***@example.com'"})
    EXPECT_THAT(client.Mutate(sql), FailsWith("masked text")) << sql;
  EXPECT_THAT(
      client.CallToolWithRawJson(
          "update_record",
          R"({"entity": "customer", "keys": {"id": 1}, "fields": {"email": "a***@example.com"}})"),
      FailsWith("masked text"));
  EXPECT_EQ(DumpTables(), original_snapshot);

  EXPECT_THAT(
      client.CallToolWithRawJson(
          "update_record",
          R"({"entity": "customer", "keys": {"id": 1}, "fields": {"email": "one@example.com", "pin": 7}})"),
      Succeeds());
  EXPECT_THAT(client.Mutate("INSERT INTO customer (id, email) VALUES (2, "
                            "lower('Two@example.com')) ON CONFLICT (id) DO "
                            "UPDATE SET email = excluded.email"),
              Succeeds());
  EXPECT_EQ(
      database_.Run("SELECT string_agg(email, ' ' ORDER BY id) FROM customer"),
      "one@example.com two@example.com bob@other.org");
}

TEST_F(MasksTest, RejectsReadThatDependsOnUnmaskedValue) {
  const GatewayWithPolicy client = StartGateway();
  for (const char* sql :
       {"SELECT id FROM customer WHERE email = 'ann@example.com'",
        "SELECT id FROM customer WHERE 'ann@example.com' = lower(email)",
        "SELECT id FROM customer WHERE email IN ('a***@example.com', "
        "'bob@other.org')",
        "SELECT id FROM customer WHERE email LIKE 'ann%'",
        "SELECT id FROM customer WHERE card LIKE '%11234'",
        "SELECT id FROM customer WHERE email ~ 'ann'",
        "SELECT id FROM customer WHERE email > 'an'",
        "SELECT id FROM customer c WHERE to_jsonb(c) ->> 'email' = "
        "'ann@example.com'",
        "SELECT CASE email WHEN 'ann@example.com' THEN 1 END FROM customer",
        "SELECT length(email) FROM customer",
        "SELECT count(DISTINCT email) FROM customer",
        "SELECT count(*) FILTER (WHERE pin = '1') FROM customer",
        "SELECT DISTINCT name, email FROM customer",
        "SELECT DISTINCT ON (email) id FROM customer",
        "SELECT email, count(*) FROM customer GROUP BY 1",
        "SELECT count(*) FROM customer GROUP BY ROLLUP (email, id)",
        "SELECT count(*) OVER (PARTITION BY email) FROM customer",
        "SELECT rank() OVER w FROM customer WINDOW w AS (ORDER BY email)",
        "SELECT id FROM customer ORDER BY email",
        "SELECT email FROM customer ORDER BY 1 LIMIT 1",
        "SELECT 1 FROM customer c JOIN sale s ON s.contact = c.email",
        "SELECT 1 FROM customer a JOIN customer b USING (email)",
        "SELECT 1 FROM customer NATURAL JOIN (SELECT contact AS email FROM "
        "sale) s",
        "SELECT id FROM sale WHERE contact IN (SELECT email FROM customer)",
        "SELECT id FROM sale WHERE contact = (SELECT email FROM customer WHERE "
        "id = 1)",
        "SELECT id FROM sale WHERE contact = ANY (ARRAY(SELECT email FROM "
        "customer))",
        "SELECT email FROM customer UNION SELECT contact FROM sale",
        "SELECT contact FROM sale EXCEPT ALL SELECT email FROM customer",
        "SELECT count(DISTINCT e) FROM (SELECT contact FROM sale UNION ALL "
        "SELECT email FROM customer) t (e)",
        "SELECT count(DISTINCT e) FROM unnest((SELECT array_agg(email) FROM "
        "customer)) e",
        "SELECT count(DISTINCT e) FROM customer, LATERAL (VALUES (email || "
        "'')) v (e)",
        "WITH c AS (TABLE customer) SELECT count(*) FROM c a, c b GROUP BY "
        "a.id, b.email",
        "WITH RECURSIVE r (e) AS (SELECT '' UNION ALL SELECT email FROM r, "
        "customer WHERE e = '') TABLE r"})
    EXPECT_THAT(client.Select(sql), FailsWith("is masked")) << sql;
  for (const char* arguments :
       {R"("filter": "email eq 'ann@example.com'")",
        R"("filter": "id eq 1 or 'ann@example.com' eq email")",
        R"("filter": "email eq name")",
        R"j("filter": "email in ('ann@example.com')")j",
        R"j("filter": "startswith(email, 'ann')")j",
        R"("filter": "card gt '4'")", R"("orderby": ["email"], "first": 1)"})
    EXPECT_THAT(client.CallToolWithRawJson(
                    "read_records",
                    absl::StrCat(R"({"entity": "customer", )", arguments, "}")),
                FailsWith("is masked"))
        << arguments;
  for (const char* arguments :
       {R"("count", "groupby": ["email"])",
        R"("count", "field": "email", "distinct": true)",
        R"("max", "field": "card")"})
    EXPECT_THAT(client.CallToolWithRawJson(
                    "aggregate_records",
                    absl::StrCat(R"({"entity": "customer", "function": )",
                                 arguments, "}")),
                FailsWith("is masked"))
        << arguments;
}

TEST_F(MasksTest, AllowsReadOfMaskedText) {
  const GatewayWithPolicy client = StartGateway();
  for (const char* sql :
       {"SELECT id FROM customer WHERE card LIKE '%1234'",
        "SELECT id FROM customer WHERE card = '****1234'",
        "SELECT id FROM customer WHERE right(card, 4) = '1234'",
        "SELECT id FROM customer WHERE card IS NOT NULL",
        "SELECT id FROM customer WHERE lower(email) LIKE '%@example.com'",
        "SELECT id FROM customer WHERE email ILIKE 'a%.com'",
        "SELECT id FROM customer WHERE email ~ '@example\\.com$'",
        "SELECT id FROM customer WHERE email IN ('a***@example.com')",
        "SELECT count(card) FROM customer GROUP BY split_part(email, '@', 2)",
        "SELECT email FROM customer WHERE id < 3 ORDER BY email",
        "SELECT DISTINCT * FROM customer WHERE id < 3",
        "SELECT name || ' <' || coalesce(email, '') || '>', to_jsonb(c) FROM "
        "customer c WHERE to_jsonb(c) ->> 'name' = 'Ann'",
        "SELECT string_agg(email, ', ' ORDER BY id) FROM customer GROUP BY "
        "name",
        "SELECT (SELECT email FROM customer c WHERE c.id = s.customer_id) FROM "
        "sale s",
        "SELECT c.email, count(*) FROM customer c JOIN sale s ON s.customer_id "
        "= c.id GROUP BY c.id, c.email",
        "SELECT c.email, count(*) FROM customer c JOIN sale s ON s.customer_id "
        "= c.id GROUP BY s.customer_id, c.email",
        "SELECT * FROM customer WHERE id = 1 UNION SELECT * FROM customer "
        "WHERE id < 3"}) {
    const ToolReply reply = client.Select(sql);
    EXPECT_EQ(GetMemberOrNull(reply.data(), "rows").size(), 2) << sql << reply;
  }
  for (const char* filter :
       {"endswith(card, '1234')", "'****1234' eq card", "card ne null",
        "contains(email, '@example')", "email in ('a***@example.com')"}) {
    const ToolReply reply = client.Call(
        "read_records",
        {{"entity", "customer"}, {"filter", filter}, {"orderby", {"email"}}});
    ASSERT_THAT(reply, Succeeds()) << filter;
    EXPECT_EQ(reply.rows().size(), 2) << filter;
  }
  EXPECT_THAT(
      client.CallToolWithRawJson(
          "aggregate_records",
          R"({"entity": "customer", "function": "count", "field": "card", "groupby": ["email", "id"]})"),
      Succeeds());
}

TEST_F(MasksTest, RedactsNonAddressTextWithEmailMask) {
  const GatewayWithPolicy client = StartGateway();
  for (const auto& [stored_literal, expected] : std::map<std::string, Json>{
           {"'meet @ noon, code 4711'", "****"},
           {"'p@ssw0rd'", "****"},
           {"'ann@example.com (home: 555 0100)'", "****"},
           {"'a@b.org,c@d.org'", "****"},
           {"'secret'", "****"},
           {"''", "****"},
           {"NULL", nullptr},
           {"'o''neil+tag@mail.example-1.co'", "o***@mail.example-1.co"}}) {
    database_.Run("UPDATE customer SET email = " + stored_literal);
    EXPECT_EQ(client.Select("SELECT email FROM customer").value(), expected)
        << stored_literal;
    EXPECT_EQ(
        client
            .CallToolWithRawJson("read_records",
                                 R"({"entity": "customer", "select": "email"})")
            .value(),
        expected)
        << stored_literal;
  }
}

}  // namespace
}  // namespace postern::test
