#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_OUTPUT_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_OUTPUT_RESOLVER_H_

#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/expression_resolver.h"
#include "policy-service/sql/resolver/traversal/reference_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {

// Resolves select lists, RETURNING lists and VALUES to result columns.
class OutputResolver {
 public:
  // The arguments must outlive this object.
  OutputResolver(ResolverContext& context, ReferenceResolver& references,
                 ExpressionResolver& expressions)
      : context_(context), references_(references), expressions_(expressions) {}

  RangeTableEntry ReadValues(tree::Element select, Scope& scope);
  RangeTableEntry ReadOutputs(tree::Value targets, Scope& scope);

 private:
  DataFlowNode* ReadOutput(tree::Value expression, Scope& scope);

  ResolverContext& context_;
  ReferenceResolver& references_;
  ExpressionResolver& expressions_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_OUTPUT_RESOLVER_H_
