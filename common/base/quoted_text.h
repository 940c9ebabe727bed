#ifndef POSTERN_COMMON_BASE_QUOTED_TEXT_H_
#define POSTERN_COMMON_BASE_QUOTED_TEXT_H_

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

// Helpers for quoted text in which a quote is escaped by doubling.
namespace postern {

// Returns `name` as a quoted SQL identifier.
inline std::string QuoteIdentifier(absl::string_view name) {
  return absl::StrCat("\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}), "\"");
}

// Returns `text` as an SQL string literal, assuming
// standard_conforming_strings.
inline std::string QuoteLiteral(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
}

// Consumes quoted text from the start of `text`, whose first character is the
// quote. Returns nullopt if the quote is not closed.
inline std::optional<std::string> ConsumeQuotedText(absl::string_view& text) {
  const absl::string_view quote = text.substr(0, 1);
  text.remove_prefix(1);
  std::string content;
  while (true) {
    const size_t end = text.find(quote);
    if (end == absl::string_view::npos) return std::nullopt;
    absl::StrAppend(&content, text.substr(0, end));
    text.remove_prefix(end + 1);
    if (!absl::ConsumePrefix(&text, quote)) return content;
    absl::StrAppend(&content, quote);
  }
}

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_QUOTED_TEXT_H_
