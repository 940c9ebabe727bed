#ifndef POSTERN_POLICY_SERVICE_TOOLS_SQL_TOOLS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_SQL_TOOLS_H_

#include <vector>

#include "policy-service/planning/tool.h"

namespace postern::policy {

// Returns the definitions of StackQL's tools.
std::vector<Tool> BuildSqlTools();

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_SQL_TOOLS_H_
