#include "policy-service/model/key_lookup.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"

namespace postern::policy {
namespace {

bool IsPlainTable(const pg::Relation& relation) {
  return (relation.kind() == "r" || relation.kind() == "m") &&
         relation.children().empty();
}

}  // namespace

const pg::UniqueKey* FindUniqueKey(
    const pg::Relation& relation, absl::Span<const absl::string_view> columns) {
  if (!IsPlainTable(relation)) return nullptr;
  for (const pg::UniqueKey& key : relation.unique_keys()) {
    if (std::ranges::all_of(key.columns(), [&](const std::string& name) {
          return std::ranges::count(columns, name) > 0;
        }))
      return &key;
  }
  return nullptr;
}

std::optional<pg::IndexLookup> FindIndexLookup(
    const pg::Relation& relation, absl::Span<const absl::string_view> columns) {
  pg::IndexLookup lookup;
  lookup.set_relation_oid(relation.oid());
  for (const pg::Column& column : relation.columns()) {
    if (column.is_leading_index_column() &&
        std::ranges::count(columns, column.name()) > 0)
      lookup.add_columns(column.name());
  }
  if (lookup.columns().empty() || !IsPlainTable(relation)) return std::nullopt;
  return lookup;
}

std::vector<absl::string_view> ListRuleEqualities(const Access& access) {
  std::vector<absl::string_view> columns;
  if (!access.row_rule.has_value()) return columns;
  for (const Condition::Equality& equality : access.row_rule->equalities)
    columns.emplace_back(equality.field->column->name());
  return columns;
}

}  // namespace postern::policy
