#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_QUERY_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_QUERY_RESOLVER_H_

#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/expression_resolver.h"
#include "policy-service/sql/resolver/traversal/from_clause_resolver.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/key_resolver.h"
#include "policy-service/sql/resolver/traversal/output_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/with_clause_resolver.h"

namespace postern::policy {

// Resolves a SELECT, VALUES or set operation, clause by clause.
class QueryResolver {
 public:
  // The arguments must outlive this object.
  QueryResolver(ResolverContext& context, HiddenColumnChecker& hidden_columns,
                ExpressionResolver& expressions,
                FromClauseResolver& from_clause,
                WithClauseResolver& with_clause, OutputResolver& outputs,
                KeyResolver& keys)
      : context_(context),
        hidden_columns_(hidden_columns),
        expressions_(expressions),
        from_clause_(from_clause),
        with_clause_(with_clause),
        outputs_(outputs),
        keys_(keys) {}

  // Returns the result columns. `enclosing_cte` is the WITH query that `select`
  // defines, if any.
  RangeTableEntry ReadSelect(tree::Element select, Scope* outer,
                             WithQuery* enclosing_cte = nullptr);

 private:
  RangeTableEntry ReadSetOperation(tree::Element select, Scope* outer,
                                   WithQuery* enclosing_cte);
  void CheckLockingClauses(tree::Element select, const Scope& scope,
                           const RangeTableEntry& result);

  ResolverContext& context_;
  HiddenColumnChecker& hidden_columns_;
  ExpressionResolver& expressions_;
  FromClauseResolver& from_clause_;
  WithClauseResolver& with_clause_;
  OutputResolver& outputs_;
  KeyResolver& keys_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_QUERY_RESOLVER_H_
