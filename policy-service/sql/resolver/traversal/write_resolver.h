#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_WRITE_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_WRITE_RESOLVER_H_

#include <deque>

#include "absl/strings/string_view.h"
#include "policy-service/model/field.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/assignment_resolver.h"
#include "policy-service/sql/resolver/traversal/expression_resolver.h"
#include "policy-service/sql/resolver/traversal/from_clause_resolver.h"
#include "policy-service/sql/resolver/traversal/output_resolver.h"
#include "policy-service/sql/resolver/traversal/reference_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"
#include "policy-service/sql/resolver/traversal/with_clause_resolver.h"

namespace postern::policy {

// Resolves INSERT, UPDATE, DELETE, MERGE and TRUNCATE.
class WriteResolver {
 public:
  // The arguments must outlive this object.
  WriteResolver(ResolverContext& context, StatementResolver& statements,
                ReferenceResolver& references, ExpressionResolver& expressions,
                FromClauseResolver& from_clause,
                WithClauseResolver& with_clause, OutputResolver& outputs,
                AssignmentResolver& assignments)
      : context_(context),
        statements_(statements),
        references_(references),
        expressions_(expressions),
        from_clause_(from_clause),
        with_clause_(with_clause),
        outputs_(outputs),
        assignments_(assignments) {}

  // Returns the RETURNING columns. `kind` is the node type of `node`.
  // `is_nested` is true in a WITH query or an EXPLAIN that executes.
  RangeTableEntry ReadWrite(absl::string_view kind, tree::Element node,
                            Scope* outer, bool is_nested);
  void ReadTruncate(tree::Element truncate);

 private:
  void ReadInsert(WriteUse& write, const RangeTableEntry& source, Scope& scope);
  void ReadConflict(tree::Value conflict, WriteUse& write, const Scope& scope,
                    const Fields& inserted_fields);
  void ReadMerge(WriteUse& write, Scope& scope);
  RangeTableEntry ReadReturning(WriteUse& write, Scope& scope);

  ResolverContext& context_;
  StatementResolver& statements_;
  ReferenceResolver& references_;
  ExpressionResolver& expressions_;
  FromClauseResolver& from_clause_;
  WithClauseResolver& with_clause_;
  OutputResolver& outputs_;
  AssignmentResolver& assignments_;
  std::deque<TableUse> proposed_rows_;  // The "excluded" relations.
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_WRITE_RESOLVER_H_
