#include "policy-service/sql/resolver/view_guard.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

// The table column that a view's column refers to.
struct BaseColumn {
  const pg::Relation* table;
  const pg::Column* column;
  // True if a view on the path has a trigger or rule, and so may be a join.
  bool has_view_trigger = false;
};

// Returns the base column of `field`, or nullopt if an expression computes it.
std::optional<BaseColumn> FindBaseColumn(const Entity& entity,
                                         const Field& field) {
  // CREATE OR REPLACE VIEW can make a cycle.
  constexpr int kMaxViewDepth = 100;
  BaseColumn base{entity.relation, entity.fields[field.index].column};
  for (int depth = 0; base.table->kind() == "v"; ++depth) {
    if (base.column->is_computed() || base.column->sources_size() != 1 ||
        depth == kMaxViewDepth)
      return std::nullopt;
    const pg::ColumnId& source = base.column->sources(0);
    base.has_view_trigger |= base.table->has_trigger();
    base.table = entity.catalog->FindRelationByOid(source.relation_oid());
    if (base.table == nullptr) return std::nullopt;
    const auto it = std::ranges::find(base.table->columns(), source.name(),
                                      &pg::Column::name);
    if (it == base.table->columns().end()) return std::nullopt;
    base.column = &*it;
  }
  return base;
}

// Returns the fields that form the primary key of the view's single base table;
// empty if the view lacks any key column.
Fields FindBaseKey(const Entity& entity) {
  const pg::Relation* table = nullptr;
  Fields key;
  std::vector<const pg::Column*> key_columns;
  for (const Field& field : entity.fields) {
    const std::optional<BaseColumn> base = FindBaseColumn(entity, field);
    if (!base.has_value()) continue;
    if (base->has_view_trigger || (table != nullptr && table != base->table))
      return {};
    table = base->table;
    if (std::ranges::count(table->primary_key(), base->column->name()) > 0 &&
        std::ranges::count(key_columns, base->column) == 0) {
      key.push_back(&field);
      key_columns.push_back(base->column);
    }
  }
  // Inheritance children may repeat their parent's key.
  const bool is_unique = table != nullptr &&
                         std::ssize(key) == table->primary_key_size() &&
                         (table->kind() == "p" || table->children().empty());
  return is_unique ? key : Fields();
}

std::string RenderRow(absl::string_view alias, const Fields& fields) {
  return absl::StrCat("ROW(",
                      absl::StrJoin(fields, ", ",
                                    [&](std::string* out, const Field* field) {
                                      *out +=
                                          BuildStoredColumnSql(alias, *field);
                                    }),
                      ")");
}

bool HasAnyRowRule(const Entity& entity) {
  for (const auto& [role, rights] : entity.permissions) {
    for (const auto& [action, access] : rights) {
      if (access.row_rule.has_value()) return true;
    }
  }
  return false;
}

// PostgreSQL can inline a user-defined function, including the conditions in
// its body.
bool MayFilterRows(const pg::Relation& view_relation,
                   const CatalogIndex& catalog) {
  std::vector<const pg::Relation*> views = {&view_relation};
  for (size_t i = 0; i < views.size(); ++i) {
    if (views[i]->has_row_filter() || views[i]->calls_user_function())
      return true;
    for (const uint32_t oid : views[i]->view_sources()) {
      const pg::Relation* source = catalog.FindRelationByOid(oid);
      if (source == nullptr || source->origin() == pg::ORIGIN_BUILT_IN)
        return true;
      if (source->kind() == "v" && std::ranges::count(views, source) == 0)
        views.push_back(source);
    }
  }
  return false;
}

}  // namespace

bool IsProtectedView(const Entity& entity, const config::Config& config) {
  return entity.relation->kind() == "v" && !config.exposes_whole_database &&
         (HasAnyRowRule(entity) ||
          MayFilterRows(*entity.relation, *entity.catalog));
}

bool IsComputedByView(const Entity& entity, const Field& field) {
  return !FindBaseColumn(entity, field).has_value();
}

absl::StatusOr<std::string> RenderViewGuard(const Entity& entity,
                                            absl::string_view alias,
                                            const Fields& tested_fields) {
  const auto is_computed = [&](const Field* field) {
    return IsComputedByView(entity, *field);
  };
  Fields compared_fields = FindBaseKey(entity);
  // Unlike "=", a comparison of text representations works for every type and
  // for nulls.
  const char* cast = compared_fields.empty() ? "::pg_catalog.text" : "";
  if (compared_fields.empty() &&
      std::ranges::none_of(tested_fields, is_computed)) {
    compared_fields = tested_fields;
  } else if (compared_fields.empty()) {
    for (const Field& field : entity.fields) {
      if (!is_computed(&field)) compared_fields.push_back(&field);
    }
    if (compared_fields.empty()) {
      return MakeRefusal(
          "PermissionDenied",
          absl::StrCat("All columns of the view ", Quote(entity.name),
                       " are computed, so a write cannot test them on only the "
                       "view's rows. An operator can add the key of its table "
                       "to the view."));
    }
  }
  return absl::StrCat("EXISTS (SELECT FROM ", BuildObjectNameSql(entity), " ",
                      kFenceAlias, " WHERE ",
                      RenderRow(kFenceAlias, compared_fields), cast, " = ",
                      RenderRow(alias, compared_fields), cast, ")");
}

}  // namespace postern::policy
