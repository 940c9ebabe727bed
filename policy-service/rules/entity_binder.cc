#include "policy-service/rules/entity_binder.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "policy-service/filter/filter.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/rules/diagnostics.h"
#include "policy-service/rules/sensitive_columns.h"

namespace postern::policy {
namespace {

// Returns true if the typed tool for `action` is disabled, which also disables
// the action in SQL.
bool IsActionDisabled(Action action, const config::Config& config) {
  static constexpr config::ToolId kTools[] = {
      config::ToolId::kCreateRecord, config::ToolId::kReadRecords,
      config::ToolId::kUpdateRecord, config::ToolId::kDeleteRecord,
      config::ToolId::kExecuteEntity};
  return config.disabled_typed_tools.contains(
      kTools[static_cast<size_t>(action)]);
}

absl::StatusOr<Field*> FindFieldByColumn(Entity& entity,
                                         const std::string& column) {
  std::vector<absl::string_view> names;
  for (Field& field : entity.fields) {
    if (field.column->name() == column) return &field;
    names.emplace_back(field.column->name());
  }
  return absl::NotFoundError(absl::StrCat(
      "The relation has no column ", Quote(column), " that the login may read.",
      FormatSuggestion(column, names)));
}

absl::StatusOr<Fields> FindFieldsByColumns(
    Entity& entity, const std::vector<std::string>& columns) {
  Fields fields;
  for (const std::string& column : columns) {
    ASSIGN_OR_RETURN(fields.emplace_back(), FindFieldByColumn(entity, column));
  }
  return fields;
}

absl::Status BindFields(const config::Entity& source, Entity& entity) {
  const pg::Relation& relation = *entity.relation;
  for (const pg::Column& column : relation.columns()) {
    if (relation.may_select() && !column.may_select()) continue;
    entity.fields.push_back(
        {column.name(), column.comment(), &column, entity.fields.size()});
  }
  // Iterate in reverse, so that the first entry for a column takes precedence.
  for (auto configured = source.fields.rbegin();
       configured != source.fields.rend(); ++configured) {
    ASSIGN_OR_RETURN(Field * field,
                     FindFieldByColumn(entity, configured->column));
    if (!configured->alias.empty()) field->name = configured->alias;
    if (!configured->description.empty())
      field->description = configured->description;
  }
  absl::flat_hash_set<absl::string_view> names;
  for (const Field& field : entity.fields) {
    if (!names.insert(field.name).second) {
      return absl::AlreadyExistsError(
          absl::StrCat("Two fields are named ", Quote(field.name), "."));
    }
  }
  ASSIGN_OR_RETURN(entity.key, FindFieldsByColumns(entity, source.key_columns));
  if (entity.key.empty()) {
    entity.has_primary_key = true;
    entity.key = FindFieldsByColumns(entity, {relation.primary_key().begin(),
                                              relation.primary_key().end()})
                     .value_or(Fields());
  }
  return absl::OkStatus();
}

absl::Status BindRelation(const config::Entity& source, Entity& entity) {
  entity.relation = entity.catalog->FindRelation(entity.sql_name);
  if (entity.relation == nullptr || !IsUserTableOrView(*entity.relation)) {
    return absl::NotFoundError(
        absl::StrCat("The database has no table or view ",
                     Quote(entity.sql_name.ToString()), "."));
  }
  entity.sql_name.schema = entity.relation->schema();
  if (entity.description.empty())
    entity.description = entity.relation->comment();
  return BindFields(source, entity);
}

Overload BindOverload(const pg::Function& function,
                      const config::Entity& source) {
  Overload overload{&function};
  const int argument_count = function.argument_oids_size();
  for (int i = 0; i < argument_count; ++i) {
    RoutineParameter parameter{
        .name = function.argument_names(i),
        .sql_name = function.argument_names(i),
        .type_oid = function.argument_oids(i),
        .is_output = function.argument_is_output(i),
        .has_sql_default =
            std::cmp_less_equal(argument_count - i, function.default_count())};
    if (parameter.name.empty()) parameter.name = absl::StrCat("arg", i + 1);
    const auto configured = std::ranges::find(source.parameters, parameter.name,
                                              &config::Parameter::name);
    if (configured != source.parameters.end()) {
      parameter.description = configured->description;
      parameter.default_json = configured->default_json;
      if (!configured->required && parameter.is_required())
        parameter.default_json = "null";
    }
    overload.parameters.push_back(std::move(parameter));
  }
  return overload;
}

absl::Status BindRoutine(const config::Entity& source, Entity& entity) {
  SqlName& name = entity.sql_name;
  for (const pg::Function* routine : entity.catalog->FindFunctions(name)) {
    if (routine->origin() == pg::ORIGIN_BUILT_IN) continue;
    if (name.schema.empty()) name.schema = routine->schema();
    if (routine->schema() == name.schema)
      entity.overloads.push_back(BindOverload(*routine, source));
  }
  if (entity.overloads.empty()) {
    return absl::NotFoundError(absl::StrCat("The database has no routine ",
                                            Quote(name.ToString()), "."));
  }
  if (entity.description.empty())
    entity.description = entity.overloads.front().function->comment();
  std::vector<absl::string_view> names;
  for (const Overload& overload : entity.overloads) {
    for (const RoutineParameter& parameter : overload.parameters)
      names.emplace_back(parameter.name);
  }
  for (const config::Parameter& configured : source.parameters) {
    if (std::ranges::count(names, configured.name) > 0) continue;
    return absl::NotFoundError(
        absl::StrCat("The routine has no parameter ", Quote(configured.name),
                     ".", FormatSuggestionOrList(configured.name, names)));
  }
  return absl::OkStatus();
}

const Field* AddMaskedField(const Field& field, config::Mask mask,
                            const CatalogIndex& catalog, Access& access) {
  auto masked_field =
      std::make_shared<Access::MaskedField>(Access::MaskedField{field});
  masked_field->column.set_name(field.column->name());
  masked_field->column.set_type_oid(
      catalog.FindType({.schema = "pg_catalog", .name = "text"})->oid());
  masked_field->column.set_is_generated(field.column->is_generated());
  masked_field->field.column = &masked_field->column;
  masked_field->field.mask = mask;
  return &access.masked_fields.emplace_back(std::move(masked_field))->field;
}

std::string SummarizeAccess(const Access& access, const Entity& entity) {
  std::string summary = "all columns";
  if (access.fields.size() < entity.fields.size() ||
      !access.masked_fields.empty()) {
    summary = absl::StrCat(
        "columns (",
        absl::StrJoin(
            access.fields, ", ",
            [](std::string* out, const Field* field) {
              *out += QuoteIdentifier(field->column->name());
              if (field->mask.has_value())
                absl::StrAppend(
                    out, " as ",
                    config::GetMaskNames()[static_cast<size_t>(*field->mask)]);
            }),
        ")");
  }
  return absl::StrCat(summary, " of ",
                      access.row_rule.has_value()
                          ? "rows where " + access.row_rule->ToString()
                          : "all rows");
}

// Compiles the conjunction of `rules`. Each rule is first compiled separately,
// which requires its parentheses to balance.
absl::StatusOr<Condition> CompileRowRules(const std::vector<std::string>& rules,
                                          const Entity& entity) {
  if (rules.size() == 1) return CompileRowRule(rules.front(), entity);
  for (const std::string& rule : rules)
    RETURN_IF_ERROR(CompileRowRule(rule, entity).status());
  return CompileRowRule(absl::StrCat("(", absl::StrJoin(rules, ") and ("), ")"),
                        entity);
}

// Compiles the grants of one entity's roles.
class GrantCompiler {
 public:
  explicit GrantCompiler(Entity& entity) : entity_(entity) {}

  absl::StatusOr<RolePermissions> CompileGrants(const std::string& role,
                                                const config::Grants& grants) {
    RolePermissions permissions;
    std::set<std::string> all_hidden_columns;
    for (const auto& [action, grant] : grants) {
      ASSIGN_OR_RETURN(permissions[action], CompileGrant(action, grant));
      if (action == Action::kDelete || !grant.has_field_rule()) continue;
      const std::set<std::string>& hidden_columns = GetHiddenColumns(grant);
      all_hidden_columns.insert(hidden_columns.begin(), hidden_columns.end());
    }
    if (!all_hidden_columns.empty())
      roles_by_hidden_columns_[all_hidden_columns].push_back(role);
    return permissions;
  }

  void ReportHiddenColumns(Diagnostics& diagnostics) const {
    for (const auto& [columns, roles] : roles_by_hidden_columns_) {
      diagnostics.AddNotice(
          entity_.source_location, entity_.name,
          absl::StrCat(
              "also hides ", absl::StrJoin(columns, ", "), " from ",
              FormatRoles(roles),
              ". Each looks like a secret, or like a copy of a protected "
              "column. To show one, name it, as in \"include\": [\"*\", ",
              Quote(*columns.begin()), "]."));
    }
  }

 private:
  // Many roles and actions share a field rule, so the result is cached.
  const std::set<std::string>& GetHiddenColumns(const config::Grant& grant) {
    const auto [entry, is_new] = hidden_columns_by_rule_.try_emplace(
        {grant.include.has_value(), grant.exclude, grant.named_columns,
         grant.masks});
    if (is_new) {
      entry->second = ListImplicitlyHiddenColumns(grant, *entity_.relation,
                                                  *entity_.catalog);
    }
    return entry->second;
  }

  absl::Status CompileFieldRule(Action action, const config::Grant& grant,
                                Access& access) {
    ASSIGN_OR_RETURN(const Fields named_fields,
                     FindFieldsByColumns(entity_, grant.named_columns));
    RETURN_IF_ERROR(FindFieldsByColumns(entity_, grant.exclude).status());
    for (const auto& [column, mask] : grant.masks)
      RETURN_IF_ERROR(FindFieldByColumn(entity_, column).status());
    const std::set<std::string>& hidden_columns = GetHiddenColumns(grant);
    access.has_field_rule = grant.include.has_value();
    access.includes_all = !grant.include.has_value();
    for (const Field& field : entity_.fields) {
      const std::string& column = field.column->name();
      if ((grant.include.has_value() &&
           std::ranges::count(*grant.include, column) == 0) ||
          std::ranges::count(grant.exclude, column) > 0 ||
          hidden_columns.contains(column)) {
        access.has_field_rule = true;
        continue;
      }
      if (std::ranges::count(named_fields, &field) > 0)
        access.named_fields.push_back(&field);
      const auto mask = grant.masks.find(column);
      const bool is_masked =
          action == Action::kRead && mask != grant.masks.end();
      access.has_field_rule |= is_masked;
      access.fields.push_back(
          is_masked
              ? AddMaskedField(field, mask->second, *entity_.catalog, access)
              : &field);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Access> CompileGrant(Action action,
                                      const config::Grant& grant) {
    if (!grant.error.empty()) return absl::InvalidArgumentError(grant.error);
    Access access;
    if (entity_.relation == nullptr) {
      if (!grant.has_field_rule()) return access;
      return absl::InvalidArgumentError(
          "A routine has no fields to include or exclude.");
    }
    RETURN_IF_ERROR(CompileFieldRule(action, grant, access));
    if (!grant.row_rules.empty()) {
      ASSIGN_OR_RETURN(access.row_rule,
                       CompileRowRules(grant.row_rules, entity_));
    }
    access.summary = SummarizeAccess(access, entity_);
    return access;
  }

  using FieldRule =
      std::tuple<bool, std::vector<std::string>, std::vector<std::string>,
                 std::map<std::string, config::Mask>>;

  Entity& entity_;
  std::map<FieldRule, std::set<std::string>> hidden_columns_by_rule_;
  std::map<std::set<std::string>, std::vector<std::string>>
      roles_by_hidden_columns_;
};

}  // namespace

absl::StatusOr<Entity> BindEntity(const config::Entity& source,
                                  const config::Config& config,
                                  const CatalogIndex& catalog,
                                  Diagnostics& diagnostics) {
  Entity entity;
  entity.name = source.name;
  entity.description = source.description;
  entity.provider = source.provider;
  entity.catalog = &catalog;
  entity.sql_name = {.schema = source.schema, .name = source.object};
  entity.custom_tool = source.custom_tool;
  entity.allows_cascade = source.allows_cascade;
  entity.bypasses_row_security = source.bypasses_row_security;
  entity.source_location = source.source_location;
  RETURN_IF_ERROR(source.is_routine ? BindRoutine(source, entity)
                                    : BindRelation(source, entity));
  entity.is_listed = !config.exposes_whole_database || source.is_routine ||
                     !entity.relation->is_partition();

  const bool is_materialized_view =
      !source.is_routine && entity.relation->kind() == "m";
  GrantCompiler compiler(entity);
  for (const auto& [role, grants] : source.permissions) {
    absl::StatusOr<RolePermissions> compiled_permissions =
        compiler.CompileGrants(role, grants);
    if (!compiled_permissions.ok()) {
      diagnostics.AddError(
          source.source_location, source.name,
          absl::StrCat("is closed to the role ", Quote(role), ". ",
                       compiled_permissions.status().message()));
    }
    // A disabled role needs an empty entry, or it would inherit permissions.
    RolePermissions& permissions = entity.permissions[role] =
        std::move(compiled_permissions).value_or(RolePermissions());
    entity.is_granted_by_role[role] = !permissions.empty();
    std::erase_if(permissions, [&](const auto& permission) {
      return !source.enabled || IsActionDisabled(permission.first, config) ||
             (is_materialized_view && permission.first != Action::kRead);
    });
  }
  compiler.ReportHiddenColumns(diagnostics);
  return entity;
}

}  // namespace postern::policy
