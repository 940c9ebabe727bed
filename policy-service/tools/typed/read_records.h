#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_READ_RECORDS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_READ_RECORDS_H_

#include "absl/status/status.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Plans read_records. See ToolCall for the contract.
absl::Status PlanReadRecords(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_READ_RECORDS_H_
