#include "policy-service/model/claims.h"

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/results/failure.h"

namespace postern::policy {

absl::StatusOr<std::vector<std::string>> Claims::GetValues(
    const std::string& name, bool accepts_json) const {
  if (name == "roles") return std::vector{role_};
  if (parsed_json_ == nullptr)
    parsed_json_ =
        std::make_shared<const Json>(ParseJson(json_).value_or(Json()));
  const Json& claim = GetMemberAtPath(*parsed_json_, name);
  if (claim.is_null()) return MakeMissingClaimError(name);
  std::vector<std::string> values;
  for (size_t i = 0; i < (claim.is_array() ? claim.size() : 1); ++i) {
    const Json& item = claim.is_array() ? claim[i] : claim;
    if (item.is_structured() && !accepts_json) {
      return MakeError(name,
                       " to be a text, number or boolean, but it holds an "
                       "object or a nested list. The operator can name a "
                       "member, as in @claims.NAME.MEMBER.");
    }
    if (!item.is_null()) values.push_back(ToText(item));
  }
  return values;
}

absl::StatusOr<std::string> Claims::GetSingleValue(const std::string& name,
                                                   bool accepts_json) const {
  ASSIGN_OR_RETURN(std::vector<std::string> values,
                   GetValues(name, accepts_json));
  if (values.empty()) return MakeMissingClaimError(name);
  if (values.size() > 1) {
    return MakeError(
        name,
        absl::StrCat(" to be one value, but it is a list of ", values.size(),
                     ". Use a token with one value, or have the operator "
                     "test the list, as in: FIELD in @claims.",
                     name, "."));
  }
  if (values.front().empty())
    return MakeError(name, ", which is empty. Use a token that has a value.");
  return std::move(values.front());
}

absl::Status Claims::MakeMissingClaimError(const std::string& name) const {
  return MakeError(
      name,
      ", which the caller lacks. Authenticate with a token that has "
      "it, or on stdio pass --claim.");
}

absl::Status Claims::MakeError(const std::string& name,
                               absl::string_view error_detail) const {
  return MakeRefusal(
      "Forbidden", absl::StrCat("The rules of the role ", Quote(role_),
                                " need the claim ", Quote(name), error_detail));
}

}  // namespace postern::policy
