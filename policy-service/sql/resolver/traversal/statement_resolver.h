#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_STATEMENT_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_STATEMENT_RESOLVER_H_

#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {

// The interface through which a clause's resolver recurses into a nested
// statement. `outer` is the enclosing scope, or null. Each method returns the
// statement's result columns.
class StatementResolver {
 public:
  virtual ~StatementResolver() = default;

  // `node` is a statement of any type. `enclosing_cte` is the WITH query that
  // it defines, or null.
  virtual RangeTableEntry ReadStatement(tree::Element node, Scope* outer,
                                        WithQuery* enclosing_cte) = 0;
  // `select` holds the fields of a SelectStmt.
  virtual RangeTableEntry ReadSelect(tree::Element select, Scope* outer) = 0;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_STATEMENT_RESOLVER_H_
