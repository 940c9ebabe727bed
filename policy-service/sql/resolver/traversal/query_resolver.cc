#include "policy-service/sql/resolver/traversal/query_resolver.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "policy-service/model/entity.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/grouping.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;

}  // namespace

RangeTableEntry QueryResolver::ReadSelect(Element select, Scope* outer,
                                          WithQuery* enclosing_cte) {
  if (!context_.CheckWorkBudget()) return {};
  const bool is_outermost = context_.EnterQuery();
  const size_t outer_cte_count = context_.with_queries().size();
  with_clause_.ReadWithClause(select, outer);
  Scope scope(outer);
  for (const Element source : GetElements(select["fromClause"]))
    from_clause_.ReadSource(source, scope);
  expressions_.VisitCondition(select["whereClause"], scope,
                              ConditionKind::kWhere);

  std::vector<UngroupedUse> ungrouped_uses;
  if (IsPresent(select["groupClause"])) scope.ungrouped_uses = &ungrouped_uses;
  RangeTableEntry result =
      IsPresent(select["larg"]) ? ReadSetOperation(select, outer, enclosing_cte)
      : IsPresent(select["valuesLists"])
          ? outputs_.ReadValues(select, scope)
          : outputs_.ReadOutputs(select["targetList"], scope);
  expressions_.VisitCondition(select["havingClause"], scope,
                              ConditionKind::kOther);
  keys_.ReadOrdering(select, is_outermost, result, scope);
  for (const char* clause : {"windowClause", "limitOffset", "limitCount"})
    expressions_.VisitClause(select[clause], scope);
  scope.ungrouped_uses = nullptr;
  std::vector<GroupKey> keys;
  std::vector<RedactionChecker::Key> expressions;
  keys_.ReadGroupKeys(select["groupClause"], /*is_in_all_sets=*/true, result,
                      scope, keys, expressions);
  context_.redaction_checker().CheckGroupKeys(expressions);
  for (const GroupKey& key : keys) {
    if (key.is_output_alias) hidden_columns_.CheckGroupAlias(key, keys, scope);
  }
  if (context_.CheckWorkBudget())
    RewriteDependentColumns(keys, ungrouped_uses, context_.resolved());

  for (const RangeTableEntry* source : scope.sources)
    std::ranges::copy(source->lockable_tables,
                      std::back_inserter(result.lockable_tables));
  CheckLockingClauses(select, scope, result);
  context_.with_queries().resize(outer_cte_count);
  return result;
}

RangeTableEntry QueryResolver::ReadSetOperation(Element select, Scope* outer,
                                                WithQuery* enclosing_cte) {
  RangeTableEntry left = ReadSelect(select["larg"].value(), outer);
  // A recursive query has the columns of its non-recursive term.
  if (enclosing_cte != nullptr)
    enclosing_cte->result = from_clause_.ApplyAlias(
        left, enclosing_cte->name, enclosing_cte->definition["aliascolnames"]);
  const RangeTableEntry right = ReadSelect(select["rarg"].value(), outer);
  hidden_columns_.CheckSetOperation(select, left, right);
  left.hidden_columns.Merge(right.hidden_columns, 0);
  const bool is_recursive =
      enclosing_cte != nullptr && enclosing_cte->reference_count > 0;
  std::vector<DataFlowNode*> unnamed_nodes;
  const bool have_matching_columns =
      !left.may_have_more_columns && !right.may_have_more_columns &&
      left.columns.size() == right.columns.size();
  for (size_t i = 0; i < left.columns.size(); ++i) {
    DataFlowNode* left_node = left.columns[i].flow_node;
    DataFlowNode* right_node = have_matching_columns
                                   ? right.columns[i].flow_node
                                   : context_.CreateFlowNode();
    left.columns[i] = {
        left.columns[i].name,
        context_.CreateFlowNode(left_node->type_oid == right_node->type_oid
                                    ? left_node->type_oid
                                    : 0,
                                {left_node, right_node})};
    std::optional<Redaction>& merged = left.columns[i].flow_node->redaction;
    merged = MergeRedactions(left_node->redaction, right_node->redaction);
    if (!merged.has_value()) continue;
    merged->is_from_one_row = false;
    // The recursive term was checked only against the values of the
    // non-recursive term.
    if (is_recursive &&
        (!left_node->redaction.has_value() ||
         left_node->redaction->masked_field != merged->masked_field ||
         left_node->redaction->is_masked_text != merged->is_masked_text))
      context_.redaction_checker().StopTracking(merged);
  }
  for (const Column& column : left.columns) {
    if (!left.unnamed_nodes.empty()) unnamed_nodes.push_back(column.flow_node);
  }
  left.unnamed_nodes = std::move(unnamed_nodes);
  for (const Column& column : right.columns) {
    if (!have_matching_columns)
      context_.resolved().escaped_nodes.push_back(column.flow_node);
  }
  return left;
}

// Locking rows requires the update permission.
void QueryResolver::CheckLockingClauses(Element select, const Scope& scope,
                                        const RangeTableEntry& result) {
  for (const Element clause : GetElements(select["lockingClause"])) {
    std::vector<const RangeTableEntry*> locked_entries;
    for (const Element name :
         GetElements(clause["LockingClause"]["lockedRels"])) {
      context_.AddWork(scope.named_entries.size());
      const auto it = std::ranges::find(
          scope.named_entries, GetStringView(name["RangeVar"]["relname"]),
          &RangeTableEntry::alias);
      locked_entries.push_back(it == scope.named_entries.end() ? &result : *it);
    }
    if (locked_entries.empty()) locked_entries.push_back(&result);
    for (const RangeTableEntry* entry : locked_entries) {
      context_.AddWork(entry->lockable_tables.size());
      if (!context_.CheckWorkBudget()) return;
      for (TableUse* table : entry->lockable_tables)
        context_.RequirePermission(*table, Action::kUpdate);
    }
  }
}

}  // namespace postern::policy
