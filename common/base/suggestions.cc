#include "common/base/suggestions.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace postern {
namespace {

constexpr size_t kMaxNameBytes = 128;
constexpr size_t kMaxListedCandidates = 40;

// Returns the Levenshtein distance between `a` and `b`, ignoring case.
size_t ComputeEditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char a_char : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const bool is_match =
          absl::ascii_tolower(a_char) == absl::ascii_tolower(b[j]);
      const size_t min_distance =
          std::min({diagonal + (is_match ? 0 : 1), row[j] + 1, row[j + 1] + 1});
      diagonal = row[j + 1];
      row[j + 1] = min_distance;
    }
  }
  return row.back();
}

}  // namespace

std::string Quote(absl::string_view name) {
  const absl::string_view truncated_name = TruncateUtf8(name, kMaxNameBytes);
  return absl::StrCat("\"", truncated_name,
                      truncated_name.size() < name.size() ? "…" : "", "\"");
}

std::optional<size_t> FindClosestMatch(
    absl::string_view unknown_name,
    absl::Span<const absl::string_view> candidates) {
  if (unknown_name.size() > kMaxNameBytes) return std::nullopt;
  size_t best_distance = std::max<size_t>(2, unknown_name.size() / 3) + 1;
  std::optional<size_t> best_index;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const size_t distance = ComputeEditDistance(unknown_name, candidates[i]);
    if (distance < best_distance && distance < candidates[i].size()) {
      best_distance = distance;
      best_index = i;
    }
  }
  return best_index;
}

std::string FormatSuggestion(absl::string_view unknown_name,
                             absl::Span<const absl::string_view> candidates) {
  const std::optional<size_t> nearest_index =
      FindClosestMatch(unknown_name, candidates);
  if (!nearest_index.has_value()) return "";
  return absl::StrCat(" Did you mean ", Quote(candidates[*nearest_index]), "?");
}

std::string FormatSuggestionOrList(
    absl::string_view unknown_name,
    absl::Span<const absl::string_view> candidates) {
  std::string hint = FormatSuggestion(unknown_name, candidates);
  if (!hint.empty() || candidates.empty()) return hint;
  return absl::StrCat(
      " Use one of: ",
      absl::StrJoin(candidates.subspan(0, kMaxListedCandidates), ", "),
      candidates.size() > kMaxListedCandidates ? ", …" : ".");
}

absl::string_view TruncateUtf8(absl::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && (text[max_bytes] & 0xC0) == 0x80) --max_bytes;
  return text.substr(0, max_bytes);
}

}  // namespace postern
