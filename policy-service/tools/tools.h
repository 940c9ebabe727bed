#ifndef POSTERN_POLICY_SERVICE_TOOLS_TOOLS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TOOLS_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "policy-service/model/entity.h"
#include "policy-service/planning/tool.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {

// Returns the built-in tools in tools/list order.
absl::Span<const Tool> GetBuiltInTools();

// Returns the routines that `role` can call as custom tools.
std::vector<const Entity*> ListCustomTools(const CompiledPolicy& policy,
                                           const std::string& role);

// Returns the JSON array for tools/list.
std::string ListTools(const CompiledPolicy& policy, const std::string& role);

// Returns a digest that changes whenever the result of ListTools() may have
// changed for any role.
std::string ComputeToolsDigest(const CompiledPolicy& policy);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TOOLS_H_
