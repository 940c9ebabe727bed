#ifndef POSTERN_CLI_POLICY_EXPLAIN_H_
#define POSTERN_CLI_POLICY_EXPLAIN_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern explain`.
void AddExplainCommand(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_POLICY_EXPLAIN_H_
