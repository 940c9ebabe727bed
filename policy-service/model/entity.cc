#include "policy-service/model/entity.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "common/config/config.h"
#include "policy-service/model/field.h"

namespace postern::policy {

const Field* Access::FindEffectiveField(const Field& field) const {
  const auto it =
      std::ranges::lower_bound(fields, field.index, {}, &Field::index);
  return it != fields.end() && (*it)->index == field.index ? *it : nullptr;
}

const RolePermissions& Entity::GetPermissions(const std::string& role) const {
  static const auto& kNoPermissions = *new RolePermissions();
  const RolePermissions* role_permissions =
      config::FindOwnOrInherited(permissions, role);
  return role_permissions == nullptr ? kNoPermissions : *role_permissions;
}

const Access* Entity::FindAccess(const std::string& role, Action action) const {
  const RolePermissions& role_permissions = GetPermissions(role);
  const auto it = role_permissions.find(action);
  return it == role_permissions.end() ? nullptr : &it->second;
}

bool Entity::CanReadAffectedRows(const std::string& role, Action action) const {
  const Access* read_access = FindAccess(role, Action::kRead);
  if (read_access == nullptr || read_access->fields.empty()) return false;
  const Access* action_access = FindAccess(role, action);
  return !read_access->row_rule.has_value() ||
         (action_access != nullptr && action_access->row_rule.has_value() &&
          action_access->row_rule->ToString() ==
              read_access->row_rule->ToString());
}

bool Entity::IsRestrictedFor(const std::string& role) const {
  return std::ranges::any_of(GetPermissions(role), [](const auto& permission) {
    return permission.second.is_limited();
  });
}

Fields Entity::GetVisibleFields(const std::string& role) const {
  const RolePermissions& role_permissions = GetPermissions(role);
  const bool needs_key = role_permissions.contains(Action::kUpdate) ||
                         role_permissions.contains(Action::kDelete);
  const Access* read_access = FindAccess(role, Action::kRead);
  Fields visible_fields;
  for (const Field& field : fields) {
    if (const Field* readable_field =
            read_access == nullptr ? nullptr
                                   : read_access->FindEffectiveField(field)) {
      visible_fields.push_back(readable_field);
    } else if ((needs_key && std::ranges::count(key, &field) > 0) ||
               std::ranges::any_of(
                   role_permissions, [&](const auto& permission) {
                     return permission.first != Action::kDelete &&
                            permission.second.Allows(field);
                   })) {
      visible_fields.push_back(&field);
    }
  }
  return visible_fields;
}

bool Entity::IsGrantedTo(const std::string& role) const {
  const bool* is_granted = config::FindOwnOrInherited(is_granted_by_role, role);
  return is_granted != nullptr && *is_granted;
}

void Entity::RemoveActions(
    const config::Config& config,
    const std::map<std::string, config::Actions>& actions_by_role) {
  std::map<std::string, RolePermissions> remaining;
  for (const auto& [role, wider_roles] : config.wider_roles)
    remaining[role] = GetPermissions(role);
  for (const auto& [role, actions] : actions_by_role) {
    for (const Action action : actions) remaining[role].erase(action);
  }
  permissions = std::move(remaining);
  for (const auto& [role, role_permissions] : permissions)
    is_granted_by_role[role] = !role_permissions.empty();
}

bool IsUserTableOrView(const pg::Relation& relation) {
  return relation.kind() != "S" && relation.kind() != "c" &&
         relation.origin() != pg::ORIGIN_BUILT_IN;
}

bool IsLifecycle(const pg::Function& routine) {
  return routine.kind() == "p" || routine.volatility() == "v";
}

bool MaySkipRows(const pg::Relation& relation, Action action,
                 const CatalogIndex& catalog) {
  std::vector<const pg::Relation*> relations = {&relation};
  absl::flat_hash_set<uint32_t> visited_oids;
  for (size_t i = 0; i < relations.size(); ++i) {
    const pg::Relation& member = *relations[i];
    if (action == Action::kCreate   ? member.may_skip_inserts()
        : action == Action::kUpdate ? member.may_skip_updates()
                                    : member.may_skip_deletes())
      return true;
    for (const auto* oids : {&member.children(), &member.view_sources()}) {
      for (const uint32_t oid : *oids) {
        const pg::Relation* next = catalog.FindRelationByOid(oid);
        if (next != nullptr && visited_oids.insert(oid).second)
          relations.push_back(next);
      }
    }
  }
  return false;
}

bool ReadingRunsUserCode(const pg::Relation& relation) {
  return relation.kind() == "v" || relation.has_row_security();
}

bool WritingRunsUserCode(const pg::Relation& relation) {
  return relation.kind() != "r" || relation.has_row_security() ||
         relation.has_trigger() || relation.has_custom_expression() ||
         !relation.children().empty();
}

}  // namespace postern::policy
