#include "policy-service/sql/resolver/traversal/resolver.h"

#include <algorithm>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/assignment_resolver.h"
#include "policy-service/sql/resolver/traversal/expression_resolver.h"
#include "policy-service/sql/resolver/traversal/from_clause_resolver.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/key_resolver.h"
#include "policy-service/sql/resolver/traversal/output_resolver.h"
#include "policy-service/sql/resolver/traversal/query_resolver.h"
#include "policy-service/sql/resolver/traversal/reference_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"
#include "policy-service/sql/resolver/traversal/with_clause_resolver.h"
#include "policy-service/sql/resolver/traversal/write_resolver.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::IsPresent;

// Owns the resolvers of one statement, and dispatches on the statement type.
class Resolver final : public StatementResolver {
 public:
  explicit Resolver(ResolverContext& context) : context_(context) {}

  absl::Status Resolve();

  RangeTableEntry ReadStatement(Element node, Scope* outer,
                                WithQuery* enclosing_cte) override;
  RangeTableEntry ReadSelect(Element select, Scope* outer) override {
    return queries_.ReadSelect(select, outer);
  }

 private:
  ResolverContext& context_;
  HiddenColumnChecker hidden_columns_{context_};
  ReferenceResolver references_{context_, hidden_columns_};
  ExpressionResolver expressions_{context_, *this, hidden_columns_,
                                  references_};
  FromClauseResolver from_clause_{context_, *this, hidden_columns_,
                                  expressions_};
  WithClauseResolver with_clause_{context_, *this, from_clause_};
  OutputResolver outputs_{context_, references_, expressions_};
  KeyResolver keys_{context_, hidden_columns_, references_, expressions_};
  QueryResolver queries_{context_,     hidden_columns_, expressions_,
                         from_clause_, with_clause_,    outputs_,
                         keys_};
  AssignmentResolver assignments_{context_, expressions_};
  WriteResolver writes_{context_,     *this,        references_, expressions_,
                        from_clause_, with_clause_, outputs_,    assignments_};
};

absl::Status Resolver::Resolve() {
  ResolvedStatement& resolved = context_.resolved();
  ReadStatement(context_.facts().tree, nullptr, nullptr);
  for (const DataFlowNode* flow_node : resolved.escaped_nodes)
    context_.redaction_checker().StopTracking(flow_node->redaction);
  resolved.work_units += kFlowNodeCost * resolved.flow_nodes.size();
  if (context_.CheckWorkBudget() && !references_.system_column().empty() &&
      std::ranges::any_of(resolved.tables, [&](const TableUse& table) {
        return table.is_restricted ||
               table.entity->IsRestrictedFor(context_.role());
      })) {
    return MakeRefusal(
        "PermissionDenied",
        absl::StrCat("System columns such as ", references_.system_column(),
                     " cannot be used where the role has a field or row rule. "
                     "Use the table's key."));
  }
  return context_.status();
}

RangeTableEntry Resolver::ReadStatement(Element node, Scope* outer,
                                        WithQuery* enclosing_cte) {
  const auto [kind, body] = tree::UnwrapNode(node);
  if (kind == "SelectStmt")
    return queries_.ReadSelect(body, outer, enclosing_cte);
  if (kind == "ExplainStmt")
    return ReadStatement(body["query"].value(), outer, nullptr);
  if (IsPresent(body["relation"]))
    return writes_.ReadWrite(
        kind, body, outer,
        enclosing_cte != nullptr ||
            (context_.facts().is_explain && context_.facts().executes));
  if (kind == "TruncateStmt") {
    writes_.ReadTruncate(body);
  } else {
    Scope scope(outer);
    expressions_.VisitClause(tree::ToValue(body), scope);
  }
  return {};
}

}  // namespace

absl::Status ResolveStatement(const StatementFacts& facts,
                              const RoleContext& context, AccessSet& access_set,
                              ResolvedStatement& resolved) {
  ResolverContext resolver_context(facts, context, access_set, resolved);
  return Resolver(resolver_context).Resolve();
}

}  // namespace postern::policy
