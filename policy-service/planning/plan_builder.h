#ifndef POSTERN_POLICY_SERVICE_PLANNING_PLAN_BUILDER_H_
#define POSTERN_POLICY_SERVICE_PLANNING_PLAN_BUILDER_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/config/tool_id.h"
#include "policy-service/model/access_set.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_call.h"

// The steps that every plan shares. An error carries a Failure.
namespace postern::policy {

// Records the query class and the objects of `access_set` in `facts`. Fails if
// the role's mode refuses that class.
absl::Status ClassifyCall(const ToolCall& call, const AccessSet& access_set,
                          CallFacts& facts);

// Returns a plan without statements, with the mode's verdict and the role's
// limits and database identity. Records `provider` in `facts`. Fails if the
// role is disabled, or if a claim that its settings need is missing.
absl::StatusOr<DatabasePlan> StartPlan(const ToolCall& call,
                                       config::ToolFamily category,
                                       const std::string& provider,
                                       const AccessSet& access_set,
                                       CallFacts& facts);

// Sets the claims, database role and settings of `caller` in `session`. Fails
// like StartPlan().
absl::Status SetIdentity(const CompiledPolicy& policy, const v1::Caller& caller,
                         const Claims& claims,
                         executor::v1::SessionContext& session);

// Fails if a setting or a parameter of `plan` contains NUL, at which libpq
// would silently truncate it.
absl::Status CheckForNul(const executor::v1::Plan& plan);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_PLANNING_PLAN_BUILDER_H_
