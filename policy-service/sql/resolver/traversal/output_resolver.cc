#include "policy-service/sql/resolver/traversal/output_resolver.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/sql/parser/column_names.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/column_reference.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;
using tree::Value;

}  // namespace

RangeTableEntry OutputResolver::ReadValues(Element select, Scope& scope) {
  static const auto& kColumnNames = *new std::vector<std::string>([] {
    constexpr int kMaxColumns = 1664;
    std::vector<std::string> names;
    for (int i = 1; i <= kMaxColumns; ++i)
      names.push_back(absl::StrCat("column", i));
    return names;
  }());
  RangeTableEntry result;
  for (const Element row : GetElements(select["valuesLists"])) {
    size_t column_index = 0;
    for (const Element cell : GetElements(row["List"]["items"])) {
      const Value value = tree::ToValue(cell);
      const uint32_t type_oid =
          ReadConstant(value, context_.facts(), context_.catalog())
              .value_or(Constant())
              .type_oid;
      if (column_index == result.columns.size())
        result.columns.push_back(
            {kColumnNames[column_index % kColumnNames.size()],
             context_.CreateFlowNode(type_oid)});
      DataFlowNode& column = *result.columns[column_index++].flow_node;
      if (column.type_oid != type_oid) column.type_oid = 0;
      if (!tree::IsStar(value)) {
        expressions_.Visit(value, scope, column);
      } else {
        result.may_have_more_columns = true;
        for (const Column& star_column :
             references_.ExpandStar(ColumnReference(value["ColumnRef"]), scope)
                 .columns)
          column.inputs.push_back(star_column.flow_node);
      }
      column.redaction = MergeRedactions(
          column.redaction, context_.redaction_checker().Evaluate(value));
    }
  }
  for (const Column& column : result.columns) {
    if (column.flow_node->type_oid == kUnknownOid)
      column.flow_node->type_oid = kTextOid;
    if (result.may_have_more_columns)
      context_.resolved().escaped_nodes.push_back(column.flow_node);
  }
  return result;
}

RangeTableEntry OutputResolver::ReadOutputs(Value targets, Scope& scope) {
  RangeTableEntry result;
  for (const Element target : GetElements(targets)) {
    if (!context_.CheckWorkBudget()) break;
    const Value expression = target["ResTarget"]["val"];
    if (tree::IsStar(expression)) {
      const RangeTableEntry expanded_star = references_.ExpandStar(
          ColumnReference(expression["ColumnRef"]), scope);
      result.hidden_columns.Merge(expanded_star.hidden_columns,
                                  result.columns.size());
      result.columns.insert(result.columns.end(), expanded_star.columns.begin(),
                            expanded_star.columns.end());
      result.may_have_more_columns |= expanded_star.may_have_more_columns;
      result.has_unnamed_columns |= expanded_star.has_unnamed_columns;
      continue;
    }
    references_.set_must_expand_star(false);
    const absl::string_view alias = GetStringView(target["ResTarget"]["name"]);
    const bool is_reference = IsPresent(expression["ColumnRef"]);
    DataFlowNode* flow_node = context_.CreateFlowNode();
    const Column* column =
        is_reference
            ? references_.VisitReference(
                  ColumnReference(expression["ColumnRef"]), scope, *flow_node)
            : nullptr;
    if (!is_reference) flow_node = ReadOutput(expression, scope);
    flow_node->redaction = context_.redaction_checker().Evaluate(expression);
    result.columns.push_back(column == nullptr ? Column{.flow_node = flow_node}
                                               : *column);
    result.columns.back().name =
        alias.empty() ? GetDefaultColumnName(expression) : alias;
    // The output's name may be unknown, and for "(row).*" so is its column
    // count.
    const std::vector<Element> subscripts =
        GetElements(expression["A_Indirection"]["indirection"]);
    const bool is_field_star =
        !subscripts.empty() && IsPresent(subscripts.back()["A_Star"]);
    if (is_field_star) result.columns.back().name = "";
    if (is_field_star && flow_node->redaction.has_value())
      result.hidden_columns.Merge({true, {flow_node->redaction->table}, 0},
                                  result.columns.size() - 1);
    if (result.columns.back().name.empty()) {
      result.unnamed_nodes.push_back(flow_node);
      flow_node->type_oid = 0;
    }
    result.may_have_more_columns |= is_field_star;
  }
  return result;
}

DataFlowNode* OutputResolver::ReadOutput(Value expression, Scope& scope) {
  const uint32_t type_oid =
      ReadConstant(expression, context_.facts(), context_.catalog())
          .value_or(Constant())
          .type_oid;
  DataFlowNode* flow_node =
      context_.CreateFlowNode(type_oid == kUnknownOid ? 0 : type_oid);
  expressions_.Visit(expression, scope, *flow_node);
  return flow_node;
}

}  // namespace postern::policy
