#ifndef POSTERN_POLICY_SERVICE_MODEL_PARAMETER_SLOTS_H_
#define POSTERN_POLICY_SERVICE_MODEL_PARAMETER_SLOTS_H_

#include <cstddef>
#include <limits>
#include <vector>

#include "policy-service/model/condition.h"

namespace postern::policy {

// The parameters of a plan's only statement whose values come from the call.
// The plan is also valid for a call that differs only in these values.
struct ParameterSlots {
  struct LiteralSlot {
    int parameter_index;
    // The byte offset of the literal's token in SQL, or its index in a filter.
    size_t location;
    // The greatest Literal::GetSize() for which the plan is valid.
    size_t max_size = std::numeric_limits<size_t>::max();
  };
  struct ClaimSlot {
    int parameter_index;
    const Condition::Operand* operand;  // Owned by the compiled policy.
  };

  std::vector<LiteralSlot> literals;  // In order of location.
  std::vector<ClaimSlot> claims;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_PARAMETER_SLOTS_H_
