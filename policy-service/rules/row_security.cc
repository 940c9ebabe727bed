#include "policy-service/rules/row_security.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/diagnostics.h"

namespace postern::policy {
namespace {

// Returns true if `reader` bypasses the row security of `table`. `reader` is
// null for a materialized view's query, whose result all readers share.
bool IsExempt(const pg::DatabaseRole* reader, const pg::Relation& table) {
  return reader == nullptr || reader->bypasses_row_security() ||
         (!table.forces_row_security() &&
          std::ranges::count(reader->owner_oids(), table.owner_oid()) > 0);
}

// PostgreSQL applies only the policies of the table that a query names.
const pg::Relation* FindBypassedInHierarchy(const pg::Relation& table,
                                            const pg::DatabaseRole* reader,
                                            const CatalogIndex& catalog) {
  if (table.has_row_security())
    return IsExempt(reader, table) ? &table : nullptr;
  for (const auto& related_tables :
       {catalog.ListAncestors(table), catalog.GetInheritanceTree(table)}) {
    for (const pg::Relation* related_table : related_tables) {
      if (related_table->has_row_security()) return related_table;
    }
  }
  return nullptr;
}

const pg::DatabaseRole* FindOwner(const pg::Relation& view,
                                  const CatalogIndex& catalog) {
  for (const pg::DatabaseRole& owner : catalog.catalog().view_owners()) {
    if (owner.oid() == view.owner_oid()) return &owner;
  }
  return nullptr;
}

// A relation or function that a query accesses, and the role whose privileges
// apply to it.
struct Dependency {
  const pg::Relation* relation = nullptr;
  const pg::Function* function = nullptr;
  const pg::DatabaseRole* reader = nullptr;

  auto operator<=>(const Dependency&) const = default;
};

// Traverses view and function dependencies from `pending`, with `role` as the
// caller. Returns the first table whose row security does not apply, or null.
const pg::Relation* SearchDependencies(std::vector<Dependency> pending,
                                       const pg::DatabaseRole& role,
                                       const CatalogIndex& catalog) {
  std::set<Dependency> visited;
  for (size_t i = 0; i < pending.size(); ++i) {
    auto [relation, function, reader] = pending[i];
    if ((relation == nullptr && function == nullptr) ||
        !visited.insert(pending[i]).second)
      continue;
    if (relation != nullptr) {
      if (const pg::Relation* table =
              FindBypassedInHierarchy(*relation, reader, catalog))
        return table;
      if (relation->kind() == "m") reader = nullptr;
    }
    // A function reads as the caller, not as the view's owner.
    const pg::DatabaseRole* caller = reader == nullptr ? nullptr : &role;
    for (const uint32_t oid : relation != nullptr
                                  ? relation->function_oids()
                                  : function->referenced_function_oids())
      pending.push_back({nullptr, catalog.FindFunctionByOid(oid), caller});
    // A security_invoker view reads as the caller even inside another view.
    if (reader != nullptr && relation != nullptr && relation->kind() == "v") {
      reader = relation->is_security_invoker() ? &role
                                               : FindOwner(*relation, catalog);
    }
    for (const uint32_t oid : relation != nullptr
                                  ? relation->view_sources()
                                  : function->referenced_relation_oids())
      pending.push_back({catalog.FindRelationByOid(oid), nullptr, reader});
  }
  return nullptr;
}

const pg::Relation* FindBypassedByEntity(const Entity& entity,
                                         const pg::DatabaseRole& reader) {
  std::vector<Dependency> roots = {{entity.relation, nullptr, &reader}};
  for (const Overload& overload : entity.overloads)
    roots.push_back({nullptr, overload.function, &reader});
  return SearchDependencies(std::move(roots), reader, *entity.catalog);
}

std::string DescribeRemedy(const pg::Relation& relation,
                           const pg::Relation& table) {
  if (relation.kind() == "m") return "Serve the table itself";
  if (relation.kind() == "v") {
    return "Give the view security_invoker and the role a \"database-role\" "
           "that the policies bind";
  }
  if (&relation != &table)
    return "Enable row security on " + Quote(GetQualifiedName(relation));
  return "Use a login or \"database-role\" that the policies bind (an owner "
         "needs FORCE ROW LEVEL SECURITY)";
}

}  // namespace

const pg::DatabaseRole* FindDatabaseRole(const std::string& name,
                                         const CatalogIndex& catalog) {
  for (const pg::DatabaseRole& role : catalog.catalog().roles()) {
    if (name.empty() ? role.is_login() : role.name() == name) return &role;
  }
  return nullptr;
}

const pg::Relation* FindBypassedTable(const pg::Relation& relation,
                                      const pg::DatabaseRole& role,
                                      const CatalogIndex& catalog) {
  return SearchDependencies({{&relation, nullptr, &role}}, role, catalog);
}

void EnforceRowSecurity(const config::Config& config,
                        const std::map<std::string, std::string>& unsafe_roles,
                        Entity& entity, Diagnostics& diagnostics) {
  if (entity.bypasses_row_security) return;
  const CatalogIndex& catalog = *entity.catalog;
  // Keyed by database role name.
  std::map<std::string, const pg::Relation*> bypassed_tables;
  std::map<std::string, config::Actions> removed_actions;
  std::vector<std::string> affected_roles;
  const pg::Relation* reported_table = nullptr;
  for (const auto& [role, wider_roles] : config.wider_roles) {
    if (!entity.IsVisibleTo(role)) continue;
    const config::Role* identity = config.FindDatabaseIdentity(role);
    if (identity != nullptr && unsafe_roles.contains(identity->name)) continue;
    const auto [entry, is_new] = bypassed_tables.try_emplace(
        identity == nullptr ? "" : identity->database_role);
    if (is_new) {
      const pg::DatabaseRole* reader = FindDatabaseRole(entry->first, catalog);
      if (reader != nullptr)
        entry->second = FindBypassedByEntity(entity, *reader);
    }
    if (entry->second == nullptr) continue;
    for (const auto& [action, access] : entity.GetPermissions(role)) {
      if (!access.row_rule.has_value()) removed_actions[role].insert(action);
    }
    if (!removed_actions.contains(role)) continue;
    affected_roles.push_back(role);
    reported_table = entry->second;
  }
  if (reported_table == nullptr) return;
  entity.RemoveActions(config, removed_actions);
  diagnostics.AddError(
      entity.source_location, entity.name,
      absl::StrCat("is disabled for ", FormatRoles(affected_roles),
                   " in each action without a row rule, as it would bypass the "
                   "row security of ",
                   Quote(GetQualifiedName(*reported_table)), ". ",
                   DescribeRemedy(entity.relation == nullptr ? *reported_table
                                                             : *entity.relation,
                                  *reported_table),
                   ", add a \"policy.database\" to each action, or set "
                   "\"bypass-row-security\": true on the entity."));
}

}  // namespace postern::policy
