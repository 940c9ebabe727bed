#ifndef POSTERN_POLICY_SERVICE_FILTER_FILTER_LEXER_H_
#define POSTERN_POLICY_SERVICE_FILTER_FILTER_LEXER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace postern::policy {

// A lexical token of a filter.
struct FilterToken {
  enum class Kind : uint8_t {
    kWord,    // A field's name or a keyword.
    kName,    // A field's name in double quotes, or after "@item.".
    kClaim,   // The NAME of @claims.NAME.
    kString,  // In single quotes.
    kNumber,
    kUuid,
    kTemporal,  // A date, a time or both.
    kLeftParen,
    kRightParen,
    kComma,
    kEnd,
  };

  Kind kind;
  std::string text;  // Without quotes.
  size_t index = 0;  // Among the filter's tokens.
};

// Splits a filter into tokens, the last of which is kEnd. An error carries a
// Failure.
absl::StatusOr<std::vector<FilterToken>> LexFilter(absl::string_view filter);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_FILTER_FILTER_LEXER_H_
