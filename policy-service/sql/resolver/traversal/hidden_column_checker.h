#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_HIDDEN_COLUMN_CHECKER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_HIDDEN_COLUMN_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/grouping.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/column_reference.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {

enum class ConditionKind : uint8_t { kWhere, kInnerJoin, kOther };

// Rejects a query whose semantics a field policy could change. No rejection
// depends on the name of a hidden column.
class HiddenColumnChecker {
 public:
  // The arguments must outlive this object.
  explicit HiddenColumnChecker(ResolverContext& context) : context_(context) {}

  void RejectOuterReference(absl::string_view name);
  void CheckRowName(const ColumnReference& reference,
                    const RangeTableEntry& row, const Scope& scope);
  void RecordRowArguments(tree::Element call);
  void CheckUnqualifiedName(const ColumnReference& reference,
                            const Scope::Match& match);
  // `left_start` and `right_start` are the values of joined_use_count() before
  // each operand of an operator was visited.
  void CheckOperands(size_t left_start, size_t right_start);
  void RecordEquality(tree::Value condition, const Scope& scope,
                      ConditionKind kind);
  // Checks a positional use of the first `column_count` columns of `entry`.
  void CheckPositions(const RangeTableEntry& entry, size_t column_count);
  void CheckSubqueryResult(tree::Value sublink, const RangeTableEntry& result);
  void CheckKeyPosition(tree::Value key, const RangeTableEntry& result);
  void CheckNaturalJoin(const RangeTableEntry& joined,
                        const RangeTableEntry& side);
  void CheckSetOperation(tree::Element select, const RangeTableEntry& left,
                         const RangeTableEntry& right);
  void CheckGroupAlias(const GroupKey& alias, absl::Span<const GroupKey> keys,
                       const Scope& scope);

  size_t joined_use_count() const { return joined_uses_.size(); }

 private:
  // A use of a column in a query that also joins a table with a field policy.
  struct JoinedUse {
    const DataFlowNode* flow_node;
    absl::string_view name;
    bool is_unqualified;
    size_t subquery_depth;
  };

  ResolverContext& context_;
  // Locations of the references that are arguments of a function that accepts
  // rows.
  absl::flat_hash_set<size_t> row_argument_locations_;
  std::vector<JoinedUse> joined_uses_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_HIDDEN_COLUMN_CHECKER_H_
