#ifndef POSTERN_POLICY_SERVICE_DECISION_WRITE_PLANNER_H_
#define POSTERN_POLICY_SERVICE_DECISION_WRITE_PLANNER_H_

#include <optional>

#include "absl/status/statusor.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// Extends the write `plan` based on everything that it can modify: adds the
// guards that enforce the policies and the approval, and the tracking of
// indirect changes. Returns the approval prompt if `requires_approval` is true.
// An error carries a Failure.
absl::StatusOr<std::optional<v1::ApprovalPrompt>> PlanWriteEffect(
    const ToolCall& call, const audit::v1::Analysis& analysis,
    const WriteSummary& summary, bool requires_approval,
    executor::v1::Plan& plan);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_DECISION_WRITE_PLANNER_H_
