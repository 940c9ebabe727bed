#include "edge/approval/approval_prompt.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/unicode_escape.h"
#include "edge/call/failures.h"

namespace postern::edge {

namespace {

using policy::v1::CascadeCount;
using policy::v1::RowCount;

std::string EscapeForPrompt(absl::string_view text) {
  return EscapeInvisibleCharacters(text, "\n   | ");
}

std::string FormatLabel(const CascadeCount& cascade) {
  return EscapeInvisibleCharacters(cascade.label(), " ");
}

// Returns the lines that precede the row count.
std::string FormatHeading(const policy::v1::ApprovalPrompt& prompt) {
  std::string heading = absl::StrCat(
      "Approve ", EscapeForPrompt(prompt.tool()), " (", prompt.query_class(),
      ")?\n\nAsked by: ", EscapeForPrompt(prompt.principal()), ", in the role ",
      EscapeForPrompt(prompt.role()), "\n");
  if (!prompt.provider().empty())
    absl::StrAppend(&heading, "Database: ", EscapeForPrompt(prompt.provider()),
                    "\n");
  if (!prompt.changes().empty()) {
    const std::string changes = absl::StrJoin(
        prompt.changes(), ", ",
        [](std::string* output, const executor::v1::TableChange& change) {
          absl::StrAppend(output, change.operation(), " in ", change.name());
        });
    absl::StrAppend(&heading, "Changes: ", EscapeForPrompt(changes), "\n");
  }
  for (const std::string& line : prompt.caller_scope())
    absl::StrAppend(&heading, EscapeForPrompt(line), "\n");
  return heading;
}

// Returns one line per foreign key action. `counts` is empty if the row counts
// are unknown.
std::string FormatCascades(const RowCount& count_spec,
                           absl::Span<const uint64_t> counts) {
  std::string lines;
  for (int i = 0; i < count_spec.cascades_size(); ++i) {
    const CascadeCount& cascade = count_spec.cascades(i);
    if (!counts.empty() && counts[i] == 0) continue;
    const char* bound_prefix = cascade.is_lower_bound()   ? "at least "
                               : cascade.is_upper_bound() ? "at most "
                                                          : "";
    absl::StrAppend(
        &lines, "Cascade: ", FormatLabel(cascade), ", rows: ",
        counts.empty() ? "unknown" : absl::StrCat(bound_prefix, counts[i]),
        "\n");
  }
  return lines;
}

// Returns the failure with which foreign key actions would roll back the write,
// or nullopt.
std::optional<Failure> CheckCascades(const RowCount& count_spec,
                                     uint64_t row_count,
                                     absl::Span<const uint64_t> counts) {
  for (int i = 0; i < count_spec.cascades_size(); ++i) {
    const CascadeCount& cascade = count_spec.cascades(i);
    if (cascade.is_upper_bound() || counts[i] == 0) continue;
    if (cascade.has_failure()) return cascade.failure();
    row_count += counts[i];
    if (row_count > count_spec.total_limit())
      return MakeRowLimitFailure(count_spec.total_limit(),
                                 FormatLabel(cascade));
  }
  return std::nullopt;
}

}  // namespace

RenderedPrompt RenderApprovalPrompt(const policy::v1::ApprovalPrompt& prompt,
                                    absl::Span<const uint64_t> counts) {
  const RowCount& count_spec = prompt.row_count();
  RenderedPrompt rendered{.approved_rows = count_spec.limit()};
  std::string rows_text;
  absl::Span<const uint64_t> cascade_counts;
  if (!count_spec.unknown_reason().empty() ||
      (count_spec.has_plan() && counts.empty())) {
    rows_text = absl::StrCat("unknown, as ",
                             count_spec.unknown_reason().empty()
                                 ? "counting them failed"
                                 : count_spec.unknown_reason(),
                             ". If more than ", count_spec.limit(),
                             " change, the call is rolled back.");
  } else {
    uint64_t total_row_count = count_spec.listed_row_count();
    for (const uint64_t statement_row_count :
         counts.first(count_spec.counted_statement_count()))
      total_row_count += statement_row_count;
    const bool is_whole_table = !count_spec.whole_table_label().empty() &&
                                total_row_count > 0 &&
                                counts.back() == total_row_count;
    rows_text = absl::StrCat(
        count_spec.is_upper_bound() ? "at most " : "", total_row_count,
        is_whole_table ? ", which is " + count_spec.whole_table_label() : "");
    rendered.approved_rows = std::min(total_row_count, count_spec.limit());
    cascade_counts = counts.subspan(count_spec.counted_statement_count());
    rendered.failure =
        CheckCascades(count_spec, total_row_count, cascade_counts);
    if (total_row_count > count_spec.limit()) {
      rows_text = absl::StrCat("at most ", count_spec.limit(),
                               ", or it is rolled back");
      if (!count_spec.is_upper_bound())
        rendered.failure = MakeRowLimitFailure(count_spec.limit());
    }
  }
  rendered.prefix =
      absl::StrCat(FormatHeading(prompt), "Rows: ", rows_text, "\n",
                   FormatCascades(count_spec, cascade_counts));
  for (const std::string& warning : prompt.warnings())
    absl::StrAppend(&rendered.prefix, "Note: ", EscapeForPrompt(warning), "\n");
  return rendered;
}

std::string FormatPromptRequest(absl::string_view sql,
                                absl::string_view arguments_json) {
  return sql.empty() ? "\nArguments: " + EscapeForPrompt(arguments_json)
                     : "\nSQL: " + EscapeForPrompt(sql);
}

}  // namespace postern::edge
