#include "policy-service/sql/analysis/tool_enablement.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "common/results/failure.h"
#include "policy-service/model/modes.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

absl::Status MakeToolDisabledError(config::ToolId tool) {
  return ToStatus(MakeFailure(
      "ToolDisabled",
      absl::StrCat("This is an operation of ", config::GetToolName(tool),
                   ", which is switched off, and no other tool runs it. An "
                   "operator can switch on ",
                   config::GetToolKeyPath(tool), ".")));
}

absl::Status RequireSqlTool(config::ToolId tool, const config::Config& config) {
  return config.IsToolEnabled(tool) ? absl::OkStatus()
                                    : MakeToolDisabledError(tool);
}

// "dml-tools": false removes the typed tools but does not disable their
// operations.
absl::Status RequireTypedOperation(config::ToolId tool,
                                   const config::Config& config) {
  return config.disabled_typed_tools.contains(tool)
             ? MakeToolDisabledError(tool)
             : absl::OkStatus();
}

config::ToolId GetDiscoveryTool(absl::string_view information_schema_view) {
  if (information_schema_view == "schemata")
    return config::ToolId::kListServices;
  return information_schema_view == "tables"
             ? config::ToolId::kListResources
             : config::ToolId::kDescribeResource;
}

}  // namespace

absl::Status CheckToolsEnabled(const StatementFacts& facts,
                               const ResolvedStatement& resolved,
                               const config::Config& config) {
  const bool is_lifecycle = facts.query_class == QueryClass::kLifecycle;
  const bool runs_routine = is_lifecycle || resolved.calls_volatile_routine;
  if (runs_routine)
    RETURN_IF_ERROR(
        RequireSqlTool(config::ToolId::kRunLifecycleOperation, config));
  // A query still counts as a read if it locks rows or calls a routine.
  if (resolved.writes.empty() && resolved.truncated_tables.empty() &&
      (!runs_routine || !resolved.tables.empty()))
    RETURN_IF_ERROR(RequireSqlTool(config::ToolId::kRunSelectQuery, config));
  if (!is_lifecycle && facts.query_class != QueryClass::kSelect)
    RETURN_IF_ERROR(RequireSqlTool(config::ToolId::kRunMutationQuery, config));
  if (resolved.calls_aggregate)
    RETURN_IF_ERROR(
        RequireTypedOperation(config::ToolId::kAggregateRecords, config));
  for (const TableUse& table : resolved.tables) {
    if (table.entity != nullptr) continue;
    RETURN_IF_ERROR(CheckDiscoveryEnabled(
        GetDiscoveryTool(tree::GetStringView(table.range["relname"])), config));
  }
  return absl::OkStatus();
}

absl::Status CheckDiscoveryEnabled(config::ToolId tool,
                                   const config::Config& config) {
  RETURN_IF_ERROR(RequireSqlTool(tool, config));
  return RequireTypedOperation(config::ToolId::kDescribeEntities, config);
}

}  // namespace postern::policy
