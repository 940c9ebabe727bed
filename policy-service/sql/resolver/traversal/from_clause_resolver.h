#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_FROM_CLAUSE_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_FROM_CLAUSE_RESOLVER_H_

#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/expression_resolver.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"

namespace postern::policy {

// Resolves tables, joins, subqueries and functions in FROM to range table
// entries.
class FromClauseResolver {
 public:
  // The arguments must outlive this object.
  FromClauseResolver(ResolverContext& context, StatementResolver& statements,
                     HiddenColumnChecker& hidden_columns,
                     ExpressionResolver& expressions)
      : context_(context),
        statements_(statements),
        hidden_columns_(hidden_columns),
        expressions_(expressions) {}

  // Adds the entries of the FROM item `node` to `scope`.
  void ReadSource(tree::Element node, Scope& scope);
  // Resolves the RangeVar `range` in the catalog. Requires the read permission
  // unless `is_target`.
  RangeTableEntry ReadTable(tree::Element range, bool is_target);
  // Converts the query result `entry` to a FROM entry with `alias` and
  // `column_names`.
  RangeTableEntry ApplyAlias(RangeTableEntry entry, absl::string_view alias,
                             tree::Value column_names);

 private:
  void ReadJoin(tree::Element join, Scope& scope);
  Column MergeColumns(const Column& left, const Column& right,
                      absl::string_view join_type);
  RangeTableEntry ReadRange(tree::Element range);

  ResolverContext& context_;
  StatementResolver& statements_;
  HiddenColumnChecker& hidden_columns_;
  ExpressionResolver& expressions_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_FROM_CLAUSE_RESOLVER_H_
