#include "common/results/row_sets.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/substitute.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/json/json_text.h"
#include "common/results/markdown.h"

namespace postern {
namespace {

// What the reply of a mutation has in addition to its rows.
struct MutationSummary {
  std::vector<absl::string_view> command_tags;
  std::string timestamp;
  int64_t indirect_row_count = 0;
};

MutationSummary SummarizeMutation(absl::Span<const RowSet> row_sets,
                                  absl::Time now, uint64_t indirect_row_count) {
  MutationSummary summary{
      .timestamp = absl::FormatTime("%Y-%m-%dT%H:%M:%S+00:00 UTC", now,
                                    absl::UTCTimeZone()),
      .indirect_row_count = static_cast<int64_t>(indirect_row_count)};
  for (const RowSet& row_set : row_sets)
    summary.command_tags.emplace_back(row_set.command_tag);
  return summary;
}

// Returns an array with one object per row set. Formats the objects in place,
// since a JsonObjectWriter for each would copy the rows once more.
std::string RenderResultsArray(absl::Span<const RowSet> row_sets) {
  std::string json = "[";
  for (const RowSet& row_set : row_sets) {
    if (json.size() > 1) json += ',';
    if (row_set.truncation_reason.empty()) {
      absl::SubstituteAndAppend(&json, R"({"rows":$0})", row_set.json_array);
    } else {
      absl::SubstituteAndAppend(
          &json, R"({"rows":$0,"truncated":true,"truncation_reason":$1})",
          row_set.json_array, ToJsonString(row_set.truncation_reason));
    }
  }
  json += ']';
  return json;
}

std::string RenderStructuredJson(
    absl::Span<const RowSet> row_sets,
    const std::optional<MutationSummary>& summary) {
  JsonObjectWriter object;
  if (summary.has_value()) {
    object.AddRaw("messages", ToJsonStringArray(summary->command_tags))
        .AddString("timestamp", summary->timestamp);
    if (summary->indirect_row_count > 0)
      object.AddNumber("indirect_row_count", summary->indirect_row_count);
  }
  const auto last_with_columns =
      std::find_if(row_sets.rbegin(), row_sets.rend(),
                   [](const RowSet& row_set) { return row_set.has_columns; });
  if (last_with_columns != row_sets.rend()) {
    object.AddRaw("rows", last_with_columns->json_array);
    if (row_sets.size() > 1)
      object.AddRaw("results", RenderResultsArray(row_sets));
  }
  for (const RowSet& row_set : row_sets) {
    if (row_set.truncation_reason.empty()) continue;
    object.AddBool("truncated", true)
        .AddString("truncation_reason", row_set.truncation_reason);
    break;
  }
  return object.Finish();
}

std::string RenderSummaryMarkdown(absl::string_view title,
                                  const MutationSummary& summary) {
  MarkdownRecord record = {
      {"messages",
       absl::StrCat("[", absl::StrJoin(summary.command_tags, ", "), "]")},
      {"timestamp", summary.timestamp}};
  if (summary.indirect_row_count > 0) {
    record.emplace_back("indirect_row_count",
                        absl::StrCat(summary.indirect_row_count));
  }
  return RenderMarkdownRecords(title, {record});
}

void AppendEscapedTables(absl::Span<const RowSet> row_sets, std::string& text) {
  const bool has_headings = row_sets.size() > 1;
  for (size_t i = 0; i < row_sets.size(); ++i) {
    const RowSet& row_set = row_sets[i];
    if (!row_set.has_columns) continue;
    if (!text.empty()) text += R"(\n)";
    if (has_headings) absl::StrAppend(&text, "## Statement ", i + 1, R"(\n\n)");
    if (row_set.row_count > 0) {
      text += row_set.table.escaped_text();
    } else if (row_set.truncation_reason.empty()) {
      absl::StrAppend(&text, kNoResultsMarkdown, has_headings ? R"(\n)" : "");
    }
    if (!row_set.truncation_reason.empty()) {
      absl::StrAppend(&text, R"(\ntruncated: true. )",
                      EscapeJson(row_set.truncation_reason), R"(\n)");
    }
  }
}

}  // namespace

void RenderRowSets(const executor::v1::ResultSpec& spec,
                   absl::Span<const RowSet> row_sets, absl::Time now,
                   executor::v1::Result& result) {
  std::optional<MutationSummary> summary;
  if (spec.format() == executor::v1::RESULT_FORMAT_MUTATION) {
    summary =
        SummarizeMutation(row_sets, now, result.indirect_changes().row_count());
  }
  result.set_structured_json(RenderStructuredJson(row_sets, summary));
  std::string& text = *result.mutable_escaped_text();
  if (spec.text_as_json())
    return AppendJsonEscaped(result.structured_json(), text);
  if (summary.has_value())
    AppendJsonEscaped(RenderSummaryMarkdown(spec.title(), *summary), text);
  AppendEscapedTables(row_sets, text);
}

}  // namespace postern
