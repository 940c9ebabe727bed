#ifndef POSTERN_CLI_CONFIG_ENTITY_COMMANDS_H_
#define POSTERN_CLI_CONFIG_ENTITY_COMMANDS_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern add` and `postern update`.
void AddEntityCommands(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_ENTITY_COMMANDS_H_
