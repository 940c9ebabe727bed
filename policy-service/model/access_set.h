#ifndef POSTERN_POLICY_SERVICE_MODEL_ACCESS_SET_H_
#define POSTERN_POLICY_SERVICE_MODEL_ACCESS_SET_H_

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"
#include "proto/audit/v1/audit.pb.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::policy {

// Returns the tables that share rows with `relation`: its partitions or
// inheritance descendants, and its ancestors.
std::vector<const pg::Relation*> ListAncestorsAndDescendants(
    const pg::Relation& relation, const CatalogIndex& catalog);

// The entities and tables that a call accesses, accumulated during
// authorization.
class AccessSet {
 public:
  explicit AccessSet(const CatalogIndex& catalog) : catalog_(catalog) {}

  // Also records the base tables of a view, and the tables that a referential
  // action may modify.
  // `is_unqualified` is true if SQL names the relation without its schema.
  void AddRelation(const Entity& entity, Action action,
                   bool is_unqualified = false);
  void AddRoutine(const Entity& entity);
  void RaiseQueryClass(QueryClass query_class);
  void RecordUserFunctionCall() {
    runs_user_code_ = calls_user_function_ = true;
  }

  const CatalogIndex& catalog() const { return catalog_; }
  QueryClass query_class() const { return query_class_; }
  bool runs_user_code() const { return runs_user_code_; }
  const std::set<const Entity*>& entities() const { return entities_; }

  // Returns true if the call invokes a user-defined function, other than from a
  // trigger or from a table accessed only through a foreign key.
  bool calls_user_function() const { return calls_user_function_; }

  // Returns the OIDs of the relations written directly or through a view.
  std::set<uint32_t> ListWrittenOids() const;

  // Sets SessionContext.relations.
  void PopulateSession(executor::v1::SessionContext& session) const;

  // Sets `entities` and `tables` of `analysis`. They may include objects hidden
  // from the role.
  void PopulateAnalysis(audit::v1::Analysis& analysis) const;

 private:
  enum class AccessPath : uint8_t { kDirect, kView, kCascade };

  void AddTable(uint32_t oid, Action action, AccessPath access_path);

  const CatalogIndex& catalog_;
  QueryClass query_class_ = QueryClass::kSelect;
  bool runs_user_code_ = false;
  bool calls_user_function_ = false;
  std::set<const Entity*> entities_;
  std::set<std::tuple<AccessPath, uint32_t, Action>> tables_;
  // Maps the OID of each directly accessed relation to `is_unqualified`.
  std::map<uint32_t, bool> direct_relations_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_ACCESS_SET_H_
