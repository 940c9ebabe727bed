#include "policy-service/filter/filter_lexer.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/sql_values.h"

namespace postern::policy {
namespace {

using Kind = FilterToken::Kind;

// Returns true if a prefix of `text` matches `pattern`, in which '9' matches a
// digit and 'f' a hex digit.
bool StartsWithPattern(absl::string_view text, absl::string_view pattern) {
  return text.size() >= pattern.size() &&
         std::equal(pattern.begin(), pattern.end(), text.begin(),
                    [](char expected, char c) {
                      if (expected == '9') return absl::ascii_isdigit(c);
                      return expected == 'f' ? absl::ascii_isxdigit(c)
                                             : c == expected;
                    });
}

// Returns the token kind of `text`, and strips any "@claims." or "@item."
// prefix from it.
absl::StatusOr<Kind> ClassifyUnquotedToken(absl::string_view& text) {
  if (absl::ConsumePrefix(&text, "@claims.")) return Kind::kClaim;
  if (absl::ConsumePrefix(&text, "@item.")) return Kind::kName;
  if (StartsWithPattern(text, "ffffffff-ffff-ffff-ffff-ffffffffffff")) {
    return Kind::kUuid;
  }
  if (StartsWithPattern(text, "9999-99-99") ||
      StartsWithPattern(text, "99:99")) {
    return Kind::kTemporal;
  }
  if (IsDecimalNumber(text)) return Kind::kNumber;
  if (std::ranges::all_of(text, [](char c) {
        return !absl::ascii_ispunct(c) || c == '_' || c == '$';
      })) {
    return Kind::kWord;
  }
  return MakeRefusal(
      "BadRequest",
      absl::StrCat("The filter cannot contain ", Quote(text),
                   ". Compare with eq, ne, gt, ge, lt or le, as in: price ge "
                   "10 and name eq 'x'. Put a name that has special characters "
                   "in double quotes."));
}

}  // namespace

absl::StatusOr<std::vector<FilterToken>> LexFilter(absl::string_view filter) {
  if (absl::StrContains(filter, '\0')) {
    return MakeRefusal("BadRequest",
                       "The filter has a NUL character, which PostgreSQL text "
                       "cannot contain.");
  }
  std::vector<FilterToken> tokens;
  while (true) {
    filter = absl::StripLeadingAsciiWhitespace(filter);
    if (filter.empty()) break;
    if (absl::StartsWith(filter, "@item.\""))
      absl::ConsumePrefix(&filter, "@item.");
    const char first_char = filter.front();
    if (first_char == '\'' || first_char == '"') {
      std::optional<std::string> text = ConsumeQuotedText(filter);
      if (!text.has_value()) {
        return MakeRefusal(
            "BadRequest",
            "A quote in the filter is not closed. Double a quote "
            "that is part of the text, as in 'it''s'.");
      }
      tokens.push_back(
          {first_char == '"' ? Kind::kName : Kind::kString, *std::move(text)});
    } else if (first_char == '(' || first_char == ')' || first_char == ',') {
      const Kind paren_kind =
          first_char == '(' ? Kind::kLeftParen : Kind::kRightParen;
      tokens.push_back(
          {first_char == ',' ? Kind::kComma : paren_kind, {first_char}});
      filter.remove_prefix(1);
    } else {
      absl::string_view text =
          filter.substr(0, filter.find_first_of(" \t\r\n(),'\""));
      filter.remove_prefix(text.size());
      ASSIGN_OR_RETURN(const Kind kind, ClassifyUnquotedToken(text));
      tokens.push_back({kind, std::string(text)});
    }
  }
  tokens.push_back({Kind::kEnd, ""});
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i].index = i;
  return tokens;
}

}  // namespace postern::policy
