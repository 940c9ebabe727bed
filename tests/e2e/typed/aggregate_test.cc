// Tests aggregate_records.

#include <array>
#include <string>
#include <vector>

#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/typed/typed_tools_fixture.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

TEST_F(TypedToolsTest, MatchesSqlForAggregates) {
  for (
      const auto& [arguments, sql] : std::vector<StringPair>{
          {R"("function": "count")", "SELECT count(*) FROM acct"},
          {R"("function": "COUNT", "field": "note", "distinct": true, "orderby": "asc")",
           "SELECT count(DISTINCT note) AS count_note FROM acct"},
          {R"("function": "max", "field": "due", "filter": "id lt 9")",
           "SELECT max(due) AS max_due FROM acct WHERE id < 9"},
          {R"("function": "avg", "field": "id", "groupby": ["tenant"])",
           "SELECT tenant, avg(id) AS avg_id FROM acct GROUP BY 1 ORDER BY 2 "
           "DESC"},
          {R"("function": "sum", "field": "id", "groupby": ["tenant", "note"], "orderby": "asc",
               "having": {"gt": 8000, "lte": 1e9, "neq": 12500})",
           "SELECT tenant, note, sum(id) AS sum_id FROM acct GROUP BY 1, 2 "
           "HAVING sum(id) > 8000 AND sum(id) <> 12500 ORDER BY 3"},
          {R"("function": "count", "groupby": ["note"], "having": {"in": [100, 7]})",
           "SELECT NULL AS note, 100 AS count"},
          {R"("function": "min", "field": "id", "groupby": ["note"], "filter": "id lt 0")",
           "SELECT NULL AS min_id"}}) {
    EXPECT_EQ(
        gateway_
            .CallToolWithRawJson("aggregate_records",
                                 R"({"entity": "acct", )" + arguments + "}")
            .rows(),
        QueryExpectedRows(sql))
        << arguments;
  }
}

TEST_F(TypedToolsTest, PaginatesGroups) {
  Json arguments = {{"entity", "acct"},
                    {"function", "count"},
                    {"groupby", {"due"}},
                    {"first", 150}};
  Json groups = Json::array();
  for (Json page = {{"hasNextPage", true}}; page["hasNextPage"] == true;
       arguments["after"] = page["endCursor"]) {
    page = gateway_.Call("aggregate_records", arguments).data().at("result");
    groups.insert(groups.end(), page["items"].begin(), page["items"].end());
  }
  EXPECT_EQ(
      groups,
      QueryExpectedRows(
          "SELECT due, count(*) FROM acct GROUP BY 1 ORDER BY 2 DESC, 1"));
}

TEST_F(TypedToolsTest, ReturnsErrorTypeAndHintForInvalidAggregate) {
  for (const auto& [arguments, type, expected_hint] :
       std::vector<std::array<std::string, 3>>{
           {R"("median")", "InvalidArguments", "count, avg"},
           {R"("sum")", "InvalidArguments", "Name a \"field\""},
           {R"("count", "distinct": true)", "InvalidArguments",
            "Name a \"field\""},
           {R"("sum", "field": "note")", "BadRequest", "needs a number"},
           {R"("sum", "field": "ids")", "FieldNotFound", "Did you mean \"id\""},
           {R"("count", "groupby": ["tenent"])", "FieldNotFound",
            "Did you mean \"tenant\""},
           {R"("count", "orderby": ["id desc"])", "InvalidArguments",
            "unlike in read_records"},
           {R"("count", "having": {"gt": 1})", "InvalidArguments",
            "Add \"groupby\""},
           {R"("count", "first": 1)", "InvalidArguments", "Add \"groupby\""},
           {R"("count", "groupby": ["st"], "first": 0)", "InvalidArguments",
            "at least 1"},
           {R"("count", "groupby": ["st"], "after": "MQ==")",
            "InvalidArguments", "needs \"first\""},
           {R"("count", "groupby": ["st"], "having": {"ge": 1})",
            "InvalidArguments", "is unknown"},
           {R"("count", "filter": "id")", "BadRequest", "not a condition"}}) {
    EXPECT_THAT(gateway_.CallToolWithRawJson(
                    "aggregate_records",
                    R"({"entity": "acct", "function": )" + arguments + "}"),
                FailsAs(type, expected_hint));
  }
}

}  // namespace
}  // namespace postern::test
