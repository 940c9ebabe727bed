#ifndef POSTERN_CLI_AUDIT_APPROVE_H_
#define POSTERN_CLI_AUDIT_APPROVE_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern approve`.
void AddApproveCommand(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_AUDIT_APPROVE_H_
