#include "common/auth/identifiers.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/json/json.h"

namespace postern {
namespace {

// "uid" is Okta's user id. "oid", "upn" and "unique_name" are Entra ID's.
constexpr absl::string_view kIdentifierClaims[] = {
    "sub",      "uid", "oid",        "email", "preferred_username",
    "username", "upn", "unique_name"};

struct Identifier {
  absl::string_view value;
  bool is_case_sensitive = false;
};

// Okta's user ids and Entra ID's subjects may differ only in case. Addresses,
// user names and GUIDs do not.
Identifier ParseIdentifier(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  const auto& [claim, value] = parts;
  return {value,
          (claim == "sub" || claim == "uid") && !absl::StrContains(value, '@')};
}

bool HaveSameValue(const std::string& first_text,
                   const std::string& second_text) {
  const Identifier first = ParseIdentifier(first_text);
  const Identifier second = ParseIdentifier(second_text);
  return first.is_case_sensitive && second.is_case_sensitive
             ? first.value == second.value
             : absl::EqualsIgnoreCase(first.value, second.value);
}

}  // namespace

std::vector<std::string> ExtractIdentifiers(const Json& claims) {
  std::vector<std::string> identifiers;
  for (const absl::string_view claim : kIdentifierClaims) {
    const absl::string_view value =
        GetStringOrEmpty(GetMemberOrNull(claims, claim));
    if (!value.empty()) identifiers.push_back(absl::StrCat(claim, ":", value));
  }
  return identifiers;
}

bool HaveCommonIdentifier(absl::Span<const std::string> first,
                          absl::Span<const std::string> second) {
  return std::ranges::find_first_of(first, second, HaveSameValue) !=
         first.end();
}

}  // namespace postern
