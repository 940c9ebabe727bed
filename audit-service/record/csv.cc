#include "audit-service/record/csv.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "common/json/json.h"

namespace postern::audit {
namespace {

constexpr const char* kColumns[] = {"seq",
                                    "timestamp",
                                    "call_id",
                                    "phase",
                                    "principal",
                                    "role",
                                    "client",
                                    "tool",
                                    "mode",
                                    "decision",
                                    "query_class",
                                    "provider",
                                    "tables",
                                    "sql",
                                    "args",
                                    "approval_id",
                                    "question",
                                    "approver",
                                    "approval_channel",
                                    "outcome",
                                    "row_count",
                                    "error",
                                    "duration_ms",
                                    "source",
                                    "trace_id",
                                    "policy_digest",
                                    "hash"};

// Some spreadsheets ignore leading whitespace when they detect a formula.
bool LooksLikeFormula(absl::string_view text) {
  const absl::string_view trimmed_text =
      absl::StripLeadingAsciiWhitespace(text);
  return !trimmed_text.empty() &&
         (absl::StrContains("=+-@", trimmed_text.front()) ||
          absl::StrContains("\t\r", text.front()));
}

void AppendCell(const Json& value, std::string& out) {
  if (value.is_null()) return;
  const std::string text = ToText(value);
  absl::StrAppend(&out, LooksLikeFormula(text) ? "\"'" : "\"",
                  absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace

// Without the byte order mark, Excel misreads UTF-8.
std::string FormatCsvHeader() {
  return absl::StrCat("\xEF\xBB\xBF", absl::StrJoin(kColumns, ","), "\r\n");
}

std::string FormatCsvRows(absl::string_view json_lines) {
  std::string rows;
  for (const absl::string_view line :
       absl::StrSplit(json_lines, '\n', absl::SkipEmpty())) {
    // A record that does not parse is output as an error row.
    const Json entry = ParseJson(line).value_or(
        Json{{"error", "This record is damaged. Run postern audit verify."}});
    for (const char* column : kColumns) {
      AppendCell(GetMemberOrNull(entry, column), rows);
      rows += ',';
    }
    rows.back() = '\r';
    rows += '\n';
  }
  return rows;
}

}  // namespace postern::audit
