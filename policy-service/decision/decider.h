#ifndef POSTERN_POLICY_SERVICE_DECISION_DECIDER_H_
#define POSTERN_POLICY_SERVICE_DECISION_DECIDER_H_

#include <optional>

#include "policy-service/model/parameter_slots.h"
#include "policy-service/rules/compiled_policy.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// Returns the decision for `call`. Does no I/O and never fails: every error
// becomes a refusal. Pass its analysis to HashValues() before logging it.
v1::Decision Decide(const CompiledPolicy& policy, const v1::Call& call);

struct TemplateDecision {
  v1::Decision decision;
  // Set if the decision is a plan of one statement that can serve as a
  // template.
  std::optional<ParameterSlots> slots;
};

// Like Decide(), and also returns the slots of the plan.
TemplateDecision DecideWithSlots(const CompiledPolicy& policy,
                                 const v1::Call& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_DECISION_DECIDER_H_
