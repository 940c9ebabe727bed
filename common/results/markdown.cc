#include "common/results/markdown.h"

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/json/json_text.h"

namespace postern {
namespace {

constexpr std::array<bool, 256> kMayBeMarkup = [] {
  std::array<bool, 256> table{};
  for (const char* c = "\\|*`<~_&("; *c != '\0'; ++c) table[*c] = true;
  return table;
}();

// Returns true if `c` needs escaping. Agents read the raw text, so common
// characters are escaped only where CommonMark treats them as markup.
bool IsMarkup(char previous_char, char c, char next_char) {
  switch (c) {
    case '_':
      return !absl::ascii_isalnum(previous_char) ||
             !absl::ascii_isalnum(next_char);
    case '&':
      return absl::ascii_isalpha(next_char) || next_char == '#';
    case '(':
      return previous_char == ']';
    default:
      return true;
  }
}

// Both `text` and the appended output are JSON-escaped, without quotes.
void AppendCellText(absl::string_view text, std::string& out) {
  size_t run_start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (!kMayBeMarkup[static_cast<unsigned char>(c)]) continue;
    const char previous_char = i > run_start ? text[i - 1] : '\0';
    const char next_char = i + 1 < text.size() ? text[i + 1] : '\0';
    out.append(text.data() + run_start, i - run_start);
    if (c != '\\') {
      if (IsMarkup(previous_char, c, next_char)) out += R"(\\)";
      out += c;
    } else if (next_char == 'n' || next_char == 'r') {
      out += "<br>";
      i += text.substr(i, 4) == R"(\r\n)" ? 3 : 1;
    } else {
      // A control character shows as its escape; a backslash is doubled.
      if (next_char == 'u' || next_char == 'b' || next_char == 'f') out += '\\';
      if (next_char == '\\') out += R"(\\)";
      out += c;
      out += next_char;
      ++i;
    }
    run_start = i + 1;
  }
  out.append(text.data() + run_start, text.size() - run_start);
}

}  // namespace

void AppendEscapedMarkdownCell(absl::string_view json, std::string& out) {
  const char first_char = json.front();
  if (first_char == '[' || first_char == '{' || json == R"("null")") {
    AppendCellText(EscapeJson(json), out);
  } else if (first_char == '"') {
    AppendCellText(json.substr(1, json.size() - 2), out);
  } else {
    out.append(json.data(), json.size());
  }
}

void MarkdownTableWriter::AddCell(absl::string_view json) {
  escaped_text_ += "| ";
  AppendEscapedMarkdownCell(json, escaped_text_);
  escaped_text_ += ' ';
}

void MarkdownTableWriter::EndRow() { escaped_text_ += R"(|\n)"; }

void MarkdownTableWriter::EndHeader(size_t column_count) {
  EndRow();
  for (size_t i = 0; i < column_count; ++i) escaped_text_ += "|---";
  EndRow();
}

std::string RenderMarkdownRecords(absl::string_view title,
                                  const std::vector<MarkdownRecord>& records) {
  std::string text = absl::StrCat("# ", title, "\n");
  if (records.empty()) absl::StrAppend(&text, "\n", kNoResultsMarkdown);
  for (size_t i = 0; i < records.size(); ++i) {
    absl::StrAppend(&text, "\n## Record ", i + 1, "\n\n");
    for (const auto& [key, value] : records[i]) {
      absl::StrAppend(
          &text, key, ": ",
          absl::StrReplaceAll(value, {{"\n", "\n    "}, {"\r", ""}}), "\n");
    }
  }
  return text;
}

}  // namespace postern
