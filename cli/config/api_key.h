#ifndef POSTERN_CLI_CONFIG_API_KEY_H_
#define POSTERN_CLI_CONFIG_API_KEY_H_

#include "common/flags/command_line.h"

namespace postern::cli {

// Adds `postern api-key`, which generates a key and prints its config entry.
void AddApiKeyCommand(Command& program);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_API_KEY_H_
