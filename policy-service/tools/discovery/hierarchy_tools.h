#ifndef POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_HIERARCHY_TOOLS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_HIERARCHY_TOOLS_H_

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// StackQL's discovery tools. A service is a schema, a resource is an entity
// identified by its database name, and a method is an operation that the role
// may use.
PlannedCall ListServices(const ToolCall& call);
PlannedCall ListResources(const ToolCall& call);
PlannedCall ListMethods(const ToolCall& call);
PlannedCall DescribeResource(const ToolCall& call);
PlannedCall DescribeMethod(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_HIERARCHY_TOOLS_H_
