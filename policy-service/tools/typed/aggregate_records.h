#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_AGGREGATE_RECORDS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_AGGREGATE_RECORDS_H_

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Plans aggregate_records.
PlannedCall PlanAggregateRecords(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_AGGREGATE_RECORDS_H_
