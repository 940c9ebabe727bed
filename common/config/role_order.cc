#include "common/config/role_order.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/config/config.h"
#include "common/config/grants.h"

namespace postern::config {
namespace {

// Indexes into the list of roles: the first is no wider than the second.
using RolePair = std::pair<size_t, size_t>;

std::vector<const Entity*> ListEntitiesAndPrototypes(const Config& config) {
  std::vector<const Entity*> entities;
  entities.reserve(config.entities.size() + config.entity_patterns.size());
  for (const Entity& entity : config.entities) entities.push_back(&entity);
  for (const EntityPattern& pattern : config.entity_patterns)
    entities.push_back(&pattern.prototype);
  return entities;
}

std::vector<std::string> ListNamedRoles(const Config& config) {
  std::set<std::string> names = {kAnonymousRole, kAuthenticatedRole};
  for (const Role& role : config.roles) names.insert(role.name);
  for (const auto& [hash, key] : config.authentication.api_keys)
    names.insert(key.role);
  for (const Entity* entity : ListEntitiesAndPrototypes(config)) {
    for (const auto& [role, grants] : entity->permissions) names.insert(role);
  }
  return {names.begin(), names.end()};
}

// The settings of a role other than its permissions.
struct RoleSettings {
  Mode mode;
  Approval approval;
  const Role* identity;
};

bool AreSettingsWithin(const RoleSettings& narrow, const RoleSettings& wide) {
  return narrow.mode <= wide.mode &&
         (narrow.mode == Mode::kReadOnly || wide.mode == Mode::kFullAccess ||
          narrow.approval >= wide.approval) &&
         IsIdentityWithin(narrow.identity, wide.identity);
}

// Removes the pairs that `entity` contradicts. Roles with equal grants share a
// class, so that each pair of classes is compared once.
void RemoveContradictedPairs(const Entity& entity,
                             const std::vector<std::string>& roles,
                             const std::vector<RoleSettings>& settings,
                             std::vector<RolePair>& pairs) {
  std::vector<Grants> classes;
  std::vector<size_t> class_of_role;
  for (size_t i = 0; i < roles.size(); ++i) {
    Grants grants = GetGrants(entity.permissions, roles[i]);
    if (settings[i].mode == Mode::kReadOnly) {
      for (const Action action :
           {Action::kCreate, Action::kUpdate, Action::kDelete})
        grants.erase(action);
    }
    class_of_role.push_back(std::ranges::find(classes, grants) -
                            classes.begin());
    if (class_of_role.back() == classes.size())
      classes.push_back(std::move(grants));
  }
  if (classes.size() == 1) return;
  std::vector<std::optional<bool>> is_wider(classes.size() * classes.size());
  std::erase_if(pairs, [&](const RolePair& pair) {
    const size_t narrow = class_of_role[pair.first];
    const size_t wide = class_of_role[pair.second];
    std::optional<bool>& result = is_wider[(narrow * classes.size()) + wide];
    if (!result.has_value())
      result = !ListWiderGrants(classes[wide], classes[narrow]).empty();
    return *result;
  });
}

}  // namespace

void OrderRoles(Config& config) {
  const std::vector<std::string> roles = ListNamedRoles(config);
  std::vector<RoleSettings> settings;
  config.wider_roles.clear();
  for (const std::string& role : roles) {
    settings.push_back({config.GetRoleMode(role), config.GetRoleApproval(role),
                        config.FindDatabaseIdentity(role)});
    config.wider_roles[role];
  }
  std::vector<RolePair> pairs;
  for (size_t narrow = 0; narrow < roles.size(); ++narrow) {
    for (size_t wide = 0; wide < roles.size(); ++wide) {
      if (narrow != wide && AreSettingsWithin(settings[narrow], settings[wide]))
        pairs.emplace_back(narrow, wide);
    }
  }
  for (const Entity* entity : ListEntitiesAndPrototypes(config)) {
    if (entity->enabled || !entity->custom_tool.empty())
      RemoveContradictedPairs(*entity, roles, settings, pairs);
  }
  for (const auto& [narrow, wide] : pairs)
    config.wider_roles[roles[narrow]].insert(roles[wide]);
}

bool IsIdentityWithin(const Role* narrow, const Role* wide) {
  if (wide == nullptr) return true;
  return narrow != nullptr &&
         (wide->database_role.empty() ||
          wide->database_role == narrow->database_role) &&
         std::ranges::includes(narrow->settings, wide->settings);
}

}  // namespace postern::config
