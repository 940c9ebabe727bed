#include "policy-service/model/catalog_index.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace postern::policy {
namespace {

template <typename Object>
const Object* GetFirstOrNull(const std::vector<const Object*>& objects) {
  return objects.empty() ? nullptr : objects.front();
}

template <typename Object>
const Object* GetValueOrNull(
    const absl::flat_hash_map<uint32_t, const Object*>& objects, uint32_t oid) {
  const auto it = objects.find(oid);
  return it == objects.end() ? nullptr : it->second;
}

}  // namespace

std::string SqlName::ToString() const {
  return absl::StrCat(database, database.empty() ? "" : ".", schema,
                      schema.empty() ? "" : ".", name);
}

CatalogIndex::CatalogIndex(pg::Catalog catalog) : catalog_(std::move(catalog)) {
  IndexObjects(catalog_.relations(), relations_);
  IndexObjects(catalog_.types(), types_);
  IndexObjects(catalog_.functions(), functions_);
  IndexObjects(catalog_.operators(), operators_);
  for (const pg::Relation& target : catalog_.relations()) {
    for (const pg::ForeignKeyReference& key : target.referenced_by()) {
      if (!key.is_inherited())
        foreign_keys_[key.relation_oid()].emplace_back(&key, &target);
    }
    for (const uint32_t oid : target.children())
      parents_[oid].push_back(&target);
  }
}

absl::Span<const CatalogIndex::ForeignKey> CatalogIndex::GetForeignKeys(
    const pg::Relation& relation) const {
  const auto it = foreign_keys_.find(relation.oid());
  return it == foreign_keys_.end() ? absl::Span<const ForeignKey>()
                                   : it->second;
}

template <typename Object>
void CatalogIndex::IndexObjects(
    const google::protobuf::RepeatedPtrField<Object>& list,
    ObjectIndex<Object>& objects) {
  for (const Object& object : list) {
    objects.by_name[object.name()].push_back(&object);
    if constexpr (requires { object.oid(); }) {
      objects.by_oid[object.oid()] = &object;
    }
  }
  for (auto& [name, same_name_objects] : objects.by_name) {
    std::ranges::stable_sort(same_name_objects, {},
                             [this](const Object* object) {
                               return GetSearchPathIndex(object->schema());
                             });
  }
}

template <typename Object>
std::vector<const Object*> CatalogIndex::FindObjects(
    const ObjectIndex<Object>& objects, const SqlName& name) const {
  std::vector<const Object*> matches;
  const auto it = objects.by_name.find(name.name);
  if (it == objects.by_name.end() ||
      !(name.database.empty() || name.database == catalog_.database())) {
    return matches;
  }
  if (name.schema.empty()) {
    const auto is_in_search_path = [this](const Object* object) {
      return GetSearchPathIndex(object->schema()) < catalog_.search_path_size();
    };
    return {it->second.begin(),
            std::ranges::partition_point(it->second, is_in_search_path)};
  }
  for (const Object* object : it->second) {
    if (name.schema == object->schema()) matches.push_back(object);
  }
  return matches;
}

int CatalogIndex::GetSearchPathIndex(const std::string& schema) const {
  const auto& path = catalog_.search_path();
  return static_cast<int>(std::find(path.begin(), path.end(), schema) -
                          path.begin());
}

const pg::Relation* CatalogIndex::FindRelation(const SqlName& name) const {
  return GetFirstOrNull(FindObjects(relations_, name));
}

std::vector<const pg::Relation*> CatalogIndex::FindRelationsByName(
    const std::string& name) const {
  const auto it = relations_.by_name.find(name);
  if (it == relations_.by_name.end()) return {};
  return it->second;
}

const pg::Type* CatalogIndex::FindType(const SqlName& name) const {
  return GetFirstOrNull(FindObjects(types_, name));
}

std::vector<const pg::Function*> CatalogIndex::FindFunctions(
    const SqlName& name) const {
  return FindObjects(functions_, name);
}

std::vector<const pg::Operator*> CatalogIndex::FindOperators(
    const SqlName& name) const {
  return FindObjects(operators_, name);
}

const pg::Relation* CatalogIndex::FindRelationByOid(uint32_t oid) const {
  return GetValueOrNull(relations_.by_oid, oid);
}

const pg::Type* CatalogIndex::FindTypeByOid(uint32_t oid) const {
  return GetValueOrNull(types_.by_oid, oid);
}

const pg::Function* CatalogIndex::FindFunctionByOid(uint32_t oid) const {
  return GetValueOrNull(functions_.by_oid, oid);
}

const pg::Type& CatalogIndex::GetBaseType(uint32_t oid) const {
  const pg::Type* type = FindTypeByOid(oid);
  if (type == nullptr) return pg::Type::default_instance();
  return type->kind() == "d" ? GetBaseType(type->base_oid()) : *type;
}

std::vector<const pg::Relation*> CatalogIndex::GetInheritanceTree(
    const pg::Relation& relation) const {
  std::vector<const pg::Relation*> tree = {&relation};
  for (size_t i = 0; i < tree.size(); ++i) {
    for (const uint32_t oid : tree[i]->children()) {
      if (const pg::Relation* child = FindRelationByOid(oid))
        tree.push_back(child);
    }
  }
  return tree;
}

std::vector<const pg::Relation*> CatalogIndex::ListAncestors(
    const pg::Relation& relation) const {
  std::vector<const pg::Relation*> ancestors = {&relation};
  for (size_t i = 0; i < ancestors.size(); ++i) {
    const auto it = parents_.find(ancestors[i]->oid());
    if (it == parents_.end()) continue;
    for (const pg::Relation* parent : it->second) {
      if (std::ranges::count(ancestors, parent) == 0)
        ancestors.push_back(parent);
    }
  }
  return {ancestors.begin() + 1, ancestors.end()};
}

std::vector<const pg::ForeignKeyReference*> CatalogIndex::ListReferencingKeys(
    const pg::Relation& relation) const {
  std::vector<const pg::ForeignKeyReference*> keys;
  for (const pg::Relation* member : GetInheritanceTree(relation)) {
    for (const pg::ForeignKeyReference& key : member->referenced_by())
      keys.push_back(&key);
  }
  return keys;
}

std::vector<const pg::Type*> CatalogIndex::GetComponentTypes(
    const pg::Type& type) const {
  std::vector<const pg::Type*> component_types = {
      FindTypeByOid(type.element_oid()), FindTypeByOid(type.base_oid())};
  if (const pg::Relation* relation = FindRelationByOid(type.relation_oid())) {
    for (const pg::Column& column : relation->columns()) {
      component_types.push_back(FindTypeByOid(column.type_oid()));
    }
  }
  std::erase(component_types, nullptr);
  return component_types;
}

}  // namespace postern::policy
