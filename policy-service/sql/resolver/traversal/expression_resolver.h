#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_EXPRESSION_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_EXPRESSION_RESOLVER_H_

#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/reference_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"

namespace postern::policy {

// Resolves expressions and conditions.
class ExpressionResolver {
 public:
  // The arguments must outlive this object.
  ExpressionResolver(ResolverContext& context, StatementResolver& statements,
                     HiddenColumnChecker& hidden_columns,
                     ReferenceResolver& references)
      : context_(context),
        statements_(statements),
        hidden_columns_(hidden_columns),
        references_(references) {}

  // Adds the values that `node` reads to the inputs of `consumer`.
  void Visit(tree::Value node, Scope& scope, DataFlowNode& consumer);
  // Visits a clause whose value is consumed and therefore must not be redacted.
  void VisitClause(tree::Value node, Scope& scope);
  // Like VisitClause(), and records each conjunct of `node`.
  void VisitCondition(tree::Value node, Scope& scope, ConditionKind kind);

 private:
  void VisitNode(absl::string_view key, tree::Element node, Scope& scope,
                 DataFlowNode& consumer);
  void VisitCall(tree::Element call, Scope& scope, DataFlowNode& consumer);
  // Visits "(value).name" or "value[index]".
  void VisitIndirection(tree::Element node, Scope& scope,
                        DataFlowNode& consumer);
  void VisitOperator(tree::Element expression, Scope& scope,
                     DataFlowNode& consumer);
  void VisitSubquery(tree::Element select, tree::Value sublink, Scope& scope,
                     DataFlowNode& consumer);

  ResolverContext& context_;
  StatementResolver& statements_;
  HiddenColumnChecker& hidden_columns_;
  ReferenceResolver& references_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_EXPRESSION_RESOLVER_H_
