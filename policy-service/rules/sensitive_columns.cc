#include "policy-service/rules/sensitive_columns.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/sensitive_names.h"
#include "common/config/config.h"
#include "common/config/grants.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {
namespace {

// Bounds a chain of foreign keys, which may be a cycle.
constexpr int kMaxReferenceDepth = 32;

struct ColumnRef {
  const pg::Relation* relation;
  const pg::Column* column;
};

bool HasAnyWord(absl::string_view name,
                std::initializer_list<absl::string_view> words) {
  return std::ranges::any_of(
      words, [&](absl::string_view word) { return ContainsWords(name, word); });
}

bool HasIdSuffix(absl::string_view name) {
  return absl::EndsWithIgnoreCase(name, "id");
}

std::optional<ColumnRef> FindColumnRef(const pg::Relation* relation,
                                       const std::string& name) {
  if (relation == nullptr) return std::nullopt;
  for (const pg::Column& column : relation->columns()) {
    if (column.name() == name) return ColumnRef{relation, &column};
  }
  return std::nullopt;
}

std::optional<ColumnRef> FindSource(const pg::ColumnId& id,
                                    const CatalogIndex& catalog) {
  return FindColumnRef(catalog.FindRelationByOid(id.relation_oid()), id.name());
}

// Returns the base column that the view column `ref` selects unchanged, through
// all nested views, or else `ref`.
ColumnRef ResolveViewColumn(ColumnRef ref, const CatalogIndex& catalog) {
  for (int depth = 0; depth < kMaxReferenceDepth; ++depth) {
    if (ref.column->is_computed() || ref.column->sources_size() != 1) break;
    ref = FindSource(ref.column->sources(0), catalog).value_or(ref);
  }
  return ref;
}

std::optional<ColumnRef> FindReferencedColumn(ColumnRef ref,
                                              const CatalogIndex& catalog) {
  for (const auto& [key, target] : catalog.GetForeignKeys(*ref.relation)) {
    for (int i = 0; i < key->columns_size(); ++i) {
      if (key->columns(i) == ref.column->name())
        return FindColumnRef(target, key->target_columns(i));
    }
  }
  return std::nullopt;
}

// Resolves `ref` through views and then foreign keys to the final referenced
// column.
ColumnRef ResolveReferences(ColumnRef ref, const CatalogIndex& catalog) {
  ref = ResolveViewColumn(ref, catalog);
  for (int depth = 0; depth < kMaxReferenceDepth; ++depth) {
    const std::optional<ColumnRef> target = FindReferencedColumn(ref, catalog);
    if (!target.has_value()) break;
    ref = *target;
  }
  return ref;
}

// Returns `ref` and each column that its value comes from, at any depth.
std::vector<ColumnRef> ListOrigins(ColumnRef ref, const CatalogIndex& catalog) {
  std::vector<ColumnRef> origins = {ref};
  absl::flat_hash_set<const pg::Column*> visited_columns = {ref.column};
  for (size_t i = 0; i < origins.size(); ++i) {
    for (const pg::ColumnId& id : origins[i].column->sources()) {
      const std::optional<ColumnRef> source = FindSource(id, catalog);
      if (source.has_value() && visited_columns.insert(source->column).second)
        origins.push_back(*source);
    }
  }
  return origins;
}

// Returns true if `ref` is a surrogate primary key column, such as
// taxes.tax_id, as opposed to a natural key such as citizens.national_id.
bool IsSurrogateKey(ColumnRef ref, const CatalogIndex& catalog) {
  const std::string& name = ref.column->name();
  if (std::ranges::count(ref.relation->primary_key(), name) == 0) return false;
  if (ref.column->is_generated()) return !ref.column->is_computed();
  if (!HasIdSuffix(name)) return false;
  const absl::string_view stem = absl::StripSuffix(
      absl::string_view(name).substr(0, name.size() - 2), "_");
  return !IsSecretName(name) ||
         (absl::StartsWithIgnoreCase(ref.relation->name(), stem) &&
          catalog.GetBaseType(ref.column->type_oid()).category() != "S");
}

// Returns true if `ref` may store the secret values of a table of secrets, such
// as api_keys.value.
bool IsContentOfSecretTable(ColumnRef ref, const CatalogIndex& catalog) {
  const std::string& table = ref.relation->name();
  const std::string& name = ref.column->name();
  if (!IsSecretName(table) && !ContainsWords(table, "key")) return false;
  const std::string& category =
      catalog.GetBaseType(ref.column->type_oid()).category();
  if (category == "N") return HasAnyWord(name, {"value", "code", "number"});
  const bool is_flag_time_or_enum =
      category == "B" || category == "D" || category == "T" || category == "E";
  return !is_flag_time_or_enum && !IsDescriptiveName(name);
}

bool HasSensitiveName(ColumnRef ref, const CatalogIndex& catalog) {
  return IsSensitiveName(ref.column->name()) ||
         IsContentOfSecretTable(ref, catalog);
}

// Returns true if `ref` is a surrogate key, or a foreign key to a surrogate key
// or to a column without a sensitive name.
bool IsJoinKey(ColumnRef ref, const CatalogIndex& catalog) {
  const ColumnRef target = ResolveReferences(ref, catalog);
  return IsSurrogateKey(target, catalog) ||
         (target.column != ResolveViewColumn(ref, catalog).column &&
          !HasSensitiveName(target, catalog));
}

bool HasStatementColumn(const pg::Relation& relation,
                        const CatalogIndex& catalog) {
  return std::ranges::any_of(relation.columns(), [&](const pg::Column& column) {
    const std::string& category =
        catalog.GetBaseType(column.type_oid()).category();
    return (category == "S" || category == "U") &&
           HasAnyWord(column.name(), {"query", "sql", "statement", "command",
                                      "plan", "constvalue"});
  });
}

}  // namespace

std::set<std::string> ListImplicitlyHiddenColumns(const config::Grant& grant,
                                                  const pg::Relation& relation,
                                                  const CatalogIndex& catalog) {
  std::set<std::string> hidden_columns;
  if (grant.include.has_value() || !grant.has_field_rule())
    return hidden_columns;
  absl::flat_hash_set<const pg::Column*> protected_columns;
  std::vector<ColumnRef> candidate_columns;
  for (const pg::Column& column : relation.columns()) {
    const ColumnRef ref{&relation, &column};
    const std::string& name = column.name();
    if (std::ranges::count(grant.exclude, name) == 0 &&
        !grant.masks.contains(name)) {
      if (config::IsColumnListed(grant, name)) continue;
      // A renamed key, such as manager_id_old, is not exempt.
      if (!config::IsHiddenByName(grant, name) ||
          ((IsSecretName(name) || HasIdSuffix(name)) &&
           IsJoinKey(ref, catalog))) {
        candidate_columns.push_back(ref);
        continue;
      }
      hidden_columns.insert(name);
    }
    protected_columns.insert(ResolveViewColumn(ref, catalog).column);
  }
  for (const ColumnRef ref : candidate_columns) {
    if (std::ranges::any_of(ListOrigins(ref, catalog), [&](ColumnRef origin) {
          return protected_columns.contains(origin.column);
        }))
      hidden_columns.insert(ref.column->name());
  }
  return hidden_columns;
}

bool IsSensitiveColumn(const pg::Column& column, const pg::Relation& relation,
                       const CatalogIndex& catalog) {
  return std::ranges::any_of(
      ListOrigins({&relation, &column}, catalog), [&](ColumnRef origin) {
        return !IsJoinKey(origin, catalog) &&
               (HasSensitiveName(origin, catalog) ||
                HasSensitiveName(ResolveReferences(origin, catalog), catalog));
      });
}

bool ContainsStatementText(const pg::Relation& relation,
                           const CatalogIndex& catalog) {
  std::vector<const pg::Relation*> relations = {&relation};
  for (size_t i = 0; i < relations.size(); ++i) {
    if (relations[i]->origin() == pg::ORIGIN_EXTENSION &&
        HasStatementColumn(*relations[i], catalog))
      return true;
    for (const uint32_t oid : relations[i]->view_sources()) {
      const pg::Relation* source = catalog.FindRelationByOid(oid);
      if (source != nullptr && std::ranges::count(relations, source) == 0)
        relations.push_back(source);
    }
  }
  return false;
}

}  // namespace postern::policy
