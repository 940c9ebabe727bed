#ifndef POSTERN_POLICY_SERVICE_REDACTION_SECRET_INDEX_H_
#define POSTERN_POLICY_SERVICE_REDACTION_SECRET_INDEX_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {

// The columns and routine parameters whose values must not appear in the audit
// log: those with a secret name, and those that a field rule hides or masks for
// any role. Immutable.
class SecretIndex {
 public:
  using NameSet = absl::flat_hash_set<absl::string_view>;

  // `policy` must outlive this object.
  explicit SecretIndex(const CompiledPolicy& policy);

  const CompiledPolicy& policy() const { return policy_; }

  const NameSet& GetSecretColumns(const pg::Relation& relation) const;

  // `index` is the zero-based position among the arguments that a call passes.
  bool IsSecretParameter(const pg::Function& routine, int index) const;

  // Returns false only if `arguments_json`, the arguments of a planned call,
  // contains no secret. Scans the words once, without parsing.
  bool MayHoldSecret(absl::string_view arguments_json) const;

 private:
  void AddFieldRules(const Entity& entity);
  // Also adds the base columns that `column` directly references in a view.
  void AddColumn(const CatalogIndex& catalog, const pg::Relation& relation,
                 absl::string_view column);
  void AddDerivedColumns(const CatalogIndex& catalog);
  void AddRoutines(const CatalogIndex& catalog);
  void AddPrefilterWord(absl::string_view object_name);
  bool HasSecretAttribute(const CatalogIndex& catalog,
                          const pg::Type& type) const;

  const CompiledPolicy& policy_;
  absl::flat_hash_map<const pg::Relation*, NameSet> secret_columns_;
  absl::flat_hash_map<const pg::Function*, absl::flat_hash_set<int>>
      secret_parameters_;
  // The columns of any relation that a field rule hides or masks.
  NameSet protected_names_;
  // One lowercase word from the name of each object that has a secret. Contains
  // the empty string if such a name has no word.
  absl::flat_hash_set<std::string> prefilter_words_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_SECRET_INDEX_H_
