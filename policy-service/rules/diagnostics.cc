#include "policy-service/rules/diagnostics.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/suggestions.h"

namespace postern::policy {
namespace {

std::string FormatDiagnostic(absl::string_view location,
                             absl::string_view entity,
                             absl::string_view message) {
  return absl::StrCat(location, location.empty() ? "" : ": ", "The entity ",
                      Quote(entity), " ", message);
}

}  // namespace

void Diagnostics::AddError(absl::string_view location, absl::string_view entity,
                           absl::string_view message) {
  errors.push_back(FormatDiagnostic(location, entity, message));
}

void Diagnostics::AddNotice(absl::string_view location,
                            absl::string_view entity,
                            absl::string_view message) {
  notices.push_back(FormatDiagnostic(location, entity, message));
}

std::string FormatRoles(const std::vector<std::string>& roles) {
  const auto append_role = [](std::string* out, const std::string& role) {
    *out += Quote(role);
  };
  return absl::StrCat(roles.size() == 1 ? "the role " : "the roles ",
                      absl::StrJoin(roles, ", ", append_role));
}

}  // namespace postern::policy
