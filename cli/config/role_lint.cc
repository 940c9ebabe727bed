#include "cli/config/role_lint.h"

#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/grants.h"
#include "common/config/role_names.h"

namespace postern::cli {
namespace {

void LintRoleNames(const config::Config& config,
                   std::vector<std::string>& problems) {
  const auto& roles = config.wider_roles;
  for (auto first = roles.begin(); first != roles.end(); ++first) {
    for (auto second = std::next(first); second != roles.end(); ++second) {
      if (!config::AreNearIdentical(first->first, second->first) ||
          (config.FindRole(first->first) != nullptr &&
           config.FindRole(second->first) != nullptr))
        continue;
      problems.push_back(absl::StrCat(
          config.path, ": The roles ", Quote(first->first), " and ",
          Quote(second->first),
          " have nearly identical names. Correct one, or list both in "
          "runtime.roles if they are distinct."));
    }
  }
}

// `subject` is the message prefix that identifies the entity or pattern.
void LintPermissions(const config::Entity& entity, const std::string& subject,
                     std::vector<std::string>& problems) {
  if (!entity.enabled && entity.custom_tool.empty()) return;
  const config::Grants& anonymous =
      config::GetGrants(entity.permissions, config::kAnonymousRole);
  for (const auto& [role, grants] : entity.permissions) {
    const std::vector<std::string> anonymous_only_grants =
        config::ListWiderGrants(grants, anonymous);
    if (anonymous_only_grants.empty()) continue;
    problems.push_back(absl::StrCat(
        subject, " is narrower for the role ", Quote(role),
        " than for \"anonymous\", so a caller who omits the token may ",
        absl::StrJoin(anonymous_only_grants, ", "),
        ". Restrict \"anonymous\", or give the role as much."));
  }
}

}  // namespace

std::vector<std::string> LintRoles(const config::Config& config) {
  std::vector<std::string> problems;
  LintRoleNames(config, problems);
  for (const config::Entity& entity : config.entities) {
    LintPermissions(entity,
                    absl::StrCat(entity.source_location, ": The entity ",
                                 Quote(entity.name)),
                    problems);
  }
  for (const config::EntityPattern& pattern : config.entity_patterns) {
    LintPermissions(
        pattern.prototype,
        absl::StrCat(config.path, ": The pattern ", Quote(pattern.key)),
        problems);
  }
  return problems;
}

}  // namespace postern::cli
