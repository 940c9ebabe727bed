#ifndef POSTERN_CLI_AUDIT_AUDIT_VERIFY_H_
#define POSTERN_CLI_AUDIT_AUDIT_VERIFY_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds "verify" and "public-key" to `postern audit`.
void AddVerifyCommands(Command& audit);

}  // namespace postern::cli

#endif  // POSTERN_CLI_AUDIT_AUDIT_VERIFY_H_
