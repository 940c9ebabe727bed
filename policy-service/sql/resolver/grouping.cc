#include "policy-service/sql/resolver/grouping.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/quoted_text.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"

namespace postern::policy {
namespace {

std::string BuildQualifiedNameSql(const Column& column) {
  return absl::StrCat(QuoteIdentifier(column.qualifier), ".",
                      QuoteIdentifier(column.name));
}

bool IsReplacedBySubquery(const TableUse* table) {
  return table != nullptr && table->entity != nullptr && table->is_restricted &&
         !table->is_target;
}

// Returns the element of `keys` for the last primary key column of `table`, or
// null unless `keys` contains the entire primary key.
const GroupKey* FindPrimaryKey(const TableUse& table,
                               const std::vector<const GroupKey*>& keys) {
  const GroupKey* last_key = nullptr;
  for (const std::string& name : table.entity->relation->primary_key()) {
    const auto it = std::ranges::find_if(keys, [&](const GroupKey* key) {
      const Field& field = *key->column.field;
      return key->is_in_all_sets && !field.mask.has_value() &&
             field.column->name() == name;
    });
    if (it == keys.end()) return nullptr;
    last_key = *it;
  }
  return last_key;
}

class DependentColumnRewriter {
 public:
  DependentColumnRewriter(absl::Span<const GroupKey> keys,
                          ResolvedStatement& resolved)
      : resolved_(resolved) {
    absl::flat_hash_map<const TableUse*, std::vector<const GroupKey*>>
        keys_by_table;
    for (const GroupKey& key : keys) {
      if (!IsReplacedBySubquery(key.column.table) ||
          key.column.field == nullptr)
        continue;
      keys_by_table[key.column.table].push_back(&key);
      grouped_fields_.emplace(key.column.table, key.column.field);
    }
    for (const auto& [table, table_keys] : keys_by_table) {
      if (const GroupKey* last_key = FindPrimaryKey(*table, table_keys))
        keys_[table] = last_key;
    }
  }

  // `uses` must all come from one column reference or star.
  void RewriteUses(absl::Span<const UngroupedUse> uses) {
    const UngroupedUse& first_use = uses.front();
    const bool is_row = first_use.column.flow_node == nullptr;
    if (is_row && !keys_.contains(first_use.column.table)) return;
    std::vector<Column> columns =
        is_row ? first_use.column.table->columns : std::vector<Column>();
    for (const UngroupedUse& use : uses.subspan(is_row ? 1 : 0))
      columns.push_back(use.column);
    const bool needs_rewrite = std::ranges::any_of(
        columns,
        [this](const Column& column) { return NeedsAggregate(column); });
    if (is_row && !needs_rewrite)
      return AddGroupKey(first_use.column,
                         QuoteIdentifier(first_use.column.qualifier) + ".*");
    std::vector<std::string> values;
    for (const Column& column : columns) {
      values.push_back(NeedsAggregate(column) ? BuildAggregateSql(column)
                                              : BuildQualifiedNameSql(column));
      if (IsFunctionallyDependent(column) && !NeedsAggregate(column))
        AddGroupKey(column, values.back());
    }
    if (!needs_rewrite || first_use.part_count == 0) return;
    if (is_row) values = {BuildRowSql(first_use.column.qualifier, values)};
    resolved_.column_ref_rewrites.emplace_back(
        first_use.location, first_use.part_count, std::move(values));
  }

 private:
  bool IsFunctionallyDependent(const Column& column) const {
    return column.field != nullptr && keys_.contains(column.table);
  }

  // A type without ordering, such as json, cannot be a GROUP BY key.
  bool NeedsAggregate(const Column& column) const {
    return IsFunctionallyDependent(column) &&
           !IsSortable(column.field->column->type_oid(),
                       *column.table->entity->catalog);
  }

  // Uses min(), since all rows of a group have the same value in `column`.
  static std::string BuildAggregateSql(const Column& column) {
    return absl::StrCat("(SELECT pg_catalog.min(",
                        BuildQualifiedNameSql(column), "::pg_catalog.text)",
                        BuildCastSql(column.table->entity->catalog->GetBaseType(
                            column.field->column->type_oid())),
                        " AS ", QuoteIdentifier(column.name), ")");
  }

  void AddGroupKey(const Column& column, const std::string& sql) {
    if (!grouped_fields_.emplace(column.table, column.field).second) return;
    const GroupKey& key = *keys_.at(column.table);
    resolved_.column_ref_rewrites.push_back(
        {key.location, key.part_count, {sql}, /*preserves_original=*/true});
  }

  ResolvedStatement& resolved_;
  absl::flat_hash_map<const TableUse*, const GroupKey*> keys_;
  absl::flat_hash_set<std::pair<const TableUse*, const Field*>> grouped_fields_;
};

}  // namespace

std::string BuildRowSql(absl::string_view alias,
                        const std::vector<std::string>& columns) {
  return absl::StrCat("(SELECT COALESCE(r.*) AS ", QuoteIdentifier(alias),
                      " FROM (SELECT ", absl::StrJoin(columns, ", "), ") r)");
}

void RewriteDependentColumns(absl::Span<const GroupKey> keys,
                             absl::Span<const UngroupedUse> uses,
                             ResolvedStatement& resolved) {
  DependentColumnRewriter rewriter(keys, resolved);
  while (!uses.empty()) {
    size_t use_count = 1;
    while (use_count < uses.size() &&
           uses[use_count].location == uses[0].location)
      ++use_count;
    rewriter.RewriteUses(uses.first(use_count));
    uses.remove_prefix(use_count);
  }
}

}  // namespace postern::policy
