#ifndef POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_DESCRIBE_ENTITIES_H_
#define POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_DESCRIBE_ENTITIES_H_

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Returns the result of describe_entities from the compiled policy, without
// database access.
PlannedCall DescribeEntities(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_DISCOVERY_DESCRIBE_ENTITIES_H_
