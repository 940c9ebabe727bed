#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_EXECUTE_ENTITY_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_EXECUTE_ENTITY_H_

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Plan execute_entity and custom tool calls, respectively.
PlannedCall PlanExecuteEntity(const ToolCall& call);
PlannedCall PlanCustomTool(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_EXECUTE_ENTITY_H_
