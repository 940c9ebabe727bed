#ifndef POSTERN_CLI_CONFIG_CONFIGURE_H_
#define POSTERN_CLI_CONFIG_CONFIGURE_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern configure`.
void AddConfigureCommand(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_CONFIGURE_H_
