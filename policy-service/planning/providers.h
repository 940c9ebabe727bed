#ifndef POSTERN_POLICY_SERVICE_PLANNING_PROVIDERS_H_
#define POSTERN_POLICY_SERVICE_PLANNING_PROVIDERS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {

// Returns the sorted names of the data sources that have an entity visible to
// the role. A sole data source is always included.
std::vector<absl::string_view> ListVisibleProviders(const ToolCall& call);

// Returns the "provider" argument. If it is omitted, returns the only visible
// provider or the default provider. An error carries a Failure.
absl::StatusOr<std::string> ChooseProvider(const ToolCall& call);

inline RoleContext MakeRoleContext(const ToolCall& call,
                                   const std::string& provider) {
  return {call.policy(), call.policy().catalogs().at(provider), call.role()};
}

// list_providers and reload_credentials.
PlannedCall ListProviders(const ToolCall& call);
PlannedCall PlanReloadCredentials(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_PLANNING_PROVIDERS_H_
