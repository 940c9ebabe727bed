#ifndef POSTERN_POLICY_SERVICE_PLANNING_STATIC_RESULT_H_
#define POSTERN_POLICY_SERVICE_PLANNING_STATIC_RESULT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/json/json.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Returns the result {"rows": rows}, truncated to "row_limit" and
// max-response-kb. The Markdown text is a table or, if `title` is set, a list
// of records.
PlannedCall RespondWithRows(const ToolCall& call, OrderedJson rows,
                            absl::string_view title = "");

// Returns the "row_limit" argument; 0 means no limit.
absl::StatusOr<uint64_t> GetRowLimit(const ToolCall& call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_PLANNING_STATIC_RESULT_H_
