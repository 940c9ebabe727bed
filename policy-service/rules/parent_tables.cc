#include "policy-service/rules/parent_tables.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/rules/diagnostics.h"

namespace postern::policy {
namespace {

using EntitiesByTable =
    absl::flat_hash_map<const pg::Relation*, std::vector<const Entity*>>;

bool CoversFields(const Access& child, const Access& parent) {
  return std::ranges::all_of(parent.fields, [&](const Field* field) {
    const Field* other = FindColumn(child.fields, field->column->name());
    return other != nullptr &&
           (!other->mask.has_value() || other->mask == field->mask ||
            field->mask == config::Mask::kRedact);
  });
}

bool CoversRows(const Access& child, const Access& parent) {
  return !child.row_rule.has_value() ||
         (parent.row_rule.has_value() &&
          parent.row_rule->ToString() == child.row_rule->ToString());
}

// Returns true if the permissions of `role` on `child` include all those it has
// on the child's rows through `parent`.
bool CoversPermissions(const Entity& child, const Entity& parent,
                       const std::string& role) {
  return std::ranges::all_of(
      parent.GetPermissions(role), [&](const auto& permission) {
        const auto& [action, access] = permission;
        // Only a partitioned table routes a new row to a child.
        if (action == Action::kCreate && !child.relation->is_partition())
          return true;
        const Access* other = child.FindAccess(role, action);
        return other != nullptr && CoversRows(*other, access) &&
               (action == Action::kDelete || CoversFields(*other, access));
      });
}

// Returns the roles for which `parent` must be disabled, with their actions.
std::map<std::string, config::Actions> FindRolesToDisable(
    const Entity& parent, const EntitiesByTable& entities_by_table,
    const config::Config& config, Diagnostics& diagnostics) {
  std::map<std::string, config::Actions> actions_by_role;
  for (const pg::Relation* table :
       parent.catalog->GetInheritanceTree(*parent.relation)) {
    const auto children = entities_by_table.find(table);
    if (table == parent.relation || children == entities_by_table.end())
      continue;
    std::vector<std::string> roles;
    for (const auto& entry : config.wider_roles) {
      const std::string& role = entry.first;
      if (!parent.IsVisibleTo(role) || actions_by_role.contains(role) ||
          std::ranges::any_of(children->second, [&](const Entity* child) {
            return CoversPermissions(*child, parent, role);
          }))
        continue;
      roles.push_back(role);
      for (const auto& [action, access] : parent.GetPermissions(role))
        actions_by_role[role].insert(action);
    }
    if (roles.empty()) continue;
    diagnostics.AddError(
        parent.source_location, parent.name,
        absl::StrCat("is disabled for ", FormatRoles(roles),
                     ", as it includes the rows of ",
                     Quote(GetQualifiedName(*table)),
                     ", whose entity has narrower permissions. Give both the "
                     "same permissions, or serve a view of the parent that "
                     "omits those rows."));
  }
  return actions_by_role;
}

}  // namespace

void DisableMorePermissiveParents(
    const config::Config& config,
    const absl::flat_hash_set<const pg::Relation*>& unbound_tables,
    std::vector<Entity>& entities, Diagnostics& diagnostics) {
  EntitiesByTable entities_by_table;
  for (const pg::Relation* table : unbound_tables) entities_by_table[table];
  for (const Entity& entity : entities)
    entities_by_table[entity.relation].push_back(&entity);
  // Evaluate all entities before modifying any, so that the result is
  // independent of their order.
  std::vector<std::pair<Entity*, std::map<std::string, config::Actions>>>
      removals;
  for (Entity& entity : entities) {
    if (entity.relation != nullptr && !entity.relation->children().empty())
      removals.emplace_back(
          &entity,
          FindRolesToDisable(entity, entities_by_table, config, diagnostics));
  }
  for (const auto& [entity, actions_by_role] : removals) {
    if (!actions_by_role.empty())
      entity->RemoveActions(config, actions_by_role);
  }
}

}  // namespace postern::policy
