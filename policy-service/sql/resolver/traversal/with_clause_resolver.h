#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_WITH_CLAUSE_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_WITH_CLAUSE_RESOLVER_H_

#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/from_clause_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"

namespace postern::policy {

// Resolves WITH queries.
class WithClauseResolver {
 public:
  // The arguments must outlive this object.
  WithClauseResolver(ResolverContext& context, StatementResolver& statements,
                     FromClauseResolver& from_clause)
      : context_(context), statements_(statements), from_clause_(from_clause) {}

  // Appends the WITH queries of `statement` to the context's with_queries().
  // The caller removes them after it has resolved `statement`.
  void ReadWithClause(tree::Element statement, Scope* outer);

 private:
  ResolverContext& context_;
  StatementResolver& statements_;
  FromClauseResolver& from_clause_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_WITH_CLAUSE_RESOLVER_H_
