#include "policy-service/sql/resolver/traversal/reference_resolver.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/relation_check.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/column_reference.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {
namespace {

bool IsSystemColumn(absl::string_view name) {
  static constexpr absl::string_view kSystemColumns[] = {
      "cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"};
  return std::ranges::count(kSystemColumns, name) > 0;
}

bool IsRestrictedTarget(const TableUse* table) {
  return table != nullptr && table->is_target && table->is_restricted;
}

// Returns true if a subquery may replace `table`, which invalidates
// schema-qualified references to it.
bool MayBeReplaced(const TableUse& table) {
  return table.is_restricted || table.is_protected_view;
}

// Returns SQL that resolves only to `column` and has the same output name.
std::string RenderColumnReference(const Column& column) {
  if (IsRestrictedTarget(column.table)) {
    const std::string value =
        BuildFieldValueSql(column.table->sql_alias, *column.field);
    return column.field->mask.has_value()
               ? absl::StrCat("(SELECT ", value, " AS ",
                              QuoteIdentifier(column.name), ")")
               : value;
  }
  return absl::StrCat(
      column.qualifier.empty() ? "" : QuoteIdentifier(column.qualifier) + ".",
      QuoteIdentifier(column.name));
}

std::vector<std::string> RenderColumnReferences(const RangeTableEntry& entry) {
  std::vector<std::string> columns;
  columns.reserve(entry.columns.size());
  for (const Column& column : entry.columns)
    columns.push_back(RenderColumnReference(column));
  return columns;
}

}  // namespace

const Column* ReferenceResolver::VisitReference(
    const ColumnReference& reference, Scope& scope, DataFlowNode& consumer) {
  context_.CheckAlias(reference.part_count == 1 ? reference.name
                                                : reference.qualifier);
  if (!context_.CheckWorkBudget()) return nullptr;
  const bool is_unqualified = reference.part_count == 1;
  Scope::Match match =
      is_unqualified ? scope.FindColumn(reference.name, context_.work_units())
                     : scope.FindEntry(reference.schema, reference.qualifier,
                                       context_.work_units());
  if (!is_unqualified && match.entry != nullptr && !reference.name.empty()) {
    context_.AddWork(match.entry->columns.size());
    MatchColumn(*match.entry, reference.name, match);
  }
  if (match.column != nullptr) {
    if (match.crosses_field_rule)
      hidden_columns_.RejectOuterReference(reference.name);
    RecordColumnUse(reference, match, consumer);
    return match.may_be_shadowed || match.is_ambiguous ? nullptr : match.column;
  }
  const Scope::Match row =
      is_unqualified
          ? scope.FindEntry("", reference.name, context_.work_units())
          : match;
  if (is_unqualified && row.entry != nullptr) {
    hidden_columns_.CheckRowName(reference, *row.entry, scope);
  } else if (match.crosses_field_rule) {
    hidden_columns_.RejectOuterReference(reference.name);
  }
  if (row.entry != nullptr) RecordRowUse(reference, row, consumer);
  if (row.entry == nullptr || (!is_unqualified && !reference.name.empty()))
    HandleUnresolvedReference(reference, match);
  return nullptr;
}

void ReferenceResolver::RecordColumnUse(const ColumnReference& reference,
                                        const Scope::Match& match,
                                        DataFlowNode& consumer) {
  const Column& column = *match.column;
  AddColumnInput(column, *match.scope, reference.location, consumer);
  context_.redaction_checker().AddReference(reference.location,
                                            column.flow_node->redaction);
  const bool is_certain = !match.may_be_shadowed && !match.is_ambiguous;
  if (is_certain)
    context_.resolved().bindings[reference.location] = {column,
                                                        match.scope->depth};
  context_.resolved().exposes_all |= match.is_ambiguous;
  if (match.scope->ungrouped_uses != nullptr)
    match.scope->ungrouped_uses->push_back(
        {column, reference.location, reference.part_count});

  if (context_.has_redactions())
    hidden_columns_.CheckUnqualifiedName(reference, match);
  const bool is_unqualified = reference.part_count == 1;
  const bool must_rewrite = is_unqualified
                                ? MayResolveToHiddenColumn(reference.name)
                                : IsRestrictedTarget(column.table) ||
                                      (!reference.schema.empty() &&
                                       MayBeReplaced(*match.entry->table));
  const bool is_ambiguous =
      column.qualifier.empty() || match.is_ambiguous ||
      (match.may_be_shadowed &&
       (must_rewrite || !IsRestrictedTarget(column.table)));
  if (is_unqualified && HasRestrictedTarget() && is_ambiguous) {
    context_.RecordError(MakeRefusal(
        "BadRequest",
        absl::StrCat("It is not clear which table the column ",
                     Quote(reference.name),
                     " belongs to. Put its table's name before it.")));
  } else if (must_rewrite) {
    AddColumnRefRewrite(reference, {RenderColumnReference(column)});
  }
}

void ReferenceResolver::RecordRowUse(const ColumnReference& reference,
                                     const Scope::Match& match,
                                     DataFlowNode& consumer) {
  const RangeTableEntry& entry = *match.entry;
  context_.AddWork(kColumnCopyCost * entry.columns.size());
  const bool is_field = reference.part_count > 1 && !reference.name.empty();

  for (const Column& column : entry.columns)
    AddColumnInput(column, *match.scope, reference.location, consumer);
  std::optional<Redaction> redaction = GetRowRedaction(entry);
  if (redaction.has_value() && !is_field) redaction->row = &entry;
  // If `entry` may have more columns, the field is treated as one of those
  // columns.
  if (!is_field || !entry.may_have_more_columns ||
      absl::StrContains(reference.name, "json"))
    context_.redaction_checker().AddReference(reference.location, redaction);
  if (is_field) return;
  if (match.scope->ungrouped_uses != nullptr)
    match.scope->ungrouped_uses->push_back(
        {{.qualifier = entry.alias, .table = entry.table},
         reference.location,
         reference.part_count});
  const std::string alias = QuoteIdentifier(entry.alias);
  if (IsRestrictedTarget(entry.table)) {
    AddColumnRefRewrite(
        reference, {BuildRowSql(entry.alias, RenderColumnReferences(entry))});
  } else if (reference.part_count == 1 &&
             MayResolveToHiddenColumn(reference.name)) {
    AddColumnRefRewrite(reference, {absl::StrCat("(SELECT COALESCE(", alias,
                                                 ".*) AS ", alias, ")")});
  } else if (!reference.schema.empty() && MayBeReplaced(*entry.table)) {
    AddColumnRefRewrite(reference, {alias + ".*"});
  }
}

// Handles a `reference` that matches neither a known column nor a whole row.
void ReferenceResolver::HandleUnresolvedReference(
    const ColumnReference& reference, const Scope::Match& match) {
  const RangeTableEntry* entry = match.entry;
  if (IsSystemColumn(reference.name) &&
      (entry == nullptr ? !match.may_be_shadowed || context_.target() != nullptr
                        : entry->table != nullptr)) {
    system_column_ = reference.name;
    if (context_.target() != nullptr && entry == nullptr)
      context_.RequirePermission(*context_.target(), Action::kRead,
                                 ", whose columns the write uses");
  } else if (HasRestrictedTarget() &&
             (entry == nullptr || IsRestrictedTarget(entry->table))) {
    const std::string name =
        absl::StrCat(reference.qualifier, reference.part_count > 1 ? "." : "",
                     reference.name);
    context_.RecordError(MakeColumnNotFoundError(
        name, context_.target()->columns, context_.role(),
        match.may_be_shadowed ? " If it comes from a function, put "
                                "that function's alias before it."
                              : ""));
  } else if (entry != nullptr && !entry->may_have_more_columns &&
             !entry->has_unnamed_columns &&
             (entry->hidden_columns.has_field_rule ||
              GetRowRedaction(*entry).has_value()) &&
             !absl::StrContains(reference.name, "to_json")) {
    // A hidden column, such as "count", must not be resolved as a function
    // call.
    context_.RecordError(MakeColumnNotFoundError(reference.name, entry->columns,
                                                 context_.role()));
  } else if (entry != nullptr) {
    context_.resolved().field_notations.push_back(
        {std::string(reference.name), entry->may_have_more_columns,
         entry->may_have_more_columns || entry->has_unnamed_columns
             ? nullptr
             : &entry->columns});
  } else {
    context_.resolved().exposes_all |= !match.may_be_shadowed;
    context_.resolved().has_unknown_column |= !match.may_be_shadowed;
    // For example, PostgreSQL 18's "old" and "new".
    if (context_.target() != nullptr && reference.part_count > 1)
      context_.RequirePermission(*context_.target(), Action::kRead,
                                 ", whose columns the write uses");
    if (reference.part_count > 1)
      context_.resolved().field_notations.push_back(
          {std::string(reference.name), true});
  }
}

void ReferenceResolver::AddColumnInput(const Column& column,
                                       const Scope& defining_scope,
                                       size_t location,
                                       DataFlowNode& consumer) {
  consumer.inputs.push_back(column.flow_node);
  for (auto frame = context_.subqueries().rbegin();
       frame != context_.subqueries().rend() &&
       frame->depth >= defining_scope.depth;
       ++frame) {
    context_.AddWork(kColumnCopyCost);
    frame->correlated_nodes.push_back(column.flow_node);
  }
  if (column.table == nullptr || !column.table->is_target) return;
  column.table->references.emplace_back(location, column.flow_node);
  context_.RequirePermission(*column.table, Action::kRead,
                             ", whose columns the write uses");
}

RangeTableEntry ReferenceResolver::ExpandStar(const ColumnReference& reference,
                                              Scope& scope) {
  const bool must_expand = std::exchange(must_expand_star_, false);
  context_.CheckAlias(reference.qualifier);
  Scope::Match match{.scope = &scope};
  std::vector<const RangeTableEntry*> entries = scope.sources;
  if (reference.part_count > 1) {
    match = scope.FindEntry(reference.schema, reference.qualifier,
                            context_.work_units());
    if (match.entry == nullptr) {
      HandleUnresolvedReference(reference, match);
      return {.may_have_more_columns = true};
    }
    entries = {match.entry};
  }
  RangeTableEntry expanded_star;
  DataFlowNode unused;
  for (const RangeTableEntry* entry : entries) {
    context_.AddWork(kColumnCopyCost * (entry->columns.size() + 1));
    if (!context_.CheckWorkBudget()) return expanded_star;
    expanded_star.may_have_more_columns |= entry->may_have_more_columns;
    expanded_star.has_unnamed_columns |= entry->has_unnamed_columns;
    expanded_star.hidden_columns.Merge(entry->hidden_columns,
                                       expanded_star.columns.size());
    for (const Column& column : entry->columns) {
      AddColumnInput(column, *match.scope, reference.location, unused);
      expanded_star.columns.push_back(column);
    }
  }
  if (context_.has_redactions())
    context_.redaction_checker().AddReference(reference.location,
                                              GetRowRedaction(expanded_star));
  if (match.scope->ungrouped_uses != nullptr) {
    const bool can_expand =
        !expanded_star.may_have_more_columns &&
        std::ranges::none_of(expanded_star.columns, [](const Column& column) {
          return column.qualifier.empty() || column.name.empty();
        });
    for (const Column& column : expanded_star.columns)
      match.scope->ungrouped_uses->push_back(
          {column, reference.location, can_expand ? reference.part_count : 0});
  }
  if (must_expand ||
      std::ranges::any_of(entries, IsRestrictedTarget,
                          &RangeTableEntry::table) ||
      (!reference.schema.empty() && MayBeReplaced(*entries[0]->table))) {
    std::vector<std::string> columns;
    for (const RangeTableEntry* entry : entries) {
      const bool has_unknown_columns =
          entry->may_have_more_columns ||
          std::ranges::count(entry->columns, "", &Column::name) > 0;
      if (has_unknown_columns &&
          (entry->alias.empty() || (must_expand && columns.empty()))) {
        context_.RecordError(MakeRefusal(
            "BadRequest",
            "The columns of this star are unknown before execution. List "
            "them by name."));
      } else if (has_unknown_columns) {
        columns.push_back(QuoteIdentifier(entry->alias) + ".*");
      } else {
        std::ranges::move(RenderColumnReferences(*entry),
                          std::back_inserter(columns));
      }
    }
    AddColumnRefRewrite(reference, std::move(columns));
  }
  return expanded_star;
}

ColumnRefRewrite& ReferenceResolver::AddColumnRefRewrite(
    const ColumnReference& reference, std::vector<std::string> expressions) {
  for (const std::string& expression : expressions)
    context_.AddWork(expression.size());
  return context_.resolved().column_ref_rewrites.emplace_back(
      reference.location, reference.part_count, std::move(expressions));
}

bool ReferenceResolver::HasRestrictedTarget() const {
  return IsRestrictedTarget(context_.target());
}

bool ReferenceResolver::MayResolveToHiddenColumn(absl::string_view name) const {
  if (!HasRestrictedTarget() ||
      std::ranges::count(context_.target()->entity->relation->columns(), name,
                         &pg::Column::name) == 0)
    return false;
  const auto visible_column =
      std::ranges::find(context_.target()->columns, name, &Column::name);
  return visible_column == context_.target()->columns.end() ||
         visible_column->field->mask.has_value();
}

}  // namespace postern::policy
