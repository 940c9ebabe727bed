#ifndef POSTERN_CLI_AUDIT_AUDIT_SEARCH_H_
#define POSTERN_CLI_AUDIT_AUDIT_SEARCH_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds "search" and "export" to `postern audit`.
void AddSearchCommands(Command& audit);

}  // namespace postern::cli

#endif  // POSTERN_CLI_AUDIT_AUDIT_SEARCH_H_
