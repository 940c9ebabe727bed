#ifndef POSTERN_POLICY_SERVICE_APPROVAL_APPROVAL_PROMPT_H_
#define POSTERN_POLICY_SERVICE_APPROVAL_APPROVAL_PROMPT_H_

#include "policy-service/approval/row_count.h"
#include "policy-service/effects/change_tracking.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// Returns the approval prompt for `plan`. The values in `analysis` must not be
// hashed yet. The prompt names only objects visible to the role. Its strings
// are not escaped.
v1::ApprovalPrompt BuildApprovalPrompt(const ToolCall& call,
                                       const audit::v1::Analysis& analysis,
                                       const executor::v1::Plan& plan,
                                       const WriteSummary& summary,
                                       const Relations& changed_relations,
                                       const RowCountPlan& count_plan);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_APPROVAL_APPROVAL_PROMPT_H_
