#include "policy-service/sql/resolver/relation_check.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_tokens.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

absl::Status MakeTableNotFoundError(const SqlName& name,
                                    const RoleContext& context) {
  std::vector<absl::string_view> names;
  std::vector<const Entity*> visible_entities;
  for (const Entity& entity : context.policy.entities()) {
    if (entity.relation == nullptr || entity.catalog != &context.catalog ||
        !entity.IsVisibleTo(context.role))
      continue;
    names.emplace_back(entity.sql_name.name);
    visible_entities.push_back(&entity);
  }
  const std::optional<size_t> nearest_index =
      FindClosestMatch(name.name, names);
  const std::string hint =
      nearest_index.has_value()
          ? absl::StrCat(
                " Did you mean ",
                RenderSqlName(visible_entities[*nearest_index]->sql_name), "?")
          : "";
  return MakeRefusal("EntityNotFound",
                     absl::StrCat("The table or view ", Quote(name.ToString()),
                                  " does not exist, or the role ",
                                  Quote(context.role), " may not use it.", hint,
                                  " describe_entities lists what there is."));
}

}  // namespace

absl::StatusOr<const Entity*> FindTable(const SqlName& name,
                                        const RoleContext& context) {
  const pg::Relation* relation = context.catalog.FindRelation(name);
  if (relation == nullptr) return MakeTableNotFoundError(name, context);
  if (relation->origin() == pg::ORIGIN_BUILT_IN) {
    return MakeRefusal(
        "PermissionDenied",
        absl::StrCat("System catalogs such as ", Quote(name.ToString()),
                     " cannot be used. describe_entities lists the "
                     "tables and their columns, as do SHOW TABLES, DESCRIBE "
                     "and information_schema.tables and .columns."));
  }
  const absl::Span<const Entity* const> entities =
      context.policy.GetEntitiesForObject(*relation);
  if (std::ranges::all_of(entities, [&](const Entity* entity) {
        return !entity->IsVisibleTo(context.role);
      })) {
    return MakeTableNotFoundError(name, context);
  }
  for (const Entity* entity : entities) {
    if (!std::ranges::equal(entity->GetPermissions(context.role),
                            entities.front()->GetPermissions(context.role),
                            [](const auto& a, const auto& b) {
                              return a.first == b.first &&
                                     a.second.summary == b.second.summary;
                            })) {
      return MakeRefusal(
          "PermissionDenied",
          absl::StrCat("SQL cannot be used on ", Quote(name.ToString()),
                       ": it has more than one set of rules. Use "
                       "the typed tools, such as read_records."));
    }
  }
  return entities.front();
}

absl::StatusOr<std::vector<const Entity*>> ListTablesToTruncate(
    const Entity& target, bool is_cascade, const RoleContext& context) {
  const auto may_truncate = [&](const Entity& entity) {
    const Access* access = entity.FindAccess(context.role, Action::kDelete);
    return access != nullptr && !access->row_rule.has_value() &&
           !entity.relation->has_row_security();
  };
  if (!may_truncate(target)) {
    return MakeRefusal("PermissionDenied",
                       "TRUNCATE cannot enforce the role's row rule or row "
                       "security. Use DELETE.");
  }
  std::vector<const Entity*> tables = {&target};
  absl::flat_hash_set<uint32_t> seen_oids = {target.relation->oid()};
  for (size_t i = 0; is_cascade && i < tables.size(); ++i) {
    for (const pg::ForeignKeyReference* key :
         context.catalog.ListReferencingKeys(*tables[i]->relation)) {
      const pg::Relation* child =
          context.catalog.FindRelationByOid(key->relation_oid());
      if (child == nullptr || !seen_oids.insert(child->oid()).second) continue;
      const absl::StatusOr<const Entity*> entity = FindTable(
          {.schema = child->schema(), .name = child->name()}, context);
      if (!entity.ok() || !may_truncate(**entity)) {
        return MakeRefusal(
            "PermissionDenied",
            absl::StrCat("CASCADE would empty a table that the role ",
                         Quote(context.role),
                         " may not delete from. Use DELETE."));
      }
      tables.push_back(*entity);
    }
  }
  return tables;
}

bool CanReadAllColumns(const pg::Relation& relation,
                       const RoleContext& context) {
  const absl::Span<const Entity* const> entities =
      context.policy.GetEntitiesForObject(relation);
  return !entities.empty() &&
         std::ranges::all_of(entities, [&](const Entity* entity) {
           const Access* read_access =
               entity->FindAccess(context.role, Action::kRead);
           return read_access != nullptr && !read_access->has_field_rule;
         });
}

absl::Status MakeColumnNotWritableError(absl::string_view column,
                                        const Fields& allowed_fields,
                                        const TableUse& table,
                                        absl::string_view verb,
                                        const std::string& role) {
  std::vector<absl::string_view> names;
  for (const Field* field : allowed_fields)
    names.emplace_back(field->column->name());
  return MakeRefusal(
      "PermissionDenied",
      absl::StrCat(Quote(tree::GetStringView(table.range["relname"])),
                   " has no column ", Quote(column), " that the role ",
                   Quote(role), " may ", verb, ".",
                   FormatSuggestionOrList(column, names)));
}

absl::Status MakeColumnNotFoundError(absl::string_view name,
                                     const std::vector<Column>& columns,
                                     const std::string& role,
                                     absl::string_view hint) {
  std::vector<absl::string_view> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  return MakeRefusal(
      "BadRequest",
      absl::StrCat(
          "The column ", Quote(name), " does not exist, or the role ",
          Quote(role), " may not read it.",
          FormatSuggestionOrList(name.substr(name.rfind('.') + 1), names),
          hint));
}

}  // namespace postern::policy
