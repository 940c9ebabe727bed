#ifndef POSTERN_POLICY_SERVICE_RULES_DIAGNOSTICS_H_
#define POSTERN_POLICY_SERVICE_RULES_DIAGNOSTICS_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace postern::policy {

// Messages for the operator from binding a config to its catalogs.
struct Diagnostics {
  // Both prefix `message` with `location`, if not empty, and the `entity` name.
  void AddError(absl::string_view location, absl::string_view entity,
                absl::string_view message);
  void AddNotice(absl::string_view location, absl::string_view entity,
                 absl::string_view message);

  // The disabled entities and roles, with causes. `postern validate` fails on
  // these.
  std::vector<std::string> errors;
  // The columns hidden as a precaution.
  std::vector<std::string> notices;
};

// Returns `the role "a"` or `the roles "a", "b"`.
std::string FormatRoles(const std::vector<std::string>& roles);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_DIAGNOSTICS_H_
