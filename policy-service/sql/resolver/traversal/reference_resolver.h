#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_REFERENCE_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_REFERENCE_RESOLVER_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/column_reference.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {

// Resolves column references and stars, and records the rewrites that keep them
// from resolving to hidden columns.
class ReferenceResolver {
 public:
  // The arguments must outlive this object.
  ReferenceResolver(ResolverContext& context,
                    HiddenColumnChecker& hidden_columns)
      : context_(context), hidden_columns_(hidden_columns) {}

  // Returns the column if `reference` resolves to it unambiguously, or else
  // null. Adds the referenced values to the inputs of `consumer`.
  const Column* VisitReference(const ColumnReference& reference, Scope& scope,
                               DataFlowNode& consumer);
  // Returns the columns of the star `reference`.
  RangeTableEntry ExpandStar(const ColumnReference& reference, Scope& scope);

  // If true, the next star is rewritten to a list of columns.
  void set_must_expand_star(bool value) { must_expand_star_ = value; }
  // The last system column that was referenced, or empty.
  absl::string_view system_column() const { return system_column_; }

 private:
  void RecordColumnUse(const ColumnReference& reference,
                       const Scope::Match& match, DataFlowNode& consumer);
  void RecordRowUse(const ColumnReference& reference, const Scope::Match& match,
                    DataFlowNode& consumer);
  void HandleUnresolvedReference(const ColumnReference& reference,
                                 const Scope::Match& match);
  void AddColumnInput(const Column& column, const Scope& defining_scope,
                      size_t location, DataFlowNode& consumer);
  ColumnRefRewrite& AddColumnRefRewrite(const ColumnReference& reference,
                                        std::vector<std::string> expressions);
  bool HasRestrictedTarget() const;
  bool MayResolveToHiddenColumn(absl::string_view name) const;

  ResolverContext& context_;
  HiddenColumnChecker& hidden_columns_;
  bool must_expand_star_ = false;
  absl::string_view system_column_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_REFERENCE_RESOLVER_H_
