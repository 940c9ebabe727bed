#include "common/config/tool_id.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"

namespace postern::config {
namespace {

struct ToolInfo {
  ToolId id;
  ToolFamily family;
  absl::string_view name;
};

constexpr ToolInfo kTools[] = {
    {ToolId::kDescribeEntities, ToolFamily::kTyped, "describe_entities"},
    {ToolId::kCreateRecord, ToolFamily::kTyped, "create_record"},
    {ToolId::kReadRecords, ToolFamily::kTyped, "read_records"},
    {ToolId::kUpdateRecord, ToolFamily::kTyped, "update_record"},
    {ToolId::kDeleteRecord, ToolFamily::kTyped, "delete_record"},
    {ToolId::kExecuteEntity, ToolFamily::kTyped, "execute_entity"},
    {ToolId::kAggregateRecords, ToolFamily::kTyped, "aggregate_records"},
    {ToolId::kRunSelectQuery, ToolFamily::kSql, "run_select_query"},
    {ToolId::kRunMutationQuery, ToolFamily::kSql, "run_mutation_query"},
    {ToolId::kServerInfo, ToolFamily::kSql, "server_info"},
    {ToolId::kValidateSelectQuery, ToolFamily::kSql, "validate_select_query"},
    {ToolId::kRunLifecycleOperation, ToolFamily::kSql,
     "run_lifecycle_operation"},
    {ToolId::kListProviders, ToolFamily::kSql, "list_providers"},
    {ToolId::kListServices, ToolFamily::kSql, "list_services"},
    {ToolId::kListResources, ToolFamily::kSql, "list_resources"},
    {ToolId::kListMethods, ToolFamily::kSql, "list_methods"},
    {ToolId::kDescribeResource, ToolFamily::kSql, "describe_resource"},
    {ToolId::kDescribeMethod, ToolFamily::kSql, "describe_method"},
    {ToolId::kReloadCredentials, ToolFamily::kSql, "reload_credentials"},
    {ToolId::kQueryLibrarySearch, ToolFamily::kSql, "query_library_search"},
    {ToolId::kQueryLibraryGet, ToolFamily::kSql, "query_library_get"},
};

// A ToolId is an index into the table.
static_assert(std::ranges::is_sorted(kTools, {}, &ToolInfo::id) &&
              std::size(kTools) ==
                  static_cast<size_t>(ToolId::kQueryLibraryGet) + 1);

}  // namespace

ToolFamily GetToolFamily(ToolId tool) {
  return kTools[static_cast<size_t>(tool)].family;
}

std::vector<ToolId> ListToolIds(ToolFamily family) {
  std::vector<ToolId> ids;
  for (const ToolInfo& tool : kTools) {
    if (tool.family == family) ids.push_back(tool.id);
  }
  return ids;
}

absl::string_view GetToolName(ToolId tool) {
  return kTools[static_cast<size_t>(tool)].name;
}

std::optional<ToolId> FindToolId(absl::string_view name) {
  const ToolInfo* tool = std::ranges::find(kTools, name, &ToolInfo::name);
  return tool == std::end(kTools) ? std::nullopt : std::optional(tool->id);
}

std::string GetToolKey(ToolId tool) {
  return absl::StrReplaceAll(GetToolName(tool), {{"_", "-"}});
}

std::string GetToolKeyPath(ToolId tool) {
  return absl::StrCat(GetToolFamily(tool) == ToolFamily::kSql
                          ? "runtime.mcp.sql-tools."
                          : "runtime.mcp.dml-tools.",
                      GetToolKey(tool));
}

}  // namespace postern::config
