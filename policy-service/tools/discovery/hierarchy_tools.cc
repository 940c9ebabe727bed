#include "policy-service/tools/discovery/hierarchy_tools.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/tool_id.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/modes.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/write_protection.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/providers.h"
#include "policy-service/planning/static_result.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/analysis/tool_enablement.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

using Entities = std::vector<const Entity*>;

struct Method {
  std::string name;
  const char* verb;
  OrderedJson parameters = OrderedJson::array();
};

// Returns the `items` whose name equals the call's argument `argument_name`.
// `list_tool` is the tool that lists the valid names.
template <typename Item, typename NameGetter>
absl::StatusOr<std::vector<Item>> FilterByName(const ToolCall& call,
                                               const char* argument_name,
                                               config::ToolId list_tool,
                                               std::vector<Item> items,
                                               NameGetter get_name) {
  const absl::string_view requested_name =
      call.GetStringArgument(argument_name);
  if (requested_name.empty())
    return MakeRefusal(
        "InvalidArguments",
        absl::StrCat("\"", argument_name, "\" is required. ",
                     config::GetToolName(list_tool), " gives the names."));
  std::vector<absl::string_view> names;
  names.reserve(items.size());
  for (const Item& item : items) names.emplace_back(get_name(item));
  if (std::ranges::count(names, requested_name) == 0) {
    return MakeRefusal(
        "EntityNotFound",
        absl::StrCat("There is no ", argument_name, " ", Quote(requested_name),
                     ".", FormatSuggestion(requested_name, names), " ",
                     config::GetToolName(list_tool), " gives the names."));
  }
  std::erase_if(items, [&](const Item& item) {
    return get_name(item) != requested_name;
  });
  return items;
}

absl::StatusOr<Entities> FindService(const ToolCall& call) {
  RETURN_IF_ERROR(CheckDiscoveryEnabled(call.GetToolId(), call.config()));
  ASSIGN_OR_RETURN(const std::string provider, ChooseProvider(call));
  return FilterByName(call, "service", config::ToolId::kListServices,
                      ListSqlEntities(MakeRoleContext(call, provider)),
                      [](const Entity* entity) -> absl::string_view {
                        return entity->sql_name.schema;
                      });
}

// A table and a routine can share a name.
absl::StatusOr<Entities> FindResource(const ToolCall& call) {
  ASSIGN_OR_RETURN(Entities entities, FindService(call));
  return FilterByName(call, "resource", config::ToolId::kListResources,
                      std::move(entities),
                      [](const Entity* entity) -> absl::string_view {
                        return entity->sql_name.name;
                      });
}

void AddParameter(Method& method, const std::string& name, uint32_t type_oid,
                  const char* param_type, const std::string& description,
                  const Entity& entity) {
  method.parameters.push_back(
      {{"name", name},
       {"type", GetSqlTypeName(type_oid, *entity.catalog)},
       {"param_type", param_type},
       {"shape", GetExposedTypeName(type_oid, *entity.catalog)},
       {"description", description}});
}

void AddTableMethods(const Entity& entity, const ToolCall& call,
                     std::vector<Method>& methods) {
  static constexpr std::tuple<Action, const char*, const char*> kMethods[] = {
      {Action::kRead, "select", "SELECT"},
      {Action::kCreate, "insert", "INSERT"},
      {Action::kUpdate, "update", "UPDATE"},
      {Action::kDelete, "delete", "DELETE"}};
  for (const auto& [action, name, verb] : kMethods) {
    const Access* access = entity.FindAccess(call.role(), action);
    if (access == nullptr) continue;
    Method& method = methods.emplace_back(name, verb);
    if (action == Action::kDelete) continue;
    for (const Field* field : access->fields) {
      if (action != Action::kRead &&
          GetWriteProtection(entity, *field, call.role(), action,
                             call.config()) != WriteProtection::kNone)
        continue;
      const char* param_type = action == Action::kRead ? "output"
                               : action == Action::kCreate && IsRequired(*field)
                                   ? "input_required"
                                   : "input_optional";
      AddParameter(method, field->column->name(), field->column->type_oid(),
                   param_type, field->description, entity);
    }
  }
}

void AddRoutineMethods(const Entity& entity, std::vector<Method>& methods) {
  int overload_count = 0;
  for (const Overload& overload : entity.overloads) {
    Method& method = methods.emplace_back(
        ++overload_count == 1 ? "exec" : absl::StrCat("exec_", overload_count),
        IsLifecycle(*overload.function) ? "EXEC" : "SELECT");
    for (const RoutineParameter& parameter : overload.parameters) {
      const char* param_type = parameter.is_output         ? "output"
                               : parameter.has_sql_default ? "input_optional"
                                                           : "input_required";
      AddParameter(method, parameter.name, parameter.type_oid, param_type,
                   parameter.description, entity);
    }
    if (overload.function->kind() != "p")
      AddParameter(method, entity.sql_name.name,
                   overload.function->return_oid(), "output", "", entity);
  }
}

absl::StatusOr<std::vector<Method>> FindMethods(const ToolCall& call) {
  ASSIGN_OR_RETURN(const Entities entities, FindResource(call));
  std::vector<Method> methods;
  for (const Entity* entity : entities)
    entity->relation != nullptr ? AddTableMethods(*entity, call, methods)
                                : AddRoutineMethods(*entity, methods);
  return methods;
}

const char* GetResourceType(const Entity& entity) {
  if (entity.relation == nullptr) return "routine";
  return entity.relation->kind() == "v" || entity.relation->kind() == "m"
             ? "view"
             : "table";
}

}  // namespace

PlannedCall ListServices(const ToolCall& call) {
  RETURN_IF_ERROR(CheckDiscoveryEnabled(call.GetToolId(), call.config()));
  ASSIGN_OR_RETURN(const std::string provider, ChooseProvider(call));
  OrderedJson rows = OrderedJson::array();
  for (const Entity* entity :
       ListSqlEntities(MakeRoleContext(call, provider))) {
    const std::string& schema = entity->sql_name.schema;
    if (rows.empty() || rows.back()["name"] != schema)
      rows.push_back({{"id", absl::StrCat(provider, ".", schema)},
                      {"name", schema},
                      {"title", schema}});
  }
  return RespondWithRows(call, std::move(rows));
}

PlannedCall ListResources(const ToolCall& call) {
  ASSIGN_OR_RETURN(const Entities entities, FindService(call));
  OrderedJson rows = OrderedJson::array();
  for (const Entity* entity : entities)
    rows.push_back({{"name", entity->sql_name.name},
                    {"type", GetResourceType(*entity)},
                    {"description", entity->description}});
  return RespondWithRows(call, std::move(rows));
}

PlannedCall ListMethods(const ToolCall& call) {
  ASSIGN_OR_RETURN(const std::vector<Method> methods, FindMethods(call));
  OrderedJson rows = OrderedJson::array();
  for (const Method& method : methods) {
    std::vector<std::string> required_names;
    for (const OrderedJson& parameter : method.parameters) {
      if (parameter["param_type"] == "input_required")
        required_names.push_back(parameter["name"]);
    }
    rows.push_back({{"MethodName", method.name},
                    {"RequiredParams", absl::StrJoin(required_names, ",")},
                    {"SQLVerb", method.verb}});
  }
  return RespondWithRows(call, std::move(rows));
}

PlannedCall DescribeResource(const ToolCall& call) {
  ASSIGN_OR_RETURN(const Entities entities, FindResource(call));
  const Entity& entity = *entities.front();
  std::vector<Method> methods(1);
  for (const Field* field : entity.GetVisibleFields(call.role()))
    AddParameter(methods[0], field->column->name(), field->column->type_oid(),
                 "", field->description, entity);
  AddRoutineMethods(entity, methods);
  OrderedJson rows =
      std::move(methods[entity.relation == nullptr ? 1 : 0].parameters);
  for (OrderedJson& row : rows) {
    row.erase("param_type");
    row.erase("shape");
  }
  return RespondWithRows(call, std::move(rows), "Resource");
}

PlannedCall DescribeMethod(const ToolCall& call) {
  ASSIGN_OR_RETURN(std::vector<Method> methods, FindMethods(call));
  ASSIGN_OR_RETURN(methods,
                   FilterByName(call, "method", config::ToolId::kListMethods,
                                std::move(methods),
                                [](const Method& method) -> absl::string_view {
                                  return method.name;
                                }));
  return RespondWithRows(call, std::move(methods.front().parameters), "Method");
}

}  // namespace postern::policy
