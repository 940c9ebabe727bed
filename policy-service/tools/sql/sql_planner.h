#ifndef POSTERN_POLICY_SERVICE_TOOLS_SQL_SQL_PLANNER_H_
#define POSTERN_POLICY_SERVICE_TOOLS_SQL_SQL_PLANNER_H_

#include <string>

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// The planners of the tools that take SQL.
PlannedCall PlanSelectQuery(const ToolCall& call);
PlannedCall PlanValidation(const ToolCall& call);
PlannedCall PlanMutationQuery(const ToolCall& call);
PlannedCall PlanLifecycleOperation(const ToolCall& call);

// Returns false if, in every data source, `sql` references an object that the
// role may not use.
bool MayUseReferencedObjects(const std::string& sql, const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_SQL_SQL_PLANNER_H_
