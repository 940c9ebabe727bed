#ifndef POSTERN_POLICY_SERVICE_APPROVAL_CALLER_SCOPE_H_
#define POSTERN_POLICY_SERVICE_APPROVAL_CALLER_SCOPE_H_

#include <string>
#include <vector>

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

// The parts of an approval prompt and its digest that depend on the caller's
// claims.
namespace postern::policy {

// Returns `claims_json` without the claims that change when a token is renewed.
std::string RemovePerTokenClaims(const std::string& claims_json);

// Returns the approval prompt lines that list the row rules of the call's
// writes, and the claims that those rules or the database's policies depend on.
std::vector<std::string> DescribeCallerScope(const ToolCall& call,
                                             const WriteSummary& summary);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_APPROVAL_CALLER_SCOPE_H_
