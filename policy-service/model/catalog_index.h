#ifndef POSTERN_POLICY_SERVICE_MODEL_CATALOG_INDEX_H_
#define POSTERN_POLICY_SERVICE_MODEL_CATALOG_INDEX_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "proto/executor/v1/catalog.pb.h"

namespace postern::policy {

namespace pg = executor::v1;

// An object name as written in a statement.
struct SqlName {
  std::string database;  // Usually empty.
  std::string schema;    // Empty if resolved through the search path.
  std::string name;

  // Returns the dot-separated name, for error messages.
  std::string ToString() const;
};

// Returns "schema.name", unquoted.
template <typename Object>
std::string GetQualifiedName(const Object& object) {
  return object.schema() + "." + object.name();
}

// Resolves names as PostgreSQL does under the pinned search path. Immutable.
// Lookups return null or an empty list if no object matches.
class CatalogIndex {
 public:
  explicit CatalogIndex(pg::Catalog catalog);

  const pg::Catalog& catalog() const { return catalog_; }

  const pg::Relation* FindRelation(const SqlName& name) const;
  const pg::Type* FindType(const SqlName& name) const;
  // Returns the relations named `name` in all schemas.
  std::vector<const pg::Relation*> FindRelationsByName(
      const std::string& name) const;
  // Returns every overload that `name` can resolve to.
  std::vector<const pg::Function*> FindFunctions(const SqlName& name) const;
  std::vector<const pg::Operator*> FindOperators(const SqlName& name) const;

  const pg::Relation* FindRelationByOid(uint32_t oid) const;
  const pg::Type* FindTypeByOid(uint32_t oid) const;
  const pg::Function* FindFunctionByOid(uint32_t oid) const;

  // Returns the type `oid` with all domains resolved to their base type.
  const pg::Type& GetBaseType(uint32_t oid) const;

  // Returns the direct element, base and attribute types of `type`.
  std::vector<const pg::Type*> GetComponentTypes(const pg::Type& type) const;

  // A foreign key and its referenced relation.
  using ForeignKey =
      std::pair<const pg::ForeignKeyReference*, const pg::Relation*>;
  // Returns the foreign keys that `relation` declares.
  absl::Span<const ForeignKey> GetForeignKeys(
      const pg::Relation& relation) const;

  // Returns `relation` and, recursively, its partitions and inheritance
  // children.
  std::vector<const pg::Relation*> GetInheritanceTree(
      const pg::Relation& relation) const;

  // Returns the direct and indirect inheritance parents of `relation`.
  std::vector<const pg::Relation*> ListAncestors(
      const pg::Relation& relation) const;

  // Returns the foreign keys that reference any table in the inheritance tree
  // of `relation`.
  std::vector<const pg::ForeignKeyReference*> ListReferencingKeys(
      const pg::Relation& relation) const;

 private:
  template <typename Object>
  struct ObjectIndex {
    // Each list is in search path order, with the other schemas last.
    absl::flat_hash_map<absl::string_view, std::vector<const Object*>> by_name;
    absl::flat_hash_map<uint32_t, const Object*> by_oid;
  };

  template <typename Object>
  void IndexObjects(const google::protobuf::RepeatedPtrField<Object>& list,
                    ObjectIndex<Object>& objects);
  template <typename Object>
  std::vector<const Object*> FindObjects(const ObjectIndex<Object>& objects,
                                         const SqlName& name) const;
  // Returns the index of `schema` in the search path, or the path's size if it
  // is absent.
  int GetSearchPathIndex(const std::string& schema) const;

  const pg::Catalog catalog_;
  ObjectIndex<pg::Relation> relations_;
  ObjectIndex<pg::Type> types_;
  ObjectIndex<pg::Function> functions_;
  ObjectIndex<pg::Operator> operators_;
  absl::flat_hash_map<uint32_t, std::vector<ForeignKey>> foreign_keys_;
  // Keyed by the child's OID.
  absl::flat_hash_map<uint32_t, std::vector<const pg::Relation*>> parents_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_CATALOG_INDEX_H_
