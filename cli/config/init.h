#ifndef POSTERN_CLI_CONFIG_INIT_H_
#define POSTERN_CLI_CONFIG_INIT_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern init`.
void AddInitCommand(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_INIT_H_
