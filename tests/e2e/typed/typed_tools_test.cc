// Tests describe_entities and read_records.

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/typed/typed_tools_fixture.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

// Calls read_records, follows the pagination cursors, and returns all rows.
Json ReadAllPages(const Gateway& gateway, Json arguments) {
  Json rows = Json::array();
  do {
    const ToolReply page = gateway.Call("read_records", arguments);
    if (!page.ok()) return page.text();
    for (const Json& row : page.rows()) rows.push_back(row);
    arguments["after"] = GetMemberOrNull(page.data()["result"], "after");
  } while (!arguments["after"].is_null());
  return rows;
}

TEST_F(TypedToolsTest, DescribesRelationsAndRoutines) {
  std::vector<std::string> names;
  const Json name_listing =
      gateway_.Call("describe_entities", {{"nameOnly", true}}).data();
  for (const Json& entity : name_listing["entities"])
    names.push_back(entity["name"]);
  EXPECT_THAT(names, testing::ElementsAre("a.\"b\"", "acct", "notes", "one",
                                          "part", "plus"));
  EXPECT_THAT(ReadRecords(R"({"entity": "part_1"})"), Succeeds());

  const Json descriptions =
      gateway_
          .Call("describe_entities",
                {{"entities", {"ACCT", "plus", "a.\"b\""}}})
          .data();
  EXPECT_THAT(descriptions, HasMembers(R"({"count": 3, "status": "success"})"));
  EXPECT_EQ(descriptions["entities"][0]["sqlName"], R"("Odd one"."a.""b""")");
  EXPECT_EQ(descriptions["entities"][0]["fields"][1]["sqlName"], "\"order\"");
  const Json& acct = descriptions["entities"][1];
  EXPECT_THAT(
      acct,
      HasMembers(
          R"({"description": "Accounts", "operations": ["create_record", "read_records",
        "update_record", "delete_record", "aggregate_records"],
                                   "permissions": ["CREATE", "DELETE", "READ", "UPDATE"]})"));
  EXPECT_THAT(acct["fields"][0],
              HasMembers(R"({"name": "id", "type": "long", "isKey": true})"));
  EXPECT_THAT(
      acct["fields"][3],
      HasMembers(
          R"({"type": "date", "isKey": false, "description": "When to pay"})"));
  EXPECT_THAT(descriptions["entities"][2]["parameters"][1],
              HasMembers(R"({"name": "b", "required": false})"));
  EXPECT_THAT(gateway_.Call("describe_entities", {{"entities", {"acc"}}}),
              FailsWith("EntitiesNotFound"));
}

TEST_F(TypedToolsTest, MatchesSqlForFilters) {
  for (const auto& [filter, condition] : {
           std::pair{"id eq 7", "id = 7"},
           {"id le 3 or id gt 498 and tenant eq 1",
            "id <= 3 OR id > 498 AND tenant = 1"},
           {"not (id ge 3) and 1 ne id", "id = 2"},
           {"id lt 2.5", "id <= 2"},
           {"tenant eq 99999999999 or id eq '9'", "id = 9"},
           {"note eq 'it''s' and st eq 'paid'", "note = 'it''s'"},
           {"note eq null", "note IS NULL"},
           {"due ne null and due ge 2027-05-01", "due >= '2027-05-01'"},
           {"due lt 2026-01-03T12:00:00Z", "id <= 2"},
           {"id eq tenant", "id = tenant"},
           {"id in (3, '4', 5.5) or id in ()", "id IN (3, 4)"},
           {"st in ('new', null)", "st IS NULL"},
           {"contains(note, 't''') and st startswith 'pa'", "note = 'it''s'"},
           {"endswith(note, '_e') or contains(note, '%') or note eq 'a&b%41'",
            "false"},
           {"note eq 'x''; DROP TABLE acct; --'", "false"},
       }) {
    EXPECT_EQ(ReadAllPages(
                  gateway_,
                  {{"entity", "acct"}, {"select", " ID "}, {"filter", filter}}),
              QueryExpectedRows(absl::StrCat("SELECT id FROM acct WHERE ",
                                             condition, " ORDER BY id")))
        << filter;
  }
  for (const char* filter :
       {"\"Unit size\" eq 1", "order eq 'mixed'", "raw eq 'AP8='",
        "at eq 2026-01-01T21:00:00+09:00", "contains(order, 'IXE')",
        "raw in ('AP8=')", "ok", "ok eq true",
        "u eq a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "f eq 1.1"}) {
    const ToolReply reply =
        gateway_.Call("read_records", {{"entity", "a.\"b\""},
                                       {"filter", filter},
                                       {"orderby", {"'Unit size' desc"}}});
    EXPECT_TRUE(reply.ok() && reply.rows().size() == 1) << filter << reply;
  }
}

StringPair GenerateRandomFilter(std::mt19937& random_generator, int depth) {
  const auto pick_random = [&](std::vector<StringPair> choices) {
    return choices[random_generator() % choices.size()];
  };
  if (depth > 0) {
    const auto [left_filter, left_sql] =
        GenerateRandomFilter(random_generator, depth - 1);
    const auto [right_filter, right_sql] = GenerateRandomFilter(
        random_generator, static_cast<int>(random_generator() % depth));
    return pick_random(
        {{absl::StrCat("not (", left_filter, ")"),
          absl::StrCat("NOT (", left_sql, ")")},
         {absl::StrCat("(", left_filter, ") and (", right_filter, ")"),
          absl::StrCat("(", left_sql, ") AND (", right_sql, ")")},
         {absl::StrCat(left_filter, " and ", right_filter),
          absl::StrCat(left_sql, " AND ", right_sql)},
         {absl::StrCat(left_filter, " or ", right_filter),
          absl::StrCat(left_sql, " OR ", right_sql)}});
  }
  const auto [filter_operator, sql_operator] = pick_random({{" eq ", "="},
                                                            {" ne ", "<>"},
                                                            {" gt ", ">"},
                                                            {" ge ", ">="},
                                                            {" lt ", "<"},
                                                            {" le ", "<="}});
  const std::string number = absl::StrCat(random_generator() % 500);
  const std::string day =
      absl::StrCat("2026-0", 1 + (random_generator() % 9), "-15");
  const std::string column =
      pick_random({{"note", ""}, {"due", ""}, {"st", ""}}).first;
  return pick_random(
      {{absl::StrCat("id", filter_operator, number),
        absl::StrCat("id", sql_operator, number)},
       {absl::StrCat(number, ".5", filter_operator, "id"),
        absl::StrCat(number, ".5", sql_operator, "id")},
       {absl::StrCat("tenant", filter_operator, "id"),
        absl::StrCat("tenant", sql_operator, "id")},
       {absl::StrCat("due", filter_operator, day),
        absl::StrCat("due", sql_operator, "'", day, "'")},
       {absl::StrCat("note", filter_operator, "'late'"),
        absl::StrCat("note", sql_operator, "'late'")},
       {absl::StrCat("st", filter_operator, "'paid'"),
        absl::StrCat("st", sql_operator, "'paid'")},
       {column + " eq null", column + " IS NULL"},
       {column + " ne null", column + " IS NOT NULL"},
       {absl::StrCat("id in (1, ", number, ")"),
        absl::StrCat("id IN (1, ", number, ")")},
       {absl::StrCat("due in (", day, ")"), absl::StrCat("due = '", day, "'")},
       {"contains(note, 'at')", "strpos(note, 'at') > 0"},
       {"startswith(note, 'it''')", "left(note, 3) = 'it'''"},
       {"endswith(note, 'e')", "right(note, 1) = 'e'"}});
}

TEST_F(TypedToolsTest, MatchesSqlForRandomFilters) {
  std::mt19937 random_generator(11);
  for (int iteration = 0; iteration < 300; ++iteration) {
    const auto [filter, sql] =
        GenerateRandomFilter(random_generator, iteration % 4);
    ASSERT_EQ(
        gateway_
            .Call("read_records", {{"entity", "acct"},
                                   {"select", "id"},
                                   {"first", -1},
                                   {"filter", filter}})
            .rows(),
        QueryExpectedRows("SELECT id FROM acct WHERE " + sql + " ORDER BY id"))
        << filter;
  }
}

TEST_F(TypedToolsTest, FiltersByLongInListAndArrayColumn) {
  database_.Run("UPDATE acct SET tags = '{a,\"b,c\"}' WHERE id = 3");
  std::string in_filter = "id in (0";
  for (int id = 499; id < 10500; ++id) absl::StrAppend(&in_filter, ",", id);
  EXPECT_EQ(
      ReadAllPages(gateway_,
                   {{"entity", "acct"},
                    {"select", "id"},
                    {"filter", in_filter + ") or contains(tags, 'b,c')"}}),
      R"([{"id": 3}, {"id": 499}, {"id": 500}])"_json);
  EXPECT_EQ(
      ReadRecords(
          R"({"entity": "acct", "select": "\"id\",", "filter": "tags eq '[\"a\", \"b,c\"]'"})")
          .value(),
      3);
}

TEST_F(TypedToolsTest, ReturnsEachRowOnceForAnySortOrder) {
  std::mt19937 random_generator(7);
  for (int iteration = 0; iteration < 30; ++iteration) {
    std::vector<std::string> columns = {"tenant", "note", "due", "st", "id"};
    std::ranges::shuffle(columns, random_generator);
    columns.resize(random_generator() % 4);
    std::string order_by_sql;
    for (std::string& column : columns) {
      if (random_generator() % 2 == 0) column += " desc";
      absl::StrAppend(&order_by_sql, column, ", ");
    }
    const Json arguments = {{"entity", "acct"},
                            {"select", "id"},
                            {"orderby", columns},
                            {"first", 20 + (random_generator() % 80)}};
    EXPECT_EQ(ReadAllPages(gateway_, arguments),
              QueryExpectedRows("SELECT id FROM acct ORDER BY " + order_by_sql +
                                "id"))
        << arguments;
  }
  EXPECT_EQ(ReadAllPages(gateway_, {{"entity", "notes"}, {"first", 7}}),
            QueryExpectedRows(
                "SELECT * FROM notes n ORDER BY n::text COLLATE \"C\""));
}

TEST_F(TypedToolsTest, ContinuesPaginationAfterByteLimitTruncation) {
  database_.Run("UPDATE acct SET note = repeat('x', 1000)");
  const Json arguments = {{"entity", "acct"}, {"first", 500}};
  EXPECT_EQ(gateway_.Call("read_records", arguments).data()["truncated"], true);
  EXPECT_EQ(ReadAllPages(gateway_, arguments).size(), 500);
}

TEST_F(TypedToolsTest, RejectsTamperedOrMismatchedCursor) {
  const Json first_page = ReadRecords(R"({"entity": "acct"})").data()["result"];
  EXPECT_EQ(first_page["value"].size(), 100);
  std::string tampered_cursor = first_page["after"];
  tampered_cursor[20] = tampered_cursor[20] == 'A' ? 'B' : 'A';
  for (const Json& arguments :
       {Json{{"entity", "acct"}, {"after", tampered_cursor}},
        Json{{"entity", "notes"}, {"after", first_page["after"]}},
        Json{{"entity", "acct"},
             {"after", first_page["after"]},
             {"orderby", {"due"}}}}) {
    EXPECT_THAT(gateway_.Call("read_records", arguments),
                FailsWith("is not a cursor"));
  }
}

TEST_F(TypedToolsTest, ReturnsErrorTypeAndHintForInvalidRead) {
  const struct {
    const char* arguments;
    const char* type;
    const char* expected_hint;
  } cases[] = {
      {R"({})", "InvalidArguments", "\"entity\" is required"},
      {R"({"entity": "Acct"})", "EntityNotFound", "Did you mean \"acct\""},
      {R"({"entity": "plus"})", "InvalidEntity", "routine"},
      {R"({"entity": "acct", "orderby": "id"})", "InvalidArguments",
       "array of strings"},
      {R"({"entity": "acct", "orderby": ["id up"]})", "BadRequest",
       "price desc"},
      {R"({"entity": "acct", "select": "id,nite"})", "BadRequest",
       "Did you mean \"note\""},
      {R"({"entity": "acct", "first": 0})", "BadRequest", "from 1 to 100000"},
      {R"({"entity": "acct", "first": -2})", "BadRequest", "from 1 to 100000"},
      {R"({"entity": "acct", "first": 100001})", "BadRequest",
       "from 1 to 100000"},
      {R"({"entity": "acct", "filter": "ID eq 1"})", "BadRequest",
       "Did you mean \"id\""},
      {R"({"entity": "acct", "filter": "tolower(note) eq 'x'"})", "BadRequest",
       "contains, startswith"},
      {R"({"entity": "acct", "filter": "id eq @claims.sub"})", "BadRequest",
       "config's rules"},
      {R"({"entity": "acct", "filter": "due eq 2026-13-01"})", "BadRequest",
       "Bad value for \"due\""},
      {R"({"entity": "acct", "filter": "id = 1"})", "BadRequest",
       "Compare with eq"},
      {R"({"entity": "acct", "filter": "id eq 'x'"})", "BadRequest",
       "cannot be compared"},
      {R"({"entity": "acct", "filter": "not id eq 1"})", "BadRequest",
       "not (a eq 1)"},
      {R"({"entity": "acct", "filter": "(id eq 1"})", "BadRequest",
       "expected \")\""},
      {R"({"entity": "acct", "filter": "note eq 'x"})", "BadRequest",
       "not closed"},
      {R"({"entity": "acct", "filter": "st eq 'old'"})", "BadRequest", "enum"},
  };
  for (const auto& [arguments, type, expected_hint] : cases) {
    const Json failure = ReadRecords(arguments).data();
    EXPECT_THAT(
        failure,
        HasMembers(R"({"toolName": "read_records", "status": "error"})"));
    EXPECT_EQ(failure["error"]["type"], type) << arguments;
    EXPECT_THAT(failure["error"]["message"].get<std::string>(),
                HasSubstr(expected_hint));
  }
  EXPECT_THAT(
      gateway_.Call("read_records",
                    {{"entity", "acct"}, {"filter", std::string(5000, '(')}}),
      FailsWith("nested deeper"));
}

TEST_F(TypedToolsTest, AppliesConfiguredAliasesAndPageSize) {
  Gateway gateway(BuildConfigJson(
      database_, R"({"pagination": {"default-page-size": 1}})", R"({
    "Account": {"source": "acct", "description": "Ours", "mappings": {"due": "dueOn"},
                "permissions": [{"role": "anonymous", "actions": ["read"]}]},
    "Gone": {"source": "gone", "permissions": [{"role": "anonymous", "actions": ["read"]}]}})"));
  EXPECT_EQ(gateway
                .Call("read_records", {{"entity", "Account"},
                                       {"select", "dueOn"},
                                       {"filter", "dueOn gt 2026-01-02"}})
                .rows(),
            R"([{"dueOn": "2026-01-03"}])"_json);
  EXPECT_THAT(
      gateway.Call("read_records", {{"entity", "Account"}, {"select", "due"}}),
      FailsWith("has no field"));
  EXPECT_EQ(gateway.Call("describe_entities", {{"nameOnly", true}})
                .data()["entities"],
            R"([{"name": "Account", "description": "Ours"}])"_json);
  EXPECT_THAT(gateway.Select("SELECT 1"), FailsWith("switched off"));
  EXPECT_THAT(gateway.process().errors(), HasSubstr("\"Gone\" is closed"));
}

TEST_F(TypedToolsTest, DetectsSchemaChange) {
  const char* const key_lookup_arguments =
      R"({"entity": "acct", "filter": "id eq 1", "select": "tenant"})";
  EXPECT_EQ(ReadRecords(key_lookup_arguments).value(), 2);
  database_.Run(
      "DROP VIEW notes; ALTER TABLE acct ALTER tenant TYPE text; CREATE TABLE "
      "later (n int)");
  EXPECT_EQ(ReadRecords(key_lookup_arguments).value(), "2");
  EXPECT_TRUE(
      WaitUntil([&] { return ReadRecords(R"({"entity": "later"})").ok(); }));
  EXPECT_THAT(ReadRecords(R"({"entity": "notes"})"),
              FailsWith("EntityNotFound"));
}

}  // namespace
}  // namespace postern::test
