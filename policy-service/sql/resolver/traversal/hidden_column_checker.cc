#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/field.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/grouping.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/column_reference.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetStringView;
using tree::IsPresent;
using tree::Value;

const Field* GetMaskedField(const Column& column) {
  const std::optional<Redaction>& redaction = column.flow_node->redaction;
  return redaction.has_value() ? redaction->masked_field : nullptr;
}

bool HasHiddenKey(const TableUse* table) {
  return std::ranges::any_of(
      table->entity->relation->primary_key(), [&](const auto& name) {
        return std::ranges::none_of(table->columns, [&](const Column& column) {
          return column.field != nullptr &&
                 column.field->column->name() == name;
        });
      });
}

}  // namespace

void HiddenColumnChecker::RejectOuterReference(absl::string_view name) {
  context_.RecordError(MakeRefusal(
      "BadRequest",
      absl::StrCat("In a subquery over a table with a field rule, a reference "
                   "to the outer query must be qualified. ",
                   Quote(name),
                   " is no column of the subquery's tables that the role ",
                   Quote(context_.role()),
                   " may read. If you mean the outer query's, put its table's "
                   "name before it.")));
}

// PostgreSQL prefers a column, at any level, to a table of the same name.
void HiddenColumnChecker::CheckRowName(const ColumnReference& reference,
                                       const RangeTableEntry& row,
                                       const Scope& scope) {
  if (row_argument_locations_.contains(reference.location)) return;
  // A scalar function in FROM has one column with the function's name.
  const bool is_column = row.may_have_more_columns;
  for (const Scope* current_scope = &scope; current_scope != nullptr;
       current_scope = current_scope->outer) {
    context_.AddWork(current_scope->named_entries.size());
    if (is_column && std::ranges::count(current_scope->named_entries, &row) > 0)
      return;
    if (std::ranges::none_of(
            current_scope->named_entries, [&](const RangeTableEntry* entry) {
              return entry != &row && entry->hidden_columns.has_field_rule;
            }))
      continue;
    if (is_column) return RejectOuterReference(reference.name);
    return context_.RecordError(MakeRefusal(
        "BadRequest",
        absl::StrCat(
            "With a table under a field rule in scope, the unqualified name ",
            Quote(reference.name),
            " cannot reference a whole row. Name a column, or write "
            "to_jsonb(",
            reference.name, ").")));
  }
}

void HiddenColumnChecker::RecordRowArguments(Element call) {
  const absl::string_view name = tree::GetLastString(call["funcname"]);
  if (!absl::StrContains(name, "json") && name != "array_agg" &&
      name != "count")
    return;
  for (const Element argument : tree::GetElements(call["args"])) {
    if (IsPresent(argument["ColumnRef"]))
      row_argument_locations_.insert(tree::GetLocation(argument["ColumnRef"]));
  }
}

// If a joined table has a hidden column with the same name, PostgreSQL would
// report the unqualified name as ambiguous, and the caller may have intended
// the hidden column.
void HiddenColumnChecker::CheckUnqualifiedName(const ColumnReference& reference,
                                               const Scope::Match& match) {
  const Column& column = *match.column;
  context_.AddWork(match.scope->named_entries.size());
  if (column.qualifier.empty() ||
      std::ranges::none_of(match.scope->named_entries,
                           [&](const RangeTableEntry* entry) {
                             return entry->hidden_columns.has_field_rule &&
                                    entry->alias != column.qualifier &&
                                    entry->alias != "excluded";
                           }))
    return;
  const bool is_unqualified = reference.part_count == 1;
  joined_uses_.push_back({column.flow_node, column.name, is_unqualified,
                          context_.subqueries().size()});
  if (!is_unqualified || context_.facts().query_class == QueryClass::kSelect)
    return;
  context_.RecordError(MakeRefusal(
      "BadRequest",
      absl::StrCat("In a write that joins a table with a field rule, the "
                   "columns of the other tables must be qualified. Put "
                   "the table's name before ",
                   Quote(reference.name), ".")));
}

void HiddenColumnChecker::RecordEquality(Value condition, const Scope& scope,
                                         ConditionKind kind) {
  const Value comparison = condition["A_Expr"];
  if (!context_.has_redactions() ||
      GetStringView(comparison["kind"]) != "AEXPR_OP" ||
      tree::GetLastString(comparison["name"]) != "=")
    return;
  std::vector<const DataFlowNode*> flow_nodes;
  for (const char* side : {"lexpr", "rexpr"}) {
    const Value reference = comparison[side]["ColumnRef"];
    const auto it =
        context_.resolved().bindings.find(tree::GetLocation(reference));
    if (!IsPresent(reference) || it == context_.resolved().bindings.end() ||
        it->second.depth != scope.depth)
      return;
    flow_nodes.push_back(it->second.column.flow_node);
  }
  if (kind != ConditionKind::kOther)
    context_.redaction_checker().AddEquality(flow_nodes[0], flow_nodes[1]);
}

void HiddenColumnChecker::CheckPositions(const RangeTableEntry& entry,
                                         size_t column_count) {
  if (column_count > entry.hidden_columns.first_index)
    context_.redaction_checker().RejectIfRedacted(
        Redaction{entry.hidden_columns.tables.front()});
}

void HiddenColumnChecker::CheckSubqueryResult(Value sublink,
                                              const RangeTableEntry& result) {
  const absl::string_view sublink_type = GetStringView(sublink["subLinkType"]);
  if (sublink_type == "EXISTS_SUBLINK") return;
  CheckPositions(result, kAllColumns);
  std::optional<Redaction> value;
  for (const Column& column : result.columns)
    value = MergeRedactions(value, column.flow_node->redaction);
  if (value.has_value() &&
      (sublink_type == "EXPR_SUBLINK" || sublink_type == "ARRAY_SUBLINK")) {
    value->is_from_one_row = false;
    value->is_masked_text &= sublink_type == "EXPR_SUBLINK";
    context_.redaction_checker().AddReference(tree::GetLocation(sublink),
                                              value);
  } else {
    context_.redaction_checker().RejectIfRedacted(value);
  }
}

void HiddenColumnChecker::CheckKeyPosition(Value key,
                                           const RangeTableEntry& result) {
  const uint64_t position = tree::GetUint64(key["A_Const"]["ival"]["ival"]);
  CheckPositions(result, position);
  if (position == 0 || !result.may_have_more_columns) return;
  for (const Column& column : result.columns)
    context_.redaction_checker().RejectIfRedacted(column.flow_node->redaction);
}

void HiddenColumnChecker::CheckNaturalJoin(const RangeTableEntry& joined,
                                           const RangeTableEntry& side) {
  if (!side.hidden_columns.tables.empty()) {
    context_.RecordError(MakeRefusal(
        "PermissionDenied",
        absl::StrCat("Under the field rule on ",
                     Quote(GetStringView(
                         side.hidden_columns.tables[0]->range["relname"])),
                     ", NATURAL JOIN could join on other columns. "
                     "Name them with USING or ON.")));
  }
  if (joined.may_have_more_columns || joined.has_unnamed_columns)
    context_.redaction_checker().RejectIfRedacted(GetRowRedaction(side));
}

void HiddenColumnChecker::CheckSetOperation(Element select,
                                            const RangeTableEntry& left,
                                            const RangeTableEntry& right) {
  if (!context_.has_redactions()) return;
  const std::optional<Redaction> redaction =
      MergeRedactions(GetRowRedaction(left), GetRowRedaction(right));
  if (!redaction.has_value()) return;
  if (!std::ranges::equal(left.columns, right.columns, {}, &Column::name,
                          &Column::name)) {
    for (const RangeTableEntry* side : {&left, &right})
      CheckPositions(*side, kAllColumns);
  }
  if (GetStringView(select["op"]) == "SETOP_UNION" && IsPresent(select["all"]))
    return;
  // Equal keys imply equal rows only within one table.
  const auto is_same_column = [](const Column& first, const Column& second) {
    return first.field == second.field && first.name == second.name &&
           GetMaskedField(first) == GetMaskedField(second);
  };
  if (!std::ranges::equal(left.columns, right.columns, is_same_column) ||
      !std::ranges::equal(left.hidden_columns.tables,
                          right.hidden_columns.tables, {}, &TableUse::entity,
                          &TableUse::entity))
    context_.redaction_checker().RejectIfRedacted(redaction);
  for (const RangeTableEntry* side : {&left, &right})
    context_.redaction_checker().CheckDistinctRows(*side);
}

// GROUP BY prefers an input column to an output column of the same name. If a
// hidden input column has the name of `alias`, the query is valid only if the
// output needs no grouping itself: it depends on the other `keys`, or on a
// hidden primary key.
void HiddenColumnChecker::CheckGroupAlias(const GroupKey& alias,
                                          absl::Span<const GroupKey> keys,
                                          const Scope& scope) {
  const auto is_other_key = [&](const DataFlowNode* flow_node) {
    context_.AddWork(keys.size());
    return std::ranges::any_of(keys, [&](const GroupKey& key) {
      return !key.is_output_alias && key.column.flow_node == flow_node;
    });
  };
  const DataFlowNode* flow_node = alias.column.flow_node;
  const bool is_expression = alias.column.qualifier.empty();
  for (const RangeTableEntry* entry : scope.sources) {
    if (!entry->hidden_columns.has_field_rule || !context_.CheckWorkBudget())
      continue;
    if (is_other_key(flow_node) ||
        (is_expression &&
         std::ranges::all_of(flow_node->inputs, is_other_key) &&
         std::ranges::all_of(flow_node->correlated_nodes, is_other_key)) ||
        std::ranges::any_of(entry->hidden_columns.tables, HasHiddenKey)) {
      context_.RecordError(MakeRefusal(
          "BadRequest",
          absl::StrCat("Under a field rule, GROUP BY cannot take ",
                       Quote(alias.column.name),
                       " for an output here. Write the output's position or "
                       "its expression instead.")));
    }
  }
}

// In a read, an expression such as "lower(t.a) = lower(a)" indicates that the
// unqualified name was intended for a hidden column.
void HiddenColumnChecker::CheckOperands(size_t left_start, size_t right_start) {
  for (size_t i = left_start;
       i < right_start && right_start < joined_uses_.size() &&
       context_.CheckWorkBudget();
       ++i) {
    const JoinedUse& use = joined_uses_[i];
    context_.AddWork(joined_uses_.size() - right_start);
    const auto is_differently_qualified = [&](const JoinedUse& other) {
      return other.flow_node == use.flow_node && other.name == use.name &&
             other.is_unqualified != use.is_unqualified &&
             other.subquery_depth == use.subquery_depth;
    };
    if (std::ranges::any_of(absl::MakeSpan(joined_uses_).subspan(right_start),
                            is_differently_qualified)) {
      context_.RecordError(MakeRefusal(
          "BadRequest",
          absl::StrCat("This expression compares or combines ", Quote(use.name),
                       " with itself. Under a field rule, both sides "
                       "must be qualified.")));
    }
  }
}

}  // namespace postern::policy
