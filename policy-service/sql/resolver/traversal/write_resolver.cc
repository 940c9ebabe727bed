#include "policy-service/sql/resolver/traversal/write_resolver.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/results/failure.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/relation_check.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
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

RangeTableEntry WriteResolver::ReadWrite(absl::string_view kind, Element node,
                                         Scope* outer, bool is_nested) {
  if (outer != nullptr || context_.target() != nullptr) {
    context_.RecordError(MakeRefusal(
        "BadRequest",
        "A WITH query that writes must be at the top of the statement."));
    return {};
  }
  context_.EnterQuery();
  const size_t outer_cte_count = context_.with_queries().size();
  with_clause_.ReadWithClause(node, outer);
  // The source query cannot reference the target.
  const RangeTableEntry source =
      IsPresent(node["selectStmt"])
          ? statements_.ReadStatement(node["selectStmt"].value(), outer,
                                      /*enclosing_cte=*/nullptr)
          : RangeTableEntry();
  const Element range = node["relation"].value();
  RangeTableEntry table = from_clause_.ReadTable(range, /*is_target=*/true);
  if (!context_.CheckWorkBudget()) return {};
  const absl::string_view alias =
      GetStringView(IsPresent(range["alias"]) ? range["alias"]["aliasname"]
                                              : range["relname"]);
  Scope scope(outer);
  scope.AddEntry(
      context_.resolved().entries.emplace_back(from_clause_.ApplyAlias(
          std::move(table), alias, range["alias"]["colnames"])));
  context_.set_target(scope.sources[0]->table);
  context_.target()->columns = scope.sources[0]->columns;
  context_.target()->sql_alias =
      context_.target()->is_restricted ? kTargetAlias : QuoteIdentifier(alias);
  WriteUse& write = context_.resolved().writes.emplace_back(
      kind, node, context_.target(), is_nested,
      context_.resolved().writes.size());

  if (kind == "InsertStmt") {
    ReadInsert(write, source, scope);
  } else if (kind == "MergeStmt") {
    ReadMerge(write, scope);
  } else {
    const bool is_update = kind == "UpdateStmt";
    context_.RequirePermission(*context_.target(),
                               is_update ? Action::kUpdate : Action::kDelete);
    for (const Element source_node :
         GetElements(node[is_update ? "fromClause" : "usingClause"]))
      from_clause_.ReadSource(source_node, scope);
    if (is_update)
      assignments_.ReadAssignments(node["targetList"], write, scope);
    expressions_.VisitCondition(node["whereClause"], scope,
                                ConditionKind::kWhere);
  }
  RangeTableEntry result = ReadReturning(write, scope);
  context_.set_target(nullptr);
  context_.with_queries().resize(outer_cte_count);
  return result;
}

void WriteResolver::ReadInsert(WriteUse& write, const RangeTableEntry& source,
                               Scope& scope) {
  context_.redaction_checker().RejectInWrite(GetRowRedaction(source));
  std::vector<Value> rows;
  for (const Element row :
       GetElements(write.node["selectStmt"]["SelectStmt"]["valuesLists"]))
    rows.push_back(row["List"]["items"]);
  const Fields inserted_fields = assignments_.ReadInsertColumns(
      write.node["cols"],
      source.may_have_more_columns ? std::nullopt
                                   : std::optional(source.columns.size()),
      rows, write);
  if (const Value conflict = write.node["onConflictClause"];
      IsPresent(conflict) && context_.CheckWorkBudget())
    ReadConflict(conflict, write, scope, inserted_fields);
}

void WriteResolver::ReadConflict(Value conflict, WriteUse& write,
                                 const Scope& scope,
                                 const Fields& inserted_fields) {
  TableUse& target = *write.target;
  Scope conflict_scope = scope;
  if (IsPresent(conflict["infer"]))
    context_.RequirePermission(target, Action::kRead,
                               ", whose columns the write uses");
  if (target.is_restricted && IsPresent(conflict["infer"]["conname"])) {
    context_.RecordError(
        MakeRefusal("PermissionDenied",
                    "Under a field rule, ON CONFLICT cannot name a constraint. "
                    "List its columns instead."));
  }
  Fields unmasked_fields;
  for (const Column& column : target.columns) {
    if (!column.field->mask.has_value())
      unmasked_fields.push_back(column.field);
  }
  for (const Element index_element :
       GetElements(conflict["infer"]["indexElems"])) {
    const absl::string_view name =
        GetStringView(index_element["IndexElem"]["name"]);
    if (target.is_restricted && !name.empty() &&
        FindColumn(unmasked_fields, name) == nullptr)
      context_.RecordError(MakeColumnNotWritableError(
          name, unmasked_fields, target, "match on", context_.role()));
  }
  expressions_.VisitClause(conflict["infer"], conflict_scope);
  if (GetStringView(conflict["action"]) != "ONCONFLICT_UPDATE") return;

  // Values that the caller supplied are not masked in "excluded".
  TableUse& proposed_row = proposed_rows_.emplace_back(target);
  proposed_row.sql_alias = "excluded";
  RangeTableEntry& excluded = context_.resolved().entries.emplace_back(
      RangeTableEntry{.alias = "excluded",
                      .table = &proposed_row,
                      .hidden_columns = scope.sources[0]->hidden_columns});
  for (const Column& column : target.columns) {
    const Field* inserted_field = FindColumn(inserted_fields, column.name);
    DataFlowNode* flow_node = context_.CreateFlowNode();
    if (inserted_field == nullptr)
      flow_node->redaction = column.flow_node->redaction;
    excluded.columns.push_back(
        {column.name, flow_node, excluded.alias, &proposed_row,
         inserted_field != nullptr ? inserted_field : column.field});
  }
  conflict_scope.AddEntry(excluded);
  assignments_.ReadAssignments(conflict["targetList"], write, conflict_scope);
  expressions_.VisitClause(conflict["whereClause"], conflict_scope);
}

void WriteResolver::ReadMerge(WriteUse& write, Scope& scope) {
  TableUse& target = *write.target;
  context_.RequirePermission(target, Action::kRead);
  Scope target_scope = scope;
  Scope source_scope(nullptr);
  from_clause_.ReadSource(write.node["sourceRelation"].value(), source_scope);
  // A star in RETURNING expands to the source's columns first.
  scope.named_entries.insert(scope.named_entries.end(),
                             source_scope.named_entries.begin(),
                             source_scope.named_entries.end());
  scope.sources.insert(scope.sources.begin(), source_scope.sources.begin(),
                       source_scope.sources.end());
  expressions_.VisitCondition(write.node["joinCondition"], scope,
                              ConditionKind::kOther);
  for (const Element item : GetElements(write.node["mergeWhenClauses"])) {
    const Value branch = item["MergeWhenClause"];
    const absl::string_view match_kind = GetStringView(branch["matchKind"]);
    const bool is_matched =
        IsPresent(branch["matched"]) || match_kind == "MERGE_WHEN_MATCHED";
    Scope& branch_scope = is_matched ? scope
                          : match_kind == "MERGE_WHEN_NOT_MATCHED_BY_SOURCE"
                              ? target_scope
                              : source_scope;
    const absl::string_view command_type = GetStringView(branch["commandType"]);
    expressions_.VisitClause(branch["condition"], branch_scope);
    if (command_type == "CMD_UPDATE")
      assignments_.ReadAssignments(branch["targetList"], write, branch_scope);
    if (command_type == "CMD_DELETE")
      context_.RequirePermission(target, Action::kDelete);
    if (command_type != "CMD_INSERT") continue;
    const std::vector<Element> values = GetElements(branch["values"]);
    const bool has_star = std::ranges::any_of(values, [](Element value) {
      return tree::IsStar(tree::ToValue(value));
    });
    assignments_.ReadInsertColumns(
        branch["targetList"],
        has_star ? std::nullopt : std::optional(values.size()),
        {branch["values"]}, write);
    DataFlowNode unused;
    expressions_.Visit(branch["values"], branch_scope, unused);
    context_.redaction_checker().RejectInWrite(
        context_.redaction_checker().Evaluate(branch["values"]));
  }
}

RangeTableEntry WriteResolver::ReadReturning(WriteUse& write, Scope& scope) {
  const Value list = write.node["returningList"];
  const bool starts_with_star =
      write.is_nested && tree::IsStar(list.at(0)["ResTarget"]["val"]);
  const size_t next_rewrite_index =
      context_.resolved().column_ref_rewrites.size();
  references_.set_must_expand_star(starts_with_star);
  RangeTableEntry result = outputs_.ReadOutputs(list, scope);
  if (!result.columns.empty()) write.first_output_name = result.columns[0].name;
  if (write.is_nested && !starts_with_star && !result.columns.empty() &&
      write.first_output_name.empty())
    context_.RecordError(
        MakeRefusal("BadRequest",
                    "In a WITH query, start RETURNING with a column, or an "
                    "expression that has an alias."));
  if (starts_with_star && context_.CheckWorkBudget()) {
    if (next_rewrite_index < context_.resolved().column_ref_rewrites.size() &&
        !context_.resolved()
             .column_ref_rewrites[next_rewrite_index]
             .expressions.empty()) {
      write.first_star_rewrite =
          &context_.resolved().column_ref_rewrites[next_rewrite_index];
    } else {
      context_.RecordError(
          MakeRefusal("BadRequest",
                      "The star in RETURNING expands to no column. "
                      "List the columns by name."));
    }
  }
  for (const Column& column : result.columns)
    write.returned_type_oids.push_back(column.flow_node->type_oid);
  if (result.may_have_more_columns ||
      std::ranges::count(write.returned_type_oids, 0) > 0)
    write.returned_type_oids.clear();
  // RETURNING values are materialized before the outer query reads them.
  for (Column& column : result.columns) {
    DataFlowNode* stored_node =
        context_.CreateFlowNode(column.flow_node->type_oid);
    stored_node->redaction = column.flow_node->redaction;
    if (column.name.empty() && write.is_nested)
      context_.redaction_checker().StopTracking(stored_node->redaction);
    column = {column.name, stored_node};
  }
  result.has_unnamed_columns |=
      !std::exchange(result.unnamed_nodes, {}).empty();
  return result;
}

void WriteResolver::ReadTruncate(Element truncate) {
  for (const Element item : GetElements(truncate["relations"])) {
    TableUse* table =
        from_clause_.ReadTable(item["RangeVar"].value(), /*is_target=*/true)
            .table;
    if (table != nullptr) context_.RequirePermission(*table, Action::kDelete);
    if (!context_.CheckWorkBudget()) return;
    table->is_restricted = false;
    table->is_protected_view = false;
    const absl::StatusOr<std::vector<const Entity*>> truncated_entities =
        ListTablesToTruncate(
            *table->entity,
            GetStringView(truncate["behavior"]) == "DROP_CASCADE",
            context_.role_context());
    context_.RecordError(truncated_entities.status());
    for (const Entity* entity :
         truncated_entities.value_or(std::vector<const Entity*>())) {
      context_.access_set().AddRelation(*entity, Action::kDelete);
      const bool is_only =
          entity == table->entity && !IsPresent(table->range["inh"]);
      context_.resolved().truncated_tables.insert(
          absl::StrCat(is_only ? "ONLY " : "", BuildObjectNameSql(*entity)));
    }
  }
}

}  // namespace postern::policy
