#include "common/config/role_names.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"

namespace postern::config {
namespace {

// Shorter names, such as "hr" and "pr", often differ intentionally by one
// letter.
constexpr size_t kMinMisspelledLength = 5;

bool IsSeparator(char c) {
  return absl::ascii_ispunct(c) || absl::ascii_isspace(c);
}

std::string RemoveSeparators(absl::string_view name) {
  std::string letters(name);
  std::erase_if(letters, IsSeparator);
  return letters;
}

// Returns `name` without a last word of one character, as in "team_a".
absl::string_view RemoveIndexSuffix(absl::string_view name) {
  if (name.size() > 2 && IsSeparator(name[name.size() - 2]))
    name.remove_suffix(2);
  return name;
}

}  // namespace

bool AreNearIdentical(absl::string_view first, absl::string_view second) {
  if (RemoveIndexSuffix(first) == RemoveIndexSuffix(second)) return false;
  std::string longer = RemoveSeparators(first);
  std::string shorter = RemoveSeparators(second);
  if (longer == shorter) return true;
  if (longer.size() < shorter.size()) longer.swap(shorter);
  if (longer.size() < kMinMisspelledLength) return false;
  const size_t index =
      std::ranges::mismatch(longer, shorter).in1 - longer.begin();
  if (absl::ascii_isdigit(longer[index])) return false;
  if (longer.size() != shorter.size()) return longer.erase(index, 1) == shorter;
  if (longer.substr(index + 1) == shorter.substr(index + 1)) return true;
  std::swap(longer[index], longer[index + 1]);
  return longer == shorter;
}

}  // namespace postern::config
