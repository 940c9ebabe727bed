#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_KEY_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_KEY_RESOLVER_H_

#include <vector>

#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/grouping.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/expression_resolver.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/reference_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {

// Resolves the keys of ORDER BY, DISTINCT and GROUP BY.
class KeyResolver {
 public:
  // The arguments must outlive this object.
  KeyResolver(ResolverContext& context, HiddenColumnChecker& hidden_columns,
              ReferenceResolver& references, ExpressionResolver& expressions)
      : context_(context),
        hidden_columns_(hidden_columns),
        references_(references),
        expressions_(expressions) {}

  // Resolves ORDER BY and DISTINCT against the output columns in `result`.
  void ReadOrdering(tree::Element select, bool is_outermost,
                    const RangeTableEntry& result, Scope& scope);
  // Appends every key to `expressions`, and each key that is a column to
  // `group_keys`.
  void ReadGroupKeys(tree::Value keys, bool is_in_all_sets,
                     const RangeTableEntry& result, Scope& scope,
                     std::vector<GroupKey>& group_keys,
                     std::vector<RedactionChecker::Key>& expressions);

 private:
  std::vector<RedactionChecker::Key> ReadSortKeys(tree::Value keys,
                                                  const RangeTableEntry& result,
                                                  Scope& scope);

  ResolverContext& context_;
  HiddenColumnChecker& hidden_columns_;
  ReferenceResolver& references_;
  ExpressionResolver& expressions_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_KEY_RESOLVER_H_
