#ifndef POSTERN_POLICY_SERVICE_APPROVAL_BINDING_H_
#define POSTERN_POLICY_SERVICE_APPROVAL_BINDING_H_

#include "policy-service/approval/row_count.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// Adds guards that roll back `count_plan.counted_write` if it would change more
// rows, or other rows, than the approver was shown, and adds the settings that
// they need to `session`. `approved_effect` is the result of `count_plan` at
// the time of the approval prompt.
void BindToApproval(const RowCountPlan& count_plan,
                    const v1::ApprovedEffect& approved_effect,
                    executor::v1::SessionContext& session);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_APPROVAL_BINDING_H_
