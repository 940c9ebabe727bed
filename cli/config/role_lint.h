#ifndef POSTERN_CLI_CONFIG_ROLE_LINT_H_
#define POSTERN_CLI_CONFIG_ROLE_LINT_H_

#include <string>
#include <vector>

#include "common/config/config.h"

namespace postern::cli {

// Returns the probable mistakes in the roles of `config`: two nearly identical
// names, unless runtime.roles lists both, and a role with fewer permissions on
// an entity than the anonymous role.
std::vector<std::string> LintRoles(const config::Config& config);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_ROLE_LINT_H_
