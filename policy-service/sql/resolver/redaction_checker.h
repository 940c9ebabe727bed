#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_REDACTION_CHECKER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_REDACTION_CHECKER_H_

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Returns the redaction of a value that may be either `first` or `second`.
std::optional<Redaction> MergeRedactions(
    const std::optional<Redaction>& first,
    const std::optional<Redaction>& second);

// Returns the merged redaction of all columns of `entry`.
std::optional<Redaction> GetRowRedaction(const RangeTableEntry& entry);

// Each returns a status that carries a Failure: the first for a read whose
// result `redaction` would change, the second for any use of a redacted value
// in a write.
absl::Status MakeRedactedReadError(const Redaction& redaction);
absl::Status MakeRedactedWriteError(const Redaction& redaction);

// Tracks redacted values through expressions. A redacted value may be returned
// to the caller; any operation that is not known to preserve the statement's
// semantics is rejected. The resolver must register the references in an
// expression before it evaluates that expression with this class.
class RedactionChecker {
 public:
  // An expression by which rows are grouped, deduplicated or sorted.
  struct Key {
    const DataFlowNode* flow_node = nullptr;  // Set for a plain column.
    std::optional<Redaction> redaction;
  };

  // Stores the first error in `status`. The arguments must outlive this object.
  RedactionChecker(const std::string& role, ResolvedStatement& resolved,
                   absl::Status& status)
      : role_(role), resolved_(resolved), status_(status) {}

  // Registers the column reference or subquery at `location`.
  void AddReference(size_t location, const std::optional<Redaction>& redaction);
  // Registers two columns that are equal in each row of their query.
  void AddEquality(const DataFlowNode* first, const DataFlowNode* second) {
    equalities_.emplace_back(first, second);
  }

  // Checks the operations in `node`, and returns the redaction of its value.
  std::optional<Redaction> Evaluate(tree::Value node);
  // Each stores an error in `status_` if `redaction` has a value.
  void RejectIfRedacted(const std::optional<Redaction>& redaction);
  void RejectInWrite(const std::optional<Redaction>& redaction);
  // Handles a value that cannot be tracked further. Fails if the value is
  // masked.
  void StopTracking(const std::optional<Redaction>& redaction);

  Key ReadKey(tree::Value expression);
  // A redacted key distinguishes the same rows as the stored value only if
  // `keys` also contains the key of its table. In a sort, the table's key must
  // come first.
  void CheckGroupKeys(absl::Span<const Key> keys);
  void CheckSortKeys(absl::Span<const Key> keys);
  // Checks DISTINCT over all columns of `result`.
  void CheckDistinctRows(const RangeTableEntry& result);

 private:
  std::optional<Redaction> EvaluateNode(absl::string_view kind,
                                        tree::Element node);
  std::optional<Redaction> EvaluateOperator(tree::Element node);
  std::optional<Redaction> EvaluateCall(tree::Element call);
  std::optional<Redaction> EvaluateCase(tree::Element node);
  std::optional<Redaction> SelectField(const std::optional<Redaction>& value,
                                       absl::string_view name);
  void CheckWindow(tree::Value window);
  std::vector<Key> ReadKeys(tree::Value list);
  void CheckKey(const Key& key, absl::Span<const Key> other_keys);
  // Records an operation whose result does not depend on the redacted data.
  std::nullopt_t RecordConsumed(const Redaction& redaction);

  const std::string& role_;
  ResolvedStatement& resolved_;
  absl::Status& status_;
  absl::flat_hash_map<size_t, Redaction> references_;
  std::vector<std::pair<const DataFlowNode*, const DataFlowNode*>> equalities_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_REDACTION_CHECKER_H_
