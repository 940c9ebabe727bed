#include "policy-service/sql/resolver/scope.h"

#include <cstddef>

#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

void Scope::AddEntry(const RangeTableEntry& entry) {
  named_entries.push_back(&entry);
  sources.push_back(&entry);
}

Scope::Match Scope::FindColumn(absl::string_view name, size_t& work_units) {
  Match match;
  bool has_field_rule = false;
  for (Scope* current_scope = this; current_scope != nullptr;
       current_scope = current_scope->outer) {
    const bool has_inner_field_rule = has_field_rule;
    bool has_unknown_columns = false;
    for (const RangeTableEntry* entry : current_scope->sources) {
      work_units += entry->columns.size() + 1;
      MatchColumn(*entry, name, match);
      has_unknown_columns |=
          entry->may_have_more_columns || entry->has_unnamed_columns;
      has_field_rule |= entry->hidden_columns.has_field_rule;
    }
    match.crosses_field_rule |=
        has_inner_field_rule &&
        (has_unknown_columns || match.column != nullptr);
    if (match.column != nullptr) {
      match.scope = current_scope;
      break;
    }
    match.may_be_shadowed |= has_unknown_columns;
  }
  return match;
}

Scope::Match Scope::FindEntry(absl::string_view schema, absl::string_view alias,
                              size_t& work_units) {
  const auto is_in_schema = [&](const TableUse* table) {
    return table != nullptr && !tree::IsPresent(table->range["alias"]) &&
           schema == (table->entity == nullptr
                          ? tree::GetStringView(table->range["schemaname"])
                          : table->entity->sql_name.schema);
  };
  for (Scope* current_scope = this; current_scope != nullptr;
       current_scope = current_scope->outer) {
    work_units += current_scope->named_entries.size() + 1;
    for (const RangeTableEntry* entry : current_scope->named_entries) {
      if (entry->alias == alias &&
          (schema.empty() || is_in_schema(entry->table)))
        return {.entry = entry, .scope = current_scope};
    }
  }
  return {};
}

void MatchColumn(const RangeTableEntry& entry, absl::string_view name,
                 Scope::Match& match) {
  for (const Column& column : entry.columns) {
    if (column.name != name) continue;
    match.is_ambiguous |= match.column != nullptr;
    match.column = &column;
    match.entry = &entry;
  }
}

}  // namespace postern::policy
