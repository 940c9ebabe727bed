#include "policy-service/tools/tools.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/config/tool_id.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_schema.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/tools/sql_tools.h"
#include "policy-service/tools/typed/overloads.h"
#include "policy-service/tools/typed_tools.h"

namespace postern::policy {
namespace {

using enum Parameter::Type;

Parameter ToParameter(const RoutineParameter& source, std::string name,
                      const CatalogIndex& catalog) {
  const pg::Type& type = catalog.GetBaseType(source.type_oid);
  const pg::Type& element_type =
      type.element_oid() == 0 ? type : catalog.GetBaseType(type.element_oid());
  const std::string exposed_type =
      GetExposedTypeName(element_type.oid(), catalog);
  Parameter parameter{
      std::move(name),
      kString,
      source.description,
      source.is_required(),
      &element_type != &type,
      {element_type.labels().begin(), element_type.labels().end()}};
  if (IsNumericType(exposed_type))
    parameter.type = IsIntegerType(exposed_type) ? kInteger : kNumber;
  if (exposed_type == "boolean") parameter.type = kBoolean;
  if (exposed_type == "json" || exposed_type == "object")
    parameter.type = kObject;
  if (parameter.description.empty())
    parameter.description = absl::StrCat("Of type ", exposed_type, ".");
  return parameter;
}

// Returns the custom tool for `routine`: execute_entity bound to it, with the
// union of the parameters of all overloads.
Tool ToTool(const Entity& routine) {
  Tool tool{config::ToolId::kExecuteEntity, Tool::Effect::kReadOnly,
            routine.name, routine.description};
  if (tool.description.empty())
    tool.description = absl::StrCat("Runs the routine ", routine.name, ".");
  std::map<std::string, size_t> required_counts;
  for (const Overload& overload : routine.overloads) {
    if (IsLifecycle(*overload.function))
      tool.effect = Tool::Effect::kDestructive;
    for (size_t i = 0; i < overload.parameters.size(); ++i) {
      const RoutineParameter& source = overload.parameters[i];
      if (source.is_output) continue;
      const std::string name = GetToolParameterName(source, i);
      if (!required_counts.contains(name))
        tool.parameters.push_back(ToParameter(source, name, *routine.catalog));
      required_counts[name] += source.is_required() ? 1 : 0;
    }
  }
  for (Parameter& parameter : tool.parameters) {
    parameter.is_required =
        required_counts[parameter.name] == routine.overloads.size();
  }
  return tool;
}

Json BuildToolDefinition(absl::string_view name, const Tool& tool) {
  return {{"name", std::string(name)},
          {"title", tool.title},
          {"description", tool.description},
          {"inputSchema", BuildJsonSchema(tool.parameters)},
          {"annotations",
           {{"readOnlyHint", tool.effect == Tool::Effect::kReadOnly},
            {"destructiveHint", tool.effect == Tool::Effect::kDestructive},
            {"idempotentHint", tool.effect <= Tool::Effect::kIdempotent},
            {"openWorldHint",
             tool.id == config::ToolId::kRunSelectQuery ||
                 tool.id == config::ToolId::kRunMutationQuery ||
                 tool.id == config::ToolId::kRunLifecycleOperation}}}};
}

}  // namespace

absl::Span<const Tool> GetBuiltInTools() {
  static const auto& kTools = *new std::vector<Tool>([] {
    std::vector<Tool> tools = BuildTypedTools();
    std::ranges::move(BuildSqlTools(), std::back_inserter(tools));
    return tools;
  }());
  return kTools;
}

std::vector<const Entity*> ListCustomTools(const CompiledPolicy& policy,
                                           const std::string& role) {
  std::vector<const Entity*> routines;
  for (const auto& [name, routine] : policy.custom_tools()) {
    if (policy.config().mcp_enabled && routine->IsGrantedTo(role))
      routines.push_back(routine);
  }
  return routines;
}

std::string ListTools(const CompiledPolicy& policy, const std::string& role) {
  Json definitions = Json::array();
  for (const Tool& tool : GetBuiltInTools()) {
    if (policy.config().IsToolEnabled(tool.id))
      definitions.push_back(
          BuildToolDefinition(config::GetToolName(tool.id), tool));
  }
  for (const Entity* routine : ListCustomTools(policy, role))
    definitions.push_back(
        BuildToolDefinition(routine->custom_tool, ToTool(*routine)));
  return DumpJson(definitions);
}

std::string ComputeToolsDigest(const CompiledPolicy& policy) {
  std::string text = policy.config().version;
  for (const auto& [name, routine] : policy.custom_tools())
    text += DumpJson(BuildToolDefinition(name, ToTool(*routine)));
  return Sha256Hex(text);
}

}  // namespace postern::policy
