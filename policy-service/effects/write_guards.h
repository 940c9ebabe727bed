#ifndef POSTERN_POLICY_SERVICE_EFFECTS_WRITE_GUARDS_H_
#define POSTERN_POLICY_SERVICE_EFFECTS_WRITE_GUARDS_H_

#include <string>

#include "policy-service/effects/write_statement.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Lets the executor detect whether triggers skipped rows of `write`. Needed
// because a row that a trigger redirects bypasses the row rule, and because a
// typed tool must report the outcome for its record.
void AddSkippedRowCheck(const ToolCall& call,
                        const executor::v1::CommitGuards& commit_guards,
                        WriteStatement& write);

// Results encode a JSON number that a double cannot represent as a string. Adds
// a guard that rolls back `write` if it would replace such a number with that
// string.
void AddJsonNumberGuard(const ToolCall& call, WriteStatement& write);

// Returns true if a write with the parameter `value` may need that guard.
bool HasQuotedLargeNumber(const std::string& value);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_EFFECTS_WRITE_GUARDS_H_
