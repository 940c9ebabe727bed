#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_MASKED_FILTER_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_MASKED_FILTER_H_

#include "absl/status/status.h"
#include "policy-service/model/condition.h"

namespace postern::policy {

// Fails unless each use of a masked field in `filter` is a null test or a
// comparison with a literal in the mask's output format. An error carries a
// Failure.
absl::Status CheckMaskedFilter(const Condition& filter);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_MASKED_FILTER_H_
