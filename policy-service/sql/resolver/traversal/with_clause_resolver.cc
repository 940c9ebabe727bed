#include "policy-service/sql/resolver/traversal/with_clause_resolver.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;

}  // namespace

// Without RECURSIVE, a WITH query can reference only the preceding WITH
// queries.
void WithClauseResolver::ReadWithClause(Element statement, Scope* outer) {
  const bool is_recursive = IsPresent(statement["withClause"]["recursive"]);
  const size_t first_index = context_.with_queries().size();
  std::vector<WithQuery> queries;
  for (const Element query : GetElements(statement["withClause"]["ctes"]))
    queries.emplace_back(GetStringView(query["CommonTableExpr"]["ctename"]),
                         query["CommonTableExpr"].value());
  if (is_recursive)
    context_.with_queries().insert(context_.with_queries().end(),
                                   queries.begin(), queries.end());
  for (size_t i = 0; i < queries.size() && context_.CheckWorkBudget(); ++i) {
    WithQuery& query =
        is_recursive ? context_.with_queries()[first_index + i] : queries[i];
    const Element definition = query.definition;
    RangeTableEntry result = from_clause_.ApplyAlias(
        statements_.ReadStatement(definition["ctequery"].value(), outer,
                                  &query),
        query.name, definition["aliascolnames"]);
    result.may_have_more_columns |= IsPresent(definition["search_clause"]) ||
                                    IsPresent(definition["cycle_clause"]);
    result.lockable_tables.clear();
    if (query.has_forward_reference || IsPresent(definition["search_clause"]) ||
        IsPresent(definition["cycle_clause"]))
      context_.redaction_checker().StopTracking(GetRowRedaction(result));
    query.result = std::move(result);
    if (!is_recursive) context_.with_queries().push_back(std::move(query));
  }
}

}  // namespace postern::policy
