#ifndef POSTERN_CLI_AUDIT_AUDIT_H_
#define POSTERN_CLI_AUDIT_AUDIT_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern audit` and its commands.
void AddAuditCommands(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_AUDIT_AUDIT_H_
