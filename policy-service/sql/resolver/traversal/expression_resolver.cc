#include "policy-service/sql/resolver/traversal/expression_resolver.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/column_reference.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;
using tree::Value;

}  // namespace

void ExpressionResolver::Visit(Value node, Scope& scope,
                               DataFlowNode& consumer) {
  if (!IsPresent(node) || !context_.CheckWorkBudget()) return;
  if (tree::Object object; node.get(object) == simdjson::SUCCESS) {
    for (const auto [key, value] : object)
      VisitNode({key.data(), key.size()}, value, scope, consumer);
  }
  for (const Element item : GetElements(node))
    Visit(tree::ToValue(item), scope, consumer);
}

void ExpressionResolver::VisitNode(absl::string_view key, Element node,
                                   Scope& scope, DataFlowNode& consumer) {
  if (key == "ColumnRef") {
    references_.VisitReference(ColumnReference(tree::ToValue(node)), scope,
                               consumer);
  } else if (key == "FuncCall") {
    VisitCall(node, scope, consumer);
  } else if (key == "A_Expr" && context_.has_redactions()) {
    VisitOperator(node, scope, consumer);
  } else if (key == "A_Indirection") {
    VisitIndirection(node, scope, consumer);
  } else if (key == "SubLink") {
    Visit(node["testexpr"], scope, consumer);
    VisitSubquery(node["subselect"]["SelectStmt"].value(), tree::ToValue(node),
                  scope, consumer);
  } else if (key == "SelectStmt") {
    VisitSubquery(node, tree::ToValue(node), scope, consumer);
  } else if (key == "RowExpr") {
    for (const Element argument : GetElements(node["args"])) {
      if (!tree::IsStar(tree::ToValue(argument))) {
        Visit(tree::ToValue(argument), scope, consumer);
        continue;
      }
      for (const Column& column :
           references_.ExpandStar(ColumnReference(argument["ColumnRef"]), scope)
               .columns)
        consumer.inputs.push_back(column.flow_node);
    }
  } else if (key == "relname") {
    context_.RecordError(MakeRefusal(
        "PermissionDenied",
        "A table is named where it cannot be checked. Name it in FROM."));
  } else if (key != "A_Const" &&
             (key != "MultiAssignRef" || tree::GetUint64(node["colno"]) == 1)) {
    // "SET (a, b) = source" repeats the source for each column.
    Visit(tree::ToValue(node), scope, consumer);
  }
}

void ExpressionResolver::VisitIndirection(Element node, Scope& scope,
                                          DataFlowNode& consumer) {
  Visit(tree::ToValue(node), scope, consumer);
  const RangeTableEntry* row = nullptr;
  if (IsPresent(node["arg"]["ColumnRef"])) {
    const ColumnReference reference(node["arg"]["ColumnRef"]);
    const Scope::Match match =
        scope.FindColumn(reference.name, context_.work_units());
    if (reference.part_count == 1 && match.column == nullptr &&
        !match.may_be_shadowed)
      row = scope.FindEntry("", reference.name, context_.work_units()).entry;
  }
  for (const Element subscript : GetElements(node["indirection"])) {
    const absl::string_view name = GetStringView(subscript["String"]["sval"]);
    if (row != nullptr) context_.AddWork(row->columns.size());
    if (!name.empty() &&
        (row == nullptr ||
         std::ranges::count(row->columns, name, &Column::name) == 0))
      context_.resolved().field_notations.push_back(
          {std::string(name), /*may_be_scalar=*/true});
    row = nullptr;
  }
}

// A condition on an aggregate or window function is never evaluated on
// individual input rows.
void ExpressionResolver::VisitCall(Element call, Scope& scope,
                                   DataFlowNode& consumer) {
  hidden_columns_.RecordRowArguments(call);
  DataFlowNode unused;
  if (IsPresent(call["over"])) return Visit(tree::ToValue(call), scope, unused);
  const std::vector<const pg::Function*> overloads =
      context_.catalog().FindFunctions(tree::ToName(call["funcname"]));
  if (std::ranges::any_of(overloads, [](const pg::Function* function) {
        return function->kind() != "a";
      }))
    return Visit(tree::ToValue(call), scope, consumer);
  std::vector<UngroupedUse>* const ungrouped_uses =
      std::exchange(scope.ungrouped_uses, nullptr);
  Visit(tree::ToValue(call), scope, unused);
  scope.ungrouped_uses = ungrouped_uses;
}

void ExpressionResolver::VisitSubquery(Element select, Value sublink,
                                       Scope& scope, DataFlowNode& consumer) {
  context_.subqueries().push_back({scope.depth});
  const RangeTableEntry result = statements_.ReadSelect(select, &scope);
  const std::vector<DataFlowNode*> correlated_nodes =
      std::move(context_.subqueries().back().correlated_nodes);
  context_.subqueries().pop_back();
  consumer.correlated_nodes.insert(consumer.correlated_nodes.end(),
                                   correlated_nodes.begin(),
                                   correlated_nodes.end());
  hidden_columns_.CheckSubqueryResult(sublink, result);
  if (GetStringView(sublink["subLinkType"]) != "ANY_SUBLINK") return;
  // The planner can convert ANY_SUBLINK to a join with a condition on the
  // subquery's columns.
  for (const Column& column : result.columns)
    consumer.inputs.push_back(column.flow_node);
  if (correlated_nodes.empty() && !result.may_have_more_columns &&
      result.columns.size() == 1)
    context_.resolved().subqueries[tree::GetLocation(sublink)] =
        result.columns[0].flow_node;
}

void ExpressionResolver::VisitClause(Value node, Scope& scope) {
  DataFlowNode unused;
  Visit(node, scope, unused);
  context_.redaction_checker().RejectIfRedacted(
      context_.redaction_checker().Evaluate(node));
}

void ExpressionResolver::VisitCondition(Value node, Scope& scope,
                                        ConditionKind kind) {
  if (!IsPresent(node)) return;
  if (GetStringView(node["BoolExpr"]["boolop"]) == "AND_EXPR") {
    for (const Element argument : GetElements(node["BoolExpr"]["args"]))
      VisitCondition(tree::ToValue(argument), scope, kind);
    return;
  }
  DataFlowNode* flow_node = context_.CreateFlowNode();
  Visit(node, scope, *flow_node);
  context_.redaction_checker().RejectIfRedacted(
      context_.redaction_checker().Evaluate(node));
  hidden_columns_.RecordEquality(node, scope, kind);
  context_.resolved().conjuncts.push_back({node.value(), flow_node,
                                           kind == ConditionKind::kWhere
                                               ? std::optional(scope.depth)
                                               : std::nullopt});
}

void ExpressionResolver::VisitOperator(Element expression, Scope& scope,
                                       DataFlowNode& consumer) {
  const size_t left_start = hidden_columns_.joined_use_count();
  Visit(expression["lexpr"], scope, consumer);
  const size_t right_start = hidden_columns_.joined_use_count();
  Visit(expression["rexpr"], scope, consumer);
  hidden_columns_.CheckOperands(left_start, right_start);
}

}  // namespace postern::policy
