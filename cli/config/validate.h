#ifndef POSTERN_CLI_CONFIG_VALIDATE_H_
#define POSTERN_CLI_CONFIG_VALIDATE_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern validate`.
void AddValidateCommand(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_VALIDATE_H_
