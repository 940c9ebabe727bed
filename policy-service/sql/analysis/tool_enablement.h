// Disabling a tool disables its operation in every SQL tool. Each error carries
// a Failure.

#ifndef POSTERN_POLICY_SERVICE_SQL_ANALYSIS_TOOL_ENABLEMENT_H_
#define POSTERN_POLICY_SERVICE_SQL_ANALYSIS_TOOL_ENABLEMENT_H_

#include "absl/status/status.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Fails if the statement performs the operation of a disabled tool.
absl::Status CheckToolsEnabled(const StatementFacts& facts,
                               const ResolvedStatement& resolved,
                               const config::Config& config);

// Fails if the discovery tool `tool`, or describe_entities, is disabled.
absl::Status CheckDiscoveryEnabled(config::ToolId tool,
                                   const config::Config& config);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_ANALYSIS_TOOL_ENABLEMENT_H_
