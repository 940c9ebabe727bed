#include "common/results/row_sets.h"

#include <string>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/tool_results.h"
#include "gtest/gtest.h"

namespace postern {
namespace {

using executor::v1::Result;
using executor::v1::ResultSpec;

RowSet MakeOneRowSet() {
  RowSet row_set{.has_columns = true,
                 .row_count = 1,
                 .json_array = R"([{"n":1}])",
                 .command_tag = "UPDATE 1"};
  row_set.table.AddCell(R"("n")");
  row_set.table.EndHeader(1);
  row_set.table.AddCell("1");
  row_set.table.EndRow();
  return row_set;
}

Result RenderRead(absl::Span<const RowSet> row_sets,
                  bool text_as_json = false) {
  ResultSpec spec;
  spec.set_format(executor::v1::RESULT_FORMAT_ROWS);
  spec.set_text_as_json(text_as_json);
  Result result;
  RenderRowSets(spec, row_sets, absl::UnixEpoch(), result);
  return result;
}

TEST(RowSetsTest, RendersEmptyResultSet) {
  const Result result = RenderRead({{.has_columns = true}});
  EXPECT_EQ(result.structured_json(), R"({"rows":[]})");
  EXPECT_EQ(result.escaped_text(), "**no results**");
}

TEST(RowSetsTest, RendersTextAsJson) {
  EXPECT_EQ(RenderRead({MakeOneRowSet()}, true).escaped_text(),
            EscapeJson(R"({"rows":[{"n":1}]})"));
}

TEST(RowSetsTest, RendersEachOfSeveralStatements) {
  RowSet truncated = MakeOneRowSet();
  truncated.truncation_reason = "Limit.";
  const Result result = RenderRead({truncated, {.has_columns = true}});
  EXPECT_EQ(result.structured_json(),
            R"({"rows":[],"results":[{"rows":[{"n":1}],"truncated":true,)"
            R"("truncation_reason":"Limit."},{"rows":[]}],"truncated":true,)"
            R"("truncation_reason":"Limit."})");
  EXPECT_EQ(result.escaped_text(),
            EscapeJson("## Statement 1\n\n| n |\n|---|\n| 1 |\n\ntruncated: "
                       "true. Limit.\n\n## Statement 2\n\n**no results**\n"));
}

TEST(RowSetsTest, RendersMutationSummaryBeforeRows) {
  ResultSpec spec;
  spec.set_format(executor::v1::RESULT_FORMAT_MUTATION);
  spec.set_title("Title");
  Result result;
  result.mutable_indirect_changes()->set_row_count(3);
  RenderRowSets(spec, {MakeOneRowSet()}, absl::UnixEpoch(), result);
  EXPECT_EQ(
      result.structured_json(),
      R"({"messages":["UPDATE 1"],"timestamp":"1970-01-01T00:00:00+00:00 )"
      R"(UTC","indirect_row_count":3,"rows":[{"n":1}]})");
  EXPECT_EQ(result.escaped_text(),
            EscapeJson("# Title\n\n## Record 1\n\nmessages: [UPDATE 1]\n"
                       "timestamp: 1970-01-01T00:00:00+00:00 UTC\n"
                       "indirect_row_count: 3\n\n| n |\n|---|\n| 1 |\n"));
}

TEST(RowSetsTest, MakeTableResultRendersSameTable) {
  OrderedJson rows;
  rows[0]["n"] = 1;
  EXPECT_EQ(MakeTableResult(rows, rows, false).escaped_text(),
            RenderRead({MakeOneRowSet()}).escaped_text());
}

}  // namespace
}  // namespace postern
