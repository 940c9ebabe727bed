#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_TOOLS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_TOOLS_H_

#include <vector>

#include "policy-service/planning/tool.h"

namespace postern::policy {

// Returns the definitions of Data API builder's tools.
std::vector<Tool> BuildTypedTools();

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_TOOLS_H_
