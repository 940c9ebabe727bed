#ifndef POSTERN_COMMON_CONFIG_TOOL_ID_H_
#define POSTERN_COMMON_CONFIG_TOOL_ID_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace postern::config {

// The built-in tools. A custom tool has only a name.
enum class ToolId : uint8_t {
  kDescribeEntities,
  kCreateRecord,
  kReadRecords,
  kUpdateRecord,
  kDeleteRecord,
  kExecuteEntity,
  kAggregateRecords,
  kRunSelectQuery,
  kRunMutationQuery,
  kServerInfo,
  kValidateSelectQuery,
  kRunLifecycleOperation,
  kListProviders,
  kListServices,
  kListResources,
  kListMethods,
  kDescribeResource,
  kDescribeMethod,
  kReloadCredentials,
  kQueryLibrarySearch,
  kQueryLibraryGet,
};

// Data API builder's tools, or StackQL's.
enum class ToolFamily : uint8_t { kTyped, kSql };

ToolFamily GetToolFamily(ToolId tool);

// Returns the tools of `family`, in the order of the enum.
std::vector<ToolId> ListToolIds(ToolFamily family);

// Returns the MCP name, such as "read_records".
absl::string_view GetToolName(ToolId tool);

// Returns the built-in tool whose MCP name is `name`, if there is one.
std::optional<ToolId> FindToolId(absl::string_view name);

// Returns the key that enables `tool` in its section, such as "read-records".
std::string GetToolKey(ToolId tool);

// Returns the whole path, such as "runtime.mcp.dml-tools.read-records".
std::string GetToolKeyPath(ToolId tool);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_TOOL_ID_H_
