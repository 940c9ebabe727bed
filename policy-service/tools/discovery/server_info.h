#ifndef POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_SERVER_INFO_H_
#define POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_SERVER_INFO_H_

#include <string>

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Returns the session time zone shared by all data sources, or "" if their time
// zones differ.
std::string FindCommonTimeZone(const CompiledPolicy& policy);

// Returns the result of server_info.
PlannedCall DescribeServer(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_SERVER_INFO_H_
