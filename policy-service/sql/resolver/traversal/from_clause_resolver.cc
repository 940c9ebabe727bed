#include "policy-service/sql/resolver/traversal/from_clause_resolver.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/information_schema.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/relation_check.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/function_columns.h"
#include "policy-service/sql/resolver/traversal/hidden_column_checker.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"
#include "policy-service/sql/resolver/traversal/statement_resolver.h"
#include "policy-service/sql/resolver/view_guard.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;
using tree::Value;

int GetIntegerRank(uint32_t type_oid) {
  static constexpr uint32_t kIntegerTypesByWidth[] = {kInt2Oid, kInt4Oid,
                                                      kInt8Oid};
  const uint32_t* it = std::ranges::find(kIntegerTypesByWidth, type_oid);
  return it == std::end(kIntegerTypesByWidth)
             ? 0
             : static_cast<int>(it - kIntegerTypesByWidth) + 1;
}

}  // namespace

void FromClauseResolver::ReadSource(Element node, Scope& scope) {
  const auto [kind, body] = tree::UnwrapNode(node);
  if (kind == "JoinExpr") return ReadJoin(body, scope);
  tree::Value alias = body["alias"];
  RangeTableEntry entry;
  if (kind == "RangeVar") {
    entry = ReadRange(body);
  } else if (kind == "RangeTableSample") {
    entry = ReadRange(body["relation"]["RangeVar"].value());
    alias = body["relation"]["RangeVar"]["alias"];
    if (entry.table != nullptr) entry.table->sample = body;
    context_.resolved().escaped_nodes.push_back(context_.CreateFlowNode());
    DataFlowNode& arguments = *context_.resolved().escaped_nodes.back();
    Scope argument_scope(scope.outer);  // Excludes sibling FROM entries.
    for (const char* clause : {"args", "repeatable"}) {
      expressions_.Visit(body[clause], argument_scope, arguments);
      context_.redaction_checker().RejectIfRedacted(
          context_.redaction_checker().Evaluate(body[clause]));
    }
  } else if (kind == "RangeSubselect") {
    entry = statements_.ReadStatement(
        body["subquery"].value(),
        IsPresent(body["lateral"]) ? &scope : scope.outer,
        /*enclosing_cte=*/nullptr);
    entry.table = nullptr;
  } else {
    // A table function or similar source, which can reference the preceding
    // FROM entries.
    DataFlowNode* arguments = context_.CreateFlowNode();
    context_.resolved().escaped_nodes.push_back(arguments);
    expressions_.Visit(tree::ToValue(body), scope, *arguments);
    arguments->redaction =
        context_.redaction_checker().Evaluate(tree::ToValue(body));
    entry.may_have_more_columns = true;
    entry.alias = tree::GetLastString(
        body["functions"].at(0)["List"]["items"].at(0)["FuncCall"]["funcname"]);
    for (const absl::string_view column : ListDeclaredColumns(
             body,
             IsPresent(alias) ? GetStringView(alias["aliasname"]) : entry.alias,
             context_.resolved(), context_.catalog()))
      entry.columns.push_back({column, context_.CreateFlowNode()});
  }
  const absl::string_view name =
      IsPresent(alias) ? GetStringView(alias["aliasname"]) : entry.alias;
  const RangeTableEntry& added_entry = context_.resolved().entries.emplace_back(
      ApplyAlias(std::move(entry), name, alias["colnames"]));
  if (added_entry.table != nullptr)
    added_entry.table->columns = added_entry.columns;
  scope.AddEntry(added_entry);
}

void FromClauseResolver::ReadJoin(Element join, Scope& scope) {
  const auto first_named_index = std::ssize(scope.named_entries);
  ReadSource(join["larg"].value(), scope);
  ReadSource(join["rarg"].value(), scope);
  Scope join_scope(scope.outer);
  join_scope.named_entries.assign(
      scope.named_entries.begin() + first_named_index,
      scope.named_entries.end());
  join_scope.sources.assign(scope.sources.end() - 2, scope.sources.end());
  scope.sources.resize(scope.sources.size() - 2);
  const absl::string_view join_type = GetStringView(join["jointype"]);
  expressions_.VisitCondition(join["quals"], join_scope,
                              join_type == "JOIN_INNER"
                                  ? ConditionKind::kInnerJoin
                                  : ConditionKind::kOther);

  const RangeTableEntry& left = *join_scope.sources[0];
  const RangeTableEntry& right = *join_scope.sources[1];
  const bool is_natural = IsPresent(join["isNatural"]);
  std::vector<absl::string_view> join_column_names;
  for (const Element name : GetElements(join["usingClause"]))
    join_column_names.push_back(GetStringView(name["String"]["sval"]));
  for (const Column& column : left.columns) {
    if (is_natural && !column.name.empty())
      join_column_names.push_back(column.name);
  }
  RangeTableEntry entry{.may_have_more_columns = left.may_have_more_columns ||
                                                 right.may_have_more_columns,
                        .has_unnamed_columns = left.has_unnamed_columns ||
                                               right.has_unnamed_columns};
  context_.AddWork((join_column_names.size() + kColumnCopyCost) *
                   (left.columns.size() + right.columns.size()));
  absl::flat_hash_set<const Column*> merged_columns;
  for (size_t i = 0; i < join_column_names.size() && context_.CheckWorkBudget();
       ++i) {
    Scope::Match left_match;
    Scope::Match right_match;
    MatchColumn(left, join_column_names[i], left_match);
    MatchColumn(right, join_column_names[i], right_match);
    if (left_match.column != nullptr && right_match.column != nullptr) {
      entry.columns.push_back(
          MergeColumns(*left_match.column, *right_match.column, join_type));
      merged_columns.insert({left_match.column, right_match.column});
    } else if (!is_natural || entry.may_have_more_columns) {
      for (const Column* column : {left_match.column, right_match.column}) {
        if (column != nullptr)
          context_.resolved().escaped_nodes.push_back(column->flow_node);
      }
    }
  }
  // NATURAL JOIN may also join on a column whose name is unknown.
  context_.resolved().exposes_all |=
      is_natural && (entry.may_have_more_columns || entry.has_unnamed_columns);
  if (IsPresent(join["join_using_alias"]))
    scope.named_entries.push_back(&context_.resolved().entries.emplace_back(
        GetStringView(join["join_using_alias"]["aliasname"]), entry.columns,
        entry.may_have_more_columns));
  const size_t merged_count = entry.columns.size();
  for (const RangeTableEntry* side : join_scope.sources) {
    if (is_natural) hidden_columns_.CheckNaturalJoin(entry, *side);
    entry.hidden_columns.Merge(side->hidden_columns,
                               entry.columns.size() - merged_count);
    const bool is_nullable =
        join_type != "JOIN_INNER" &&
        join_type != (side == &left ? "JOIN_LEFT" : "JOIN_RIGHT");
    for (const Column& column : side->columns) {
      if (is_nullable && column.flow_node->type_oid == 0)
        context_.resolved().outer_join_nodes.push_back(column.flow_node);
      if (context_.CheckWorkBudget() && !merged_columns.contains(&column))
        entry.columns.push_back(column);
    }
    std::ranges::copy(side->lockable_tables,
                      std::back_inserter(entry.lockable_tables));
  }
  if (!IsPresent(join["alias"]))
    return scope.sources.push_back(
        &context_.resolved().entries.emplace_back(std::move(entry)));
  scope.named_entries.resize(first_named_index);
  scope.AddEntry(context_.resolved().entries.emplace_back(
      ApplyAlias(std::move(entry), GetStringView(join["alias"]["aliasname"]),
                 join["alias"]["colnames"])));
}

// Returns `left` or `right` if the merged column needs no type conversion, or
// else a new column.
Column FromClauseResolver::MergeColumns(const Column& left, const Column& right,
                                        absl::string_view join_type) {
  context_.resolved().join_pairs.emplace_back(left.flow_node, right.flow_node);
  context_.redaction_checker().RejectIfRedacted(
      MergeRedactions(left.flow_node->redaction, right.flow_node->redaction));
  if (join_type == "JOIN_INNER")
    context_.redaction_checker().AddEquality(left.flow_node, right.flow_node);
  const int left_rank = GetIntegerRank(left.flow_node->type_oid);
  const int right_rank = GetIntegerRank(right.flow_node->type_oid);
  const bool is_same_type =
      left.flow_node->type_oid == right.flow_node->type_oid;
  const bool are_integers = left_rank > 0 && right_rank > 0;
  if ((is_same_type || (are_integers && left_rank > right_rank)) &&
      (join_type == "JOIN_INNER" || join_type == "JOIN_LEFT"))
    return left;
  if ((is_same_type || (are_integers && right_rank > left_rank)) &&
      (join_type == "JOIN_INNER" || join_type == "JOIN_RIGHT"))
    return right;
  return {left.name,
          context_.CreateFlowNode(0, {left.flow_node, right.flow_node})};
}

RangeTableEntry FromClauseResolver::ReadRange(Element range) {
  const absl::string_view name = GetStringView(range["relname"]);
  context_.AddWork(context_.with_queries().size());
  if (!context_.CheckWorkBudget()) return {};
  const auto query =
      std::ranges::find(context_.with_queries().rbegin(),
                        context_.with_queries().rend(), name, &WithQuery::name);
  if (IsPresent(range["schemaname"]) || query == context_.with_queries().rend())
    return ReadTable(range, /*is_target=*/false);
  context_.resolved().exposes_all |= !query->result.has_value();
  query->has_forward_reference |= !query->result.has_value();
  if (++query->reference_count > 1 && query->result.has_value()) {
    for (TableUse* table : query->result->hidden_columns.tables)
      table->is_repeated = true;
    for (const Column& column : query->result->columns) {
      if (column.flow_node->redaction.has_value())
        column.flow_node->redaction->table->is_repeated = true;
    }
  }
  return query->result.value_or(
      RangeTableEntry{.alias = name, .may_have_more_columns = true});
}

RangeTableEntry FromClauseResolver::ReadTable(Element range, bool is_target) {
  const SqlName name = tree::GetRangeVarName(range);
  RangeTableEntry entry{.alias = GetStringView(range["relname"])};
  if (const auto columns = GetDiscoveryColumns(name);
      !columns.empty() && !is_target) {
    entry.table = &context_.resolved().tables.emplace_back(
        TableUse{.range = range, .is_restricted = true});
    for (const DiscoveryColumn& column : columns)
      entry.columns.push_back({column.name, context_.CreateFlowNode()});
    return entry;
  }
  const absl::StatusOr<const Entity*> entity =
      FindTable(name, context_.role_context());
  context_.RecordError(entity.status());
  if (!context_.CheckWorkBudget()) return entry;
  TableUse& table = context_.resolved().tables.emplace_back(
      TableUse{.entity = *entity, .range = range, .is_target = is_target});
  entry.table = &table;
  entry.lockable_tables = {&table};
  if (!is_target) context_.RequirePermission(table, Action::kRead);

  const Access* read_access =
      table.entity->FindAccess(context_.role(), Action::kRead);
  const Fields visible_fields =
      read_access == nullptr ? table.entity->GetVisibleFields(context_.role())
                             : Fields();
  const Fields& fields =
      read_access == nullptr ? visible_fields : read_access->fields;
  const bool is_partial =
      std::ssize(fields) < table.entity->relation->columns_size();
  table.is_protected_view =
      IsProtectedView(**entity, context_.policy().config());
  table.is_restricted =
      is_target
          ? is_partial ||
                (read_access != nullptr && !read_access->masked_fields.empty())
          : read_access != nullptr && (read_access->is_limited() ||
                                       (is_partial && table.is_protected_view));
  for (const Field* field : fields) {
    const bool is_computed =
        table.is_protected_view && IsComputedByView(**entity, *field);
    DataFlowNode* flow_node =
        context_.CreateFlowNode(is_computed ? 0 : field->column->type_oid());
    if (field->mask.has_value()) {
      flow_node->redaction = Redaction{&table, field, /*is_masked_text=*/true};
      context_.set_has_redactions(true);
    }
    entry.columns.push_back(
        {field->column->name(), flow_node, entry.alias, &table, field});
  }
  // Only the database user's grants prevent access to the other columns.
  entry.may_have_more_columns = is_partial && !table.is_restricted;
  entry.hidden_columns.has_field_rule =
      read_access != nullptr && read_access->has_field_rule;
  if (is_partial && table.is_restricted) {
    const auto first_hidden =
        std::ranges::mismatch(entry.columns, table.entity->relation->columns(),
                              {}, &Column::name, &pg::Column::name)
            .in1;
    entry.hidden_columns = {
        true,
        {&table},
        static_cast<size_t>(first_hidden - entry.columns.begin())};
    context_.set_has_redactions(true);
  }
  return entry;
}

RangeTableEntry FromClauseResolver::ApplyAlias(RangeTableEntry entry,
                                               absl::string_view alias,
                                               Value column_names) {
  const std::vector<Element> names = GetElements(column_names);
  context_.CheckAlias(alias);
  hidden_columns_.CheckPositions(entry, names.size());
  context_.AddWork(kColumnCopyCost * entry.columns.size());
  if (entry.may_have_more_columns && !names.empty()) {
    for (const Column& column : entry.columns)
      context_.resolved().escaped_nodes.push_back(column.flow_node);
    entry.columns.clear();
  }
  if (names.size() < entry.columns.size()) {
    std::ranges::copy(entry.unnamed_nodes,
                      std::back_inserter(context_.resolved().escaped_nodes));
    entry.has_unnamed_columns |= !entry.unnamed_nodes.empty();
  }
  entry.unnamed_nodes.clear();
  while (entry.columns.size() < names.size())
    entry.columns.push_back({.flow_node = context_.CreateFlowNode()});
  for (size_t i = 0; i < entry.columns.size(); ++i) {
    Column& column = entry.columns[i];
    column = {i < names.size() ? GetStringView(names[i]["String"]["sval"])
                               : column.name,
              column.flow_node, alias, entry.table,
              entry.table == nullptr ? nullptr : column.field};
  }
  entry.alias = alias;
  return entry;
}

}  // namespace postern::policy
