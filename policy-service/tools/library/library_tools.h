#ifndef POSTERN_POLICY_SERVICE_TOOLS_LIBRARY_LIBRARY_TOOLS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_LIBRARY_LIBRARY_TOOLS_H_

#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// The tools for the operator's query library. A query that references a table
// or routine that the role may not use is reported as nonexistent.
PlannedCall SearchQueryLibrary(const ToolCall& call);
PlannedCall GetLibraryQuery(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_LIBRARY_LIBRARY_TOOLS_H_
