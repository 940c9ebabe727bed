#include "policy-service/tools/discovery/describe_entities.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/write_protection.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/sql/parser/sql_tokens.h"
#include "policy-service/tools/typed/record_values.h"

namespace postern::policy {
namespace {

// Bytes reserved for the response envelope and the truncation message.
constexpr size_t kEnvelopeBytes = 1024;

void AddType(uint32_t type_oid, const CatalogIndex& catalog,
             JsonObjectWriter& json) {
  json.AddString("type", GetExposedTypeName(type_oid, catalog));
  const pg::Type& type = catalog.GetBaseType(type_oid);
  const pg::Type& element_type =
      type.element_oid() == 0 ? type : catalog.GetBaseType(type.element_oid());
  if (element_type.kind() == "e")
    json.AddRaw("values", ToJsonStringArray(element_type.labels()));
}

// Returns true if `field` is generated or masked, and no write action of the
// role may set it.
bool IsReadOnly(const Entity& entity, const Field& field,
                const ToolCall& call) {
  bool is_protected = false;
  for (const Action action : {Action::kCreate, Action::kUpdate}) {
    const Access* access = entity.FindAccess(call.role(), action);
    const Field* effective_field =
        access == nullptr ? nullptr : access->FindEffectiveField(field);
    if (effective_field == nullptr) continue;
    const WriteProtection protection = GetWriteProtection(
        entity, *effective_field, call.role(), action, call.config());
    if (protection == WriteProtection::kNone) return false;
    is_protected |= protection != WriteProtection::kKey;
  }
  return is_protected || field.column->is_generated();
}

std::string DescribeFields(const Entity& entity, const ToolCall& call) {
  const Fields visible_fields = entity.GetVisibleFields(call.role());
  const bool is_key_visible =
      std::ranges::all_of(entity.key, [&](const Field* field) {
        return std::ranges::count(visible_fields, field->index, &Field::index) >
               0;
      });
  const Access* create_access = entity.FindAccess(call.role(), Action::kCreate);
  std::vector<std::string> fields;
  for (const Field* field : visible_fields) {
    JsonObjectWriter json;
    AddType(field->column->type_oid(), *entity.catalog,
            json.AddString("name", field->name));
    json.AddBool("isKey",
                 is_key_visible && std::ranges::count(entity.key, field->index,
                                                      &Field::index) > 0)
        .AddString("description", field->description);
    if (IsReadOnly(entity, *field, call)) json.AddBool("readOnly", true);
    if (field->mask.has_value()) json.AddBool("masked", true);
    if (const Field& stored_field = entity.fields[field->index];
        create_access != nullptr && create_access->Allows(stored_field) &&
        IsRequired(stored_field))
      json.AddBool("required", true);
    if (!call.config().enabled_sql_tools.empty()) {
      json.AddString("sqlName", RenderSqlName({.name = field->column->name()}));
    }
    fields.push_back(json.Finish());
  }
  return ToJsonArray(fields);
}

// Returns the field names of `columns`, or an empty list unless all are visible
// to `role`.
std::vector<std::string> GetVisibleFieldNames(
    const Entity& entity, const std::string& role,
    const google::protobuf::RepeatedPtrField<std::string>& columns) {
  const Fields visible_fields = entity.GetVisibleFields(role);
  std::vector<std::string> names;
  for (const std::string& column : columns) {
    const Field* field = FindColumn(visible_fields, column);
    if (field == nullptr) return {};
    names.push_back(field->name);
  }
  return names;
}

std::vector<std::string> DescribeForeignKeys(const Entity& entity,
                                             const ToolCall& call) {
  std::vector<std::string> keys;
  for (const auto& [key, relation] :
       entity.catalog->GetForeignKeys(*entity.relation)) {
    const std::vector<std::string> referencing_names =
        GetVisibleFieldNames(entity, call.role(), key->columns());
    for (const Entity* target : call.policy().GetEntitiesForObject(*relation)) {
      const std::vector<std::string> referenced_names =
          GetVisibleFieldNames(*target, call.role(), key->target_columns());
      if (referencing_names.empty() || referenced_names.empty()) continue;
      keys.push_back(
          JsonObjectWriter()
              .AddRaw("fields", ToJsonStringArray(referencing_names))
              .AddString("entity", target->name)
              .AddRaw("references", ToJsonStringArray(referenced_names))
              .Finish());
    }
  }
  return keys;
}

std::string DescribeParameters(const Overload& overload,
                               const CatalogIndex& catalog) {
  std::vector<std::string> parameters;
  for (const RoutineParameter& parameter : overload.parameters) {
    if (parameter.is_output) continue;
    const Json default_value =
        ParseJson(parameter.default_json).value_or(Json());
    JsonObjectWriter json;
    AddType(parameter.type_oid, catalog,
            json.AddString("name", parameter.name));
    parameters.push_back(
        json.AddBool("required", parameter.is_required())
            .AddRaw("default", default_value.is_null()
                                   ? "null"
                                   : ToJsonString(ToText(default_value)))
            .AddString("description", parameter.description)
            .Finish());
  }
  return ToJsonArray(parameters);
}

std::vector<std::string> ListOperations(const Entity& entity,
                                        const ToolCall& call) {
  static constexpr std::pair<config::ToolId, Action> kTools[] = {
      {config::ToolId::kCreateRecord, Action::kCreate},
      {config::ToolId::kReadRecords, Action::kRead},
      {config::ToolId::kUpdateRecord, Action::kUpdate},
      {config::ToolId::kDeleteRecord, Action::kDelete},
      {config::ToolId::kExecuteEntity, Action::kExecute},
      {config::ToolId::kAggregateRecords, Action::kRead}};
  std::vector<std::string> tools;
  for (const auto& [tool, action] : kTools) {
    const bool needs_key =
        action == Action::kUpdate || action == Action::kDelete;
    if (call.config().IsToolEnabled(tool) &&
        entity.FindAccess(call.role(), action) != nullptr &&
        !(needs_key && entity.key.empty())) {
      tools.emplace_back(config::GetToolName(tool));
    }
  }
  if (!entity.custom_tool.empty()) tools.push_back(entity.custom_tool);
  return tools;
}

std::string DescribeEntity(const Entity& entity, const ToolCall& call) {
  JsonObjectWriter json;
  json.AddString("name", entity.name)
      .AddString("description", entity.description);
  if (call.GetBoolArgument("nameOnly")) return json.Finish();
  if (!call.config().enabled_sql_tools.empty()) {
    json.AddString("sqlName", RenderSqlName(entity.sql_name));
    if (call.policy().catalogs().size() > 1)
      json.AddString("provider", entity.provider);
  }
  json.AddRaw("fields", DescribeFields(entity, call));
  if (entity.relation == nullptr) {
    std::vector<std::string> overloads;
    overloads.reserve(entity.overloads.size());
    for (const Overload& overload : entity.overloads)
      overloads.push_back(DescribeParameters(overload, *entity.catalog));
    json.AddRaw("parameters", overloads.front());
    if (overloads.size() > 1) json.AddRaw("overloads", ToJsonArray(overloads));
  } else if (const auto keys = DescribeForeignKeys(entity, call);
             !keys.empty()) {
    json.AddRaw("foreignKeys", ToJsonArray(keys));
  }
  std::set<std::string> permissions;
  for (const auto& [action, access] : entity.GetPermissions(call.role())) {
    permissions.insert(absl::AsciiStrToUpper(config::GetActionName(action)));
  }
  return json.AddRaw("permissions", ToJsonStringArray(permissions))
      .AddRaw("operations", ToJsonStringArray(ListOperations(entity, call)))
      .Finish();
}

absl::Status MakeNoEntitiesError(
    const ToolCall& call, const std::vector<absl::string_view>& visible_names) {
  if (const auto requested_names = call.GetStringListArgument("entities");
      !requested_names.empty()) {
    return MakeRefusal(
        "EntitiesNotFound",
        absl::StrCat("There is no entity ", Quote(requested_names.front()), ".",
                     FormatSuggestion(requested_names.front(), visible_names),
                     " Use \"nameOnly\" to list them all."));
  }
  if (!visible_names.empty())
    return MakeRefusal("EntitiesNotFound",
                       "No entity comes after \"after\". Leave it out.");
  const bool has_disabled_entities = std::ranges::any_of(
      call.policy().entities(),
      [&](const Entity& entity) { return entity.IsGrantedTo(call.role()); });
  return MakeRefusal(
      has_disabled_entities ? "AllEntitiesFilteredDmlDisabled"
                            : "NoEntitiesConfigured",
      absl::StrCat(
          "The role ", Quote(call.role()),
          " may use no entity with these tools. See whether tools/list has "
          "others, or ask an operator to grant it some in the config."));
}

}  // namespace

PlannedCall DescribeEntities(const ToolCall& call) {
  std::set<std::string> requested_names;
  for (const absl::string_view name : call.GetStringListArgument("entities"))
    requested_names.insert(absl::AsciiStrToLower(name));
  const absl::string_view after = call.GetStringArgument("after");
  std::vector<absl::string_view> visible_names;
  std::vector<std::string> descriptions;
  absl::string_view last_name;
  size_t response_bytes = kEnvelopeBytes;
  int64_t omitted_count = 0;
  for (const Entity& entity : call.policy().entities()) {
    if (!entity.IsVisibleTo(call.role())) continue;
    visible_names.emplace_back(entity.name);
    if (entity.name <= after ||
        (requested_names.empty()
             ? !entity.is_listed
             : !requested_names.contains(absl::AsciiStrToLower(entity.name)))) {
      continue;
    }
    std::string json = omitted_count == 0 ? DescribeEntity(entity, call) : "";
    response_bytes += EscapeJson(json).size() + 1;
    if (response_bytes > call.byte_limit()) {
      ++omitted_count;
    } else {
      descriptions.push_back(std::move(json));
      last_name = entity.name;
    }
  }
  if (descriptions.empty() && omitted_count == 0)
    return MakeNoEntitiesError(call, visible_names);

  JsonObjectWriter response;
  response.AddRaw("entities", ToJsonArray(descriptions))
      .AddNumber("count", std::ssize(descriptions));
  if (omitted_count > 0) {
    response.AddOptionalString("after", last_name)
        .AddBool("truncated", true)
        .AddString(
            "truncation_reason",
            absl::StrCat(omitted_count, " more would exceed max-response-kb (",
                         call.byte_limit() >> 10,
                         " KB). List names with \"nameOnly\" and ask for a "
                         "few with \"entities\", or pass \"after\" back."));
  }
  executor::v1::Result result;
  result.set_escaped_text(
      EscapeJson(response.AddString("status", "success").Finish()));
  return result;
}

}  // namespace postern::policy
