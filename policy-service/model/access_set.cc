#include "policy-service/model/access_set.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>
#include <vector>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"

namespace postern::policy {

namespace {

// Returns true if parsing a literal as `type` may run a domain's CHECK
// constraint. A literal compared directly with a domain is parsed as its base
// type.
bool ContainsDomain(const pg::Type* type, const CatalogIndex& catalog) {
  return type != nullptr && type->origin() != pg::ORIGIN_BUILT_IN &&
         std::ranges::any_of(catalog.GetComponentTypes(*type),
                             [&](const pg::Type* component_type) {
                               return component_type->kind() == "d" ||
                                      ContainsDomain(component_type, catalog);
                             });
}

}  // namespace

std::vector<const pg::Relation*> ListAncestorsAndDescendants(
    const pg::Relation& relation, const CatalogIndex& catalog) {
  std::vector<const pg::Relation*> related_tables =
      catalog.GetInheritanceTree(relation);
  related_tables.erase(related_tables.begin());
  std::ranges::copy(catalog.ListAncestors(relation),
                    std::back_inserter(related_tables));
  return related_tables;
}

void AccessSet::AddRelation(const Entity& entity, Action action,
                            bool is_unqualified) {
  entities_.insert(&entity);
  direct_relations_[entity.relation->oid()] |= is_unqualified;

  AddTable(entity.relation->oid(), action, AccessPath::kDirect);
}

void AccessSet::AddRoutine(const Entity& entity) {
  entities_.insert(&entity);
  RecordUserFunctionCall();
}

void AccessSet::RaiseQueryClass(QueryClass query_class) {
  query_class_ = GetMorePrivilegedClass(query_class_, query_class);
}

void AccessSet::AddTable(uint32_t oid, Action action, AccessPath access_path) {
  const pg::Relation* relation = catalog_.FindRelationByOid(oid);
  if (relation == nullptr || !tables_.emplace(access_path, oid, action).second)
    return;
  runs_user_code_ |= action == Action::kRead ? ReadingRunsUserCode(*relation)
                                             : WritingRunsUserCode(*relation);
  runs_user_code_ |=
      relation->has_custom_expression() &&
      std::ranges::any_of(relation->columns(), [&](const pg::Column& column) {
        return ContainsDomain(catalog_.FindTypeByOid(column.type_oid()),
                              catalog_);
      });
  if (access_path != AccessPath::kCascade && relation->calls_user_function() &&
      (action != Action::kRead || ReadingRunsUserCode(*relation))) {
    RecordUserFunctionCall();
  }
  if (relation->kind() == "v") {
    for (const uint32_t source : relation->view_sources()) {
      AddTable(source, action, AccessPath::kView);
    }
  }
  if (action != Action::kUpdate && action != Action::kDelete) return;
  for (const pg::ForeignKeyReference* key :
       catalog_.ListReferencingKeys(*relation)) {
    const std::string& referential_action =
        action == Action::kDelete ? key->on_delete() : key->on_update();
    if (referential_action == "a" || referential_action == "r")
      continue;  // NO ACTION, RESTRICT.
    AddTable(key->relation_oid(),
             referential_action == "c" ? action : Action::kUpdate,
             AccessPath::kCascade);
  }
}

std::set<uint32_t> AccessSet::ListWrittenOids() const {
  std::set<uint32_t> oids;
  for (const auto& [access_path, oid, action] : tables_) {
    if (action != Action::kRead && access_path != AccessPath::kCascade)
      oids.insert(oid);
  }
  return oids;
}

void AccessSet::PopulateSession(executor::v1::SessionContext& session) const {
  for (const auto& [oid, is_unqualified] : direct_relations_) {
    executor::v1::RelationReference& relation = *session.add_relations();
    relation.set_oid(oid);
    relation.set_is_unqualified(is_unqualified);
  }
}

void AccessSet::PopulateAnalysis(audit::v1::Analysis& analysis) const {
  static constexpr const char* kAccessPathNames[] = {"direct", "view",
                                                     "cascade"};
  for (const Entity* entity : entities_) analysis.add_entities(entity->name);
  const auto add_table_use = [&](const pg::Relation& relation, Action action,
                                 const char* access_path) {
    audit::v1::TableAccess& table = *analysis.add_tables();
    table.set_name(GetQualifiedName(relation));
    table.set_operation(std::string(config::GetActionName(action)));
    table.set_access_path(access_path);
  };
  for (const auto& [access_path, oid, action] : tables_) {
    const pg::Relation& relation = *catalog_.FindRelationByOid(oid);
    add_table_use(relation, action,
                  kAccessPathNames[static_cast<size_t>(access_path)]);
    if (action == Action::kRead) continue;
    for (const pg::Relation* related_table :
         ListAncestorsAndDescendants(relation, catalog_))
      add_table_use(*related_table, action, "inheritance");
  }
}

}  // namespace postern::policy
