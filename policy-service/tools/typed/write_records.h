#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_WRITE_RECORDS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_WRITE_RECORDS_H_

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Plan create_record, update_record and delete_record, respectively.
PlannedCall PlanCreateRecord(const ToolCall& call);
PlannedCall PlanUpdateRecord(const ToolCall& call);
PlannedCall PlanDeleteRecord(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_WRITE_RECORDS_H_
