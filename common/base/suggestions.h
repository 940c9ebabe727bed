#ifndef POSTERN_COMMON_BASE_SUGGESTIONS_H_
#define POSTERN_COMMON_BASE_SUGGESTIONS_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

// Spelling suggestions and quoting for error messages.
namespace postern {

// Returns `name` in double quotes, truncated to 128 bytes.
std::string Quote(absl::string_view name);

// Returns the index of the candidate with the smallest edit distance to
// `unknown_name`, or nullopt if none is within the threshold.
std::optional<size_t> FindClosestMatch(
    absl::string_view unknown_name,
    absl::Span<const absl::string_view> candidates);

// Returns ` Did you mean "x"?` for the closest candidate, or an empty string.
std::string FormatSuggestion(absl::string_view unknown_name,
                             absl::Span<const absl::string_view> candidates);

// Like FormatSuggestion(), but lists `candidates` if there is no close match.
std::string FormatSuggestionOrList(
    absl::string_view unknown_name,
    absl::Span<const absl::string_view> candidates);

// Returns the longest prefix of `text` that has at most `max_bytes` and ends on
// a UTF-8 character boundary.
absl::string_view TruncateUtf8(absl::string_view text, size_t max_bytes);

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_SUGGESTIONS_H_
