#ifndef POSTERN_POLICY_SERVICE_CACHE_PLAN_TEMPLATE_H_
#define POSTERN_POLICY_SERVICE_CACHE_PLAN_TEMPLATE_H_

#include <cstddef>
#include <vector>

#include "policy-service/cache/normalized_text.h"
#include "policy-service/model/parameter_slots.h"
#include "policy-service/rules/compiled_policy.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// A decision that is reused for calls of the same role and shape, with each
// call's literals and claims. Not thread-safe.
class PlanTemplate {
 public:
  // `decision` and `slots` are those of a call whose text is `normalized`.
  PlanTemplate(v1::Decision decision, ParameterSlots slots,
               const NormalizedText& normalized);

  // The indexes in NormalizedText::literals of the literals that are not
  // parameters. A call must have the same values there.
  const std::vector<size_t>& fixed_indexes() const { return fixed_indexes_; }

  // Returns the decision with the parameters of `caller` and `normalized`, or
  // null if they need another plan or a refusal. The pointer is valid until the
  // next call. The analysis keeps the text of an earlier call.
  v1::Decision* Instantiate(const CompiledPolicy& policy,
                            const v1::Caller& caller,
                            const NormalizedText& normalized);

 private:
  bool BindClaims(const CompiledPolicy& policy, const v1::Caller& caller);

  v1::Decision decision_;
  ParameterSlots slots_;
  std::vector<size_t> slot_indexes_;  // Parallel to slots_.literals.
  std::vector<size_t> fixed_indexes_;
  bool has_valid_claims_ = true;  // Whether the last BindClaims() succeeded.
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_CACHE_PLAN_TEMPLATE_H_
