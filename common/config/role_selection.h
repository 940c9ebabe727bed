#ifndef POSTERN_COMMON_CONFIG_ROLE_SELECTION_H_
#define POSTERN_COMMON_CONFIG_ROLE_SELECTION_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"

namespace postern::config {

// The roles and groups that a verified token lists.
struct Memberships {
  std::vector<std::string> roles;
  // `roles`, together with the claim "groups".
  std::vector<std::string> groups;
};

// Returns true if `memberships` has `role` by name, in any case, or has one of
// that role's groups.
bool HoldsRole(const Config& config, const Memberships& memberships,
               absl::string_view role);

// Returns the lower-case role that a call acts in. `requested_role` is the
// header X-MS-API-ROLE. If `memberships` holds roles that the config names, the
// result is one of them: the requested one, or else the narrowest of those with
// the highest priority. Ties go to the lower limits, then to the name that
// sorts last. An error is PermissionDenied, with a message for the caller.
absl::StatusOr<std::string> ChooseRole(
    const Config& config, const Memberships& memberships,
    const std::optional<std::string>& requested_role);

// The error for a `requested_role` that the credentials do not hold.
absl::Status MakeRoleNotHeldError();

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_ROLE_SELECTION_H_
