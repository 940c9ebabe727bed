#ifndef POSTERN_POLICY_SERVICE_RULES_COMPILED_POLICY_H_
#define POSTERN_POLICY_SERVICE_RULES_COMPILED_POLICY_H_

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/diagnostics.h"

namespace postern::policy {

// A config bound to its catalogs: the single set of rules that every tool
// enforces. Immutable. Role names are in lower case.
class CompiledPolicy {
 public:
  // `catalogs` is keyed by provider. Entities that fail to bind to their
  // catalog are disabled.
  CompiledPolicy(config::Config config,
                 std::map<std::string, pg::Catalog>&& catalogs);

  const config::Config& config() const { return config_; }
  // Keyed by provider.
  const std::map<std::string, CatalogIndex>& catalogs() const {
    return catalogs_;
  }
  // Returns the operator's messages about disabled or hidden objects, with
  // causes.
  const Diagnostics& diagnostics() const { return diagnostics_; }
  // Returns all messages of diagnostics(), for the log.
  std::vector<std::string> warnings() const;
  // Returns an error message, keyed by role name, for each member of
  // runtime.roles whose database role is unusable or would bypass row security.
  const std::map<std::string, std::string>& unsafe_roles() const {
    return unsafe_roles_;
  }

  // Sorted by name.
  const std::vector<Entity>& entities() const { return entities_; }
  // Returns the entity `name`, or null if it does not exist or `role` has no
  // permission on it.
  const Entity* FindEntity(const std::string& role,
                           absl::string_view name) const;
  // Keyed by tool name.
  const std::map<std::string, const Entity*>& custom_tools() const {
    return custom_tools_;
  }

  // The tables and views that have "allow-cascade".
  const std::vector<const Entity*>& cascade_entities() const {
    return cascade_entities_;
  }

  // Returns the entities of a database object, regardless of permissions.
  absl::Span<const Entity* const> GetEntitiesForObject(
      const pg::Relation& relation) const;
  absl::Span<const Entity* const> GetEntitiesForObject(
      const pg::Function& routine) const;

 private:
  void AddEntity(const config::Entity& source);
  void AddPatternEntities();
  void CheckDatabaseRole(const config::Role& role);

  const config::Config config_;
  std::map<std::string, CatalogIndex> catalogs_;
  std::vector<Entity> entities_;
  // The tables with an entity that could not be added.
  absl::flat_hash_set<const pg::Relation*> unbound_tables_;
  Diagnostics diagnostics_;
  std::map<std::string, std::string> unsafe_roles_;
  std::map<std::string, const Entity*> custom_tools_;
  std::vector<const Entity*> cascade_entities_;
  // Keyed by the address of the relation or function.
  absl::flat_hash_map<const void*, std::vector<const Entity*>>
      entities_by_object_;
};

// The compiled policy, one data source's catalog and the active role.
struct RoleContext {
  const CompiledPolicy& policy;
  const CatalogIndex& catalog;
  const std::string& role;
};

// Returns the entities that SQL can reference and discovery lists in `context`:
// one per table, view and routine, sorted by schema and name.
std::vector<const Entity*> ListSqlEntities(const RoleContext& context);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_COMPILED_POLICY_H_
