#include "policy-service/sql/resolver/traversal/key_resolver.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/grouping.h"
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

// Returns the column of `result` that the sort or group `key` references by
// ordinal or name, or null.
const Column* FindOutput(tree::Value key, const RangeTableEntry& result) {
  const uint64_t ordinal = tree::GetUint64(key["A_Const"]["ival"]["ival"]);
  if (ordinal > 0 && ordinal <= result.columns.size() &&
      !result.may_have_more_columns)
    return &result.columns[ordinal - 1];
  if (GetElements(key["ColumnRef"]["fields"]).size() != 1) return nullptr;
  const auto it = std::ranges::find(
      result.columns, tree::GetLastString(key["ColumnRef"]["fields"]),
      &Column::name);
  return it == result.columns.end() ? nullptr : &*it;
}

}  // namespace

std::vector<RedactionChecker::Key> KeyResolver::ReadSortKeys(
    Value keys, const RangeTableEntry& result, Scope& scope) {
  std::vector<RedactionChecker::Key> expressions;
  for (const Element item : GetElements(keys)) {
    const Value key = IsPresent(item["SortBy"]) ? item["SortBy"]["node"]
                                                : tree::ToValue(item);
    context_.AddWork(result.columns.size());
    if (!context_.CheckWorkBudget()) break;
    hidden_columns_.CheckKeyPosition(key, result);
    const Column* column = FindOutput(key, result);
    if (DataFlowNode unused; column == nullptr && IsPresent(key["ColumnRef"])) {
      column = references_.VisitReference(ColumnReference(key["ColumnRef"]),
                                          scope, unused);
    } else if (column == nullptr) {
      expressions_.Visit(key, scope, unused);
    }
    if (column != nullptr)
      context_.resolved().sort_key_nodes.push_back(column->flow_node);
    expressions.push_back(
        column == nullptr
            ? context_.redaction_checker().ReadKey(key)
            : RedactionChecker::Key{column->flow_node,
                                    column->flow_node->redaction});
  }
  return expressions;
}

void KeyResolver::ReadOrdering(Element select, bool is_outermost,
                               const RangeTableEntry& result, Scope& scope) {
  std::vector<RedactionChecker::Key> keys =
      ReadSortKeys(select["sortClause"], result, scope);
  const Value distinct = select["distinctClause"];
  // A plain DISTINCT is a list of one empty node.
  const bool has_distinct_on =
      IsPresent(distinct) &&
      !tree::UnwrapNode(distinct.at(0).value()).first.empty();
  if (has_distinct_on) {
    context_.redaction_checker().CheckGroupKeys(
        ReadSortKeys(distinct, result, scope));
  } else if (IsPresent(distinct)) {
    context_.redaction_checker().CheckDistinctRows(result);
  }
  // An outermost sort without LIMIT, OFFSET or DISTINCT ON filters no rows, and
  // its masked key is in the output.
  if (is_outermost && !has_distinct_on && !IsPresent(select["limitCount"]) &&
      !IsPresent(select["limitOffset"])) {
    std::erase_if(keys, [&](const RedactionChecker::Key& key) {
      return key.redaction.has_value() && key.redaction->is_masked_text &&
             std::ranges::count(result.columns, key.flow_node,
                                &Column::flow_node) > 0;
    });
  }
  context_.redaction_checker().CheckSortKeys(keys);
}

// Unlike ORDER BY, GROUP BY resolves a name to an input column first.
void KeyResolver::ReadGroupKeys(
    Value keys, bool is_in_all_sets, const RangeTableEntry& result,
    Scope& scope, std::vector<GroupKey>& group_keys,
    std::vector<RedactionChecker::Key>& expressions) {
  for (const Element item : GetElements(keys)) {
    if (!context_.CheckWorkBudget()) return;
    const Value key = tree::ToValue(item);
    if (GetStringView(key["RowExpr"]["row_format"]) == "COERCE_IMPLICIT_CAST" ||
        IsPresent(key["GroupingSet"])) {
      const bool is_row = IsPresent(key["RowExpr"]);
      ReadGroupKeys(
          is_row ? key["RowExpr"]["args"] : key["GroupingSet"]["content"],
          is_in_all_sets && is_row, result, scope, group_keys, expressions);
      continue;
    }
    const ColumnReference reference(key["ColumnRef"]);
    const Scope::Match input_match =
        reference.part_count > 0
            ? scope.FindColumn(reference.name, context_.work_units())
            : Scope::Match();
    const bool is_input = input_match.scope == &scope;
    context_.AddWork(result.columns.size());
    hidden_columns_.CheckKeyPosition(key, result);
    const Column* column = is_input ? nullptr : FindOutput(key, result);
    const bool is_output_alias = column != nullptr &&
                                 reference.part_count > 0 &&
                                 !input_match.may_be_shadowed;
    if (DataFlowNode unused; column == nullptr && reference.part_count > 0) {
      column = references_.VisitReference(reference, scope, unused);
    } else if (column == nullptr) {
      expressions_.Visit(key, scope, unused);
    }
    expressions.push_back(
        column == nullptr ? context_.redaction_checker().ReadKey(key)
                          : RedactionChecker::Key{
                                is_in_all_sets ? column->flow_node : nullptr,
                                column->flow_node->redaction});
    if (column == nullptr) continue;
    group_keys.push_back(
        {*column,
         tree::GetLocation(tree::ToValue(tree::UnwrapNode(item).second)),
         std::max<size_t>(reference.part_count, 1), is_in_all_sets,
         is_output_alias});
  }
}

}  // namespace postern::policy
