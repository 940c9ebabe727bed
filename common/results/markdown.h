#ifndef POSTERN_COMMON_RESULTS_MARKDOWN_H_
#define POSTERN_COMMON_RESULTS_MARKDOWN_H_

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

// Markdown rendering for tool results.
namespace postern {

// The text of a result without rows.
inline constexpr char kNoResultsMarkdown[] = "**no results**";

// Appends the JSON value `json` as a table cell, with markup escaped. Strings
// are unquoted, except "null". The output is JSON-escaped.
void AppendEscapedMarkdownCell(absl::string_view json, std::string& out);

// Writes a table cell by cell, escaped as the content of a JSON string.
class MarkdownTableWriter {
 public:
  // Adds the JSON value `json` to the current row.
  void AddCell(absl::string_view json);
  void EndRow();
  // Ends the first row, which has `column_count` cells.
  void EndHeader(size_t column_count);

  // Removes what was written since escaped_text() had `size` bytes.
  void TruncateTo(size_t size) { escaped_text_.resize(size); }

  const std::string& escaped_text() const { return escaped_text_; }
  std::string Finish() && { return std::move(escaped_text_); }

 private:
  std::string escaped_text_;
};

// "key: value" lines, in the order given.
using MarkdownRecord = std::vector<std::pair<std::string, std::string>>;

// Renders `records` under `title`. Continuation lines of a value are indented.
std::string RenderMarkdownRecords(absl::string_view title,
                                  const std::vector<MarkdownRecord>& records);

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_MARKDOWN_H_
