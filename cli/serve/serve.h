#ifndef POSTERN_CLI_SERVE_SERVE_H_
#define POSTERN_CLI_SERVE_SERVE_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `serve`, `stdio` and `start`, which run all four services.
void AddServeCommands(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_SERVE_SERVE_H_
