#include "policy-service/rules/generated_entities.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/sensitive_columns.h"

namespace postern::policy {
namespace {

config::Grants GetLoginGrants(const pg::Relation& relation) {
  config::Grants grants;
  if (relation.may_select()) grants[Action::kRead];
  if (relation.may_insert()) grants[Action::kCreate];
  if (relation.may_update()) grants[Action::kUpdate];
  if (relation.may_delete()) grants[Action::kDelete];
  return grants;
}

}  // namespace

std::vector<config::Entity> GenerateDatabaseEntities(
    const CatalogIndex& catalog) {
  std::vector<config::Entity> entities;
  absl::flat_hash_set<std::string> names;
  const auto add_entity = [&](const auto& object, bool is_on_search_path,
                              config::Grants grants) {
    std::string name =
        is_on_search_path ? object.name() : GetQualifiedName(object);
    while (!names.insert(name).second) name += "_";
    entities.push_back(
        {.name = name,
         .provider = config::kDefaultProvider,
         .schema = object.schema(),
         .object = object.name(),
         .is_routine = grants.contains(Action::kExecute),
         .permissions = {{config::kAnonymousRole, std::move(grants)}}});
  };
  for (const pg::Relation& relation : catalog.catalog().relations()) {
    config::Grants grants = GetLoginGrants(relation);
    if (!IsUserTableOrView(relation) || grants.empty() ||
        ContainsStatementText(relation, catalog))
      continue;
    add_entity(relation,
               catalog.FindRelation({.name = relation.name()}) == &relation,
               std::move(grants));
  }
  absl::flat_hash_set<std::string> added_routines;
  for (const pg::Function& routine : catalog.catalog().functions()) {
    if (routine.origin() != pg::ORIGIN_USER || !routine.may_execute()) continue;
    const pg::Type& return_type = catalog.GetBaseType(routine.return_oid());
    if ((return_type.kind() == "p" &&
         absl::EndsWith(return_type.name(), "trigger")) ||
        !added_routines.insert(GetQualifiedName(routine)).second) {
      continue;
    }
    const auto overloads = catalog.FindFunctions({.name = routine.name()});
    add_entity(
        routine,
        !overloads.empty() && overloads.front()->schema() == routine.schema(),
        {{Action::kExecute, {}}});
  }
  return entities;
}

}  // namespace postern::policy
