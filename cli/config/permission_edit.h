#ifndef POSTERN_CLI_CONFIG_PERMISSION_EDIT_H_
#define POSTERN_CLI_CONFIG_PERMISSION_EDIT_H_

#include <string>

#include "absl/status/status.h"
#include "common/json/json.h"

namespace postern::cli {

// The flags of `add` and `update` that concern permissions. Each may be empty.
struct PermissionFlags {
  std::string permissions;  // "ROLE:ACTION,ACTION".
  std::string include;
  std::string exclude;
  std::string row_policy;
};

// Grants the actions in `flags.permissions` on `entity`. A new action inherits
// the rules of the role's read action. `exclude` is appended to an action's
// list; `include` and `row_policy` replace the action's values.
absl::Status EditPermissions(const PermissionFlags& flags, OrderedJson& entity);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_PERMISSION_EDIT_H_
