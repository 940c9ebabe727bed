#include "common/config/role_selection.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "common/config/limit_keys.h"

namespace postern::config {
namespace {

bool IsInRoleGroup(const Role* role, const Memberships& memberships) {
  return role != nullptr &&
         std::ranges::find_first_of(role->groups, memberships.groups) !=
             role->groups.end();
}

// Returns true if `name` is a console role with no entity permissions.
bool IsConsoleOnlyRole(const Config& config, const std::string& name) {
  const auto matches_name = [&](const std::string& role) {
    return absl::EqualsIgnoreCase(role, name);
  };
  const auto lists_role = [&](const Entity& entity) {
    return entity.permissions.contains(name);
  };
  const Console& console = config.audit.console;
  return (std::ranges::any_of(console.auditor_roles, matches_name) ||
          std::ranges::any_of(console.approver_roles, matches_name)) &&
         std::ranges::none_of(config.entities, lists_role) &&
         std::ranges::none_of(config.entity_patterns, lists_role,
                              &EntityPattern::prototype);
}

// Returns the roles that the config names and `memberships` holds, sorted.
// Every token has "authenticated" and "anonymous", so their names do not count.
std::vector<std::string> ListHeldRoles(const Config& config,
                                       const Memberships& memberships) {
  std::vector<std::string> held_roles;
  for (const std::string& role : memberships.roles) {
    std::string name = absl::AsciiStrToLower(role);
    if (name != kAnonymousRole && name != kAuthenticatedRole &&
        config.wider_roles.contains(name))
      held_roles.push_back(std::move(name));
  }
  for (const Role& role : config.roles) {
    if (IsInRoleGroup(&role, memberships)) held_roles.push_back(role.name);
  }
  std::ranges::sort(held_roles);
  held_roles.erase(std::ranges::unique(held_roles).begin(), held_roles.end());
  // A console-only role has the permissions of "authenticated", which must not
  // replace those of another held role.
  const auto is_console_only = [&](const std::string& name) {
    return IsConsoleOnlyRole(config, name);
  };
  if (held_roles.size() > 1 &&
      !std::ranges::all_of(held_roles, is_console_only))
    std::erase_if(held_roles, is_console_only);
  return held_roles;
}

bool HasLowerLimits(const Limits& first, const Limits& second) {
  for (const RoleLimitKey& limit : kRoleLimitKeys) {
    if (first.*limit.value != second.*limit.value)
      return first.*limit.value < second.*limit.value;
  }
  return false;
}

// `held_roles` must be sorted and not empty.
absl::StatusOr<std::string> ChooseNarrowestRole(
    const Config& config, std::vector<std::string> held_roles) {
  if (held_roles.size() == 1) return std::move(held_roles.front());
  const auto get_priority = [&](const std::string& name) -> int64_t {
    const Role* role = config.FindRole(name);
    return role == nullptr ? 0 : role->priority;
  };
  const int64_t max_priority =
      get_priority(*std::ranges::max_element(held_roles, {}, get_priority));
  std::erase_if(held_roles, [&](const std::string& name) {
    return get_priority(name) < max_priority;
  });
  const std::string* selected_role = nullptr;
  for (const std::string& name : held_roles) {
    const std::set<std::string>& wider_roles = config.wider_roles.at(name);
    const bool is_narrowest =
        std::ranges::all_of(held_roles, [&](const std::string& other) {
          return other == name || wider_roles.contains(other);
        });
    if (is_narrowest && (selected_role == nullptr ||
                         !HasLowerLimits(config.GetRoleLimits(*selected_role),
                                         config.GetRoleLimits(name))))
      selected_role = &name;
  }
  if (selected_role != nullptr) return *selected_role;
  return absl::PermissionDeniedError(absl::StrCat(
      "The token holds the roles ", absl::StrJoin(held_roles, ", "),
      ", and none is narrower than all the others. Name one in the header "
      "X-MS-API-ROLE, or ask the operator to set "
      "runtime.roles.NAME.priority."));
}

}  // namespace

bool HoldsRole(const Config& config, const Memberships& memberships,
               absl::string_view role) {
  return std::ranges::any_of(memberships.roles,
                             [&](const std::string& name) {
                               return absl::EqualsIgnoreCase(name, role);
                             }) ||
         IsInRoleGroup(config.FindRole(absl::AsciiStrToLower(role)),
                       memberships);
}

absl::StatusOr<std::string> ChooseRole(
    const Config& config, const Memberships& memberships,
    const std::optional<std::string>& requested_role) {
  std::vector<std::string> held_roles = ListHeldRoles(config, memberships);
  if (requested_role.has_value()) {
    std::string name = absl::AsciiStrToLower(*requested_role);
    if (name != kAnonymousRole && name != kAuthenticatedRole &&
        std::ranges::count(memberships.roles, *requested_role) == 0 &&
        !(config.wider_roles.contains(name) &&
          HoldsRole(config, memberships, name))) {
      return MakeRoleNotHeldError();
    }
    if (held_roles.empty() || std::ranges::binary_search(held_roles, name))
      return name;
  }
  if (held_roles.empty()) return kAuthenticatedRole;
  return ChooseNarrowestRole(config, std::move(held_roles));
}

absl::Status MakeRoleNotHeldError() {
  return absl::PermissionDeniedError(
      "X-MS-API-ROLE names a role that these credentials do not hold. Leave "
      "the header out, or name one that they do.");
}

}  // namespace postern::config
