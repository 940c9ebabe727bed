#include "policy-service/rules/compiled_policy.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/diagnostics.h"
#include "policy-service/rules/entity_binder.h"
#include "policy-service/rules/entity_patterns.h"
#include "policy-service/rules/generated_entities.h"
#include "policy-service/rules/parent_tables.h"
#include "policy-service/rules/row_security.h"

namespace postern::policy {
namespace {

// Returns "" if the database role `name`, or the login role if `name` is empty,
// is subject to row security; otherwise an error message.
std::string GetDatabaseRoleError(const std::string& name,
                                 const CatalogIndex& catalog) {
  const pg::DatabaseRole* role = FindDatabaseRole(name, catalog);
  if (role == nullptr) {
    return absl::StrCat(
        "The database has no role ", Quote(name),
        " that the login may switch to. Create it, and grant it to the login.");
  }
  const pg::Relation* table =
      catalog.FindRelationByOid(role->bypassed_relation_oid());
  if (table == nullptr) return "";
  return absl::StrCat("The database role ", Quote(role->name()),
                      " would bypass the row security of ",
                      Quote(GetQualifiedName(*table)),
                      ". Set a \"database-role\" that is no superuser, lacks "
                      "BYPASSRLS and does not own the table; "
                      "or for its owner, use FORCE ROW LEVEL SECURITY.");
}

}  // namespace

CompiledPolicy::CompiledPolicy(config::Config config,
                               std::map<std::string, pg::Catalog>&& catalogs)
    : config_(std::move(config)), diagnostics_{.errors = config_.warnings} {
  for (auto& [provider, catalog] : catalogs) {
    const CatalogIndex& index =
        catalogs_.try_emplace(provider, std::move(catalog)).first->second;
    if (!config_.exposes_whole_database) continue;
    for (const config::Entity& source : GenerateDatabaseEntities(index))
      AddEntity(source);
  }
  for (const config::Entity& source : config_.entities) AddEntity(source);
  AddPatternEntities();
  std::ranges::stable_sort(entities_, {}, &Entity::name);
  for (const config::Role& role : config_.roles) {
    if (config_.FindDatabaseIdentity(role.name) == &role)
      CheckDatabaseRole(role);
  }
  // Without a config file, the login role has the same access as in psql.
  if (!config_.exposes_whole_database) {
    DisableMorePermissiveParents(config_, unbound_tables_, entities_,
                                 diagnostics_);
    for (Entity& entity : entities_)
      EnforceRowSecurity(config_, unsafe_roles_, entity, diagnostics_);
  }

  for (const Entity& entity : entities_) {
    if (entity.relation != nullptr)
      entities_by_object_[entity.relation].push_back(&entity);
    if (entity.relation != nullptr && entity.allows_cascade)
      cascade_entities_.push_back(&entity);
    for (const Overload& overload : entity.overloads)
      entities_by_object_[overload.function].push_back(&entity);
    if (!entity.custom_tool.empty())
      custom_tools_[entity.custom_tool] = &entity;
  }
}

std::vector<std::string> CompiledPolicy::warnings() const {
  std::vector<std::string> lines = diagnostics_.errors;
  lines.insert(lines.end(), diagnostics_.notices.begin(),
               diagnostics_.notices.end());
  return lines;
}

void CompiledPolicy::AddEntity(const config::Entity& source) {
  const auto catalog = catalogs_.find(source.provider);
  if (catalog == catalogs_.end()) {
    diagnostics_.AddError(source.source_location, source.name,
                          "is closed. The executor lacks its data source.");
    return;
  }
  absl::StatusOr<Entity> entity =
      BindEntity(source, config_, catalog->second, diagnostics_);
  if (entity.ok()) {
    entities_.push_back(*std::move(entity));
    return;
  }
  diagnostics_.AddError(source.source_location, source.name,
                        absl::StrCat("is closed. ", entity.status().message()));
  if (const pg::Relation* table = catalog->second.FindRelation(
          {.schema = source.schema, .name = source.object}))
    unbound_tables_.insert(table);
}

void CompiledPolicy::AddPatternEntities() {
  absl::flat_hash_set<std::string> names;
  for (const config::Entity& source : config_.entities)
    names.insert(source.name);
  for (const auto& [provider, catalog] : catalogs_) {
    for (const config::Entity& source :
         ExpandEntityPatterns(config_, provider, catalog, diagnostics_)) {
      if (names.insert(source.name).second) {
        AddEntity(source);
        continue;
      }
      diagnostics_.errors.push_back(absl::StrCat(
          "autoentities leaves out ", source.schema, ".", source.object,
          ", as the name ", Quote(source.name), " is taken."));
      unbound_tables_.insert(catalog.FindRelation(
          {.schema = source.schema, .name = source.object}));
    }
  }
}

void CompiledPolicy::CheckDatabaseRole(const config::Role& role) {
  // Other roles may inherit the database role of anonymous or authenticated, so
  // these are checked against every data source.
  const bool is_inherited = role.name == config::kAnonymousRole ||
                            role.name == config::kAuthenticatedRole;
  for (const auto& [provider, catalog] : catalogs_) {
    const bool is_used =
        is_inherited || catalogs_.size() == 1 ||
        std::ranges::any_of(
            entities_, [&, &name = provider](const Entity& entity) {
              return entity.provider == name && entity.IsGrantedTo(role.name);
            });
    const std::string error_message =
        GetDatabaseRoleError(role.database_role, catalog);
    if (is_used && !error_message.empty()) {
      unsafe_roles_[role.name] =
          absl::StrCat("runtime.roles.", role.name, ": ", error_message);
    }
  }
}

const Entity* CompiledPolicy::FindEntity(const std::string& role,
                                         absl::string_view name) const {
  const auto it = std::ranges::lower_bound(
      entities_, name, {},
      [](const Entity& entity) -> absl::string_view { return entity.name; });
  return it != entities_.end() && it->name == name && it->IsVisibleTo(role)
             ? &*it
             : nullptr;
}

absl::Span<const Entity* const> CompiledPolicy::GetEntitiesForObject(
    const pg::Relation& relation) const {
  const auto it = entities_by_object_.find(&relation);
  return it == entities_by_object_.end() ? absl::Span<const Entity* const>()
                                         : it->second;
}

absl::Span<const Entity* const> CompiledPolicy::GetEntitiesForObject(
    const pg::Function& routine) const {
  const auto it = entities_by_object_.find(&routine);
  return it == entities_by_object_.end() ? absl::Span<const Entity* const>()
                                         : it->second;
}

std::vector<const Entity*> ListSqlEntities(const RoleContext& context) {
  std::vector<const Entity*> entities;
  for (const Entity& entity : context.policy.entities()) {
    if (entity.catalog == &context.catalog && entity.is_listed &&
        entity.IsVisibleTo(context.role))
      entities.push_back(&entity);
  }
  const auto get_sort_key = [](const Entity* entity) {
    return std::tuple<absl::string_view, absl::string_view, bool>(
        entity->sql_name.schema, entity->sql_name.name,
        entity->relation == nullptr);
  };
  std::ranges::stable_sort(entities, {}, get_sort_key);
  entities.erase(std::ranges::unique(entities, {}, get_sort_key).begin(),
                 entities.end());
  return entities;
}

}  // namespace postern::policy
