#ifndef POSTERN_EDGE_PIPELINE_CALL_RESULTS_H_
#define POSTERN_EDGE_PIPELINE_CALL_RESULTS_H_

#include "common/results/failure.h"
#include "edge/call/call_scope.h"
#include "edge/call/messages.h"

// Converts a call's result to its reply and to audit fields.
namespace postern::edge {

// Sets the cursor of the call's request from the token that an earlier reply
// had. An invalid token leaves it unset, and the policy service then refuses
// the call.
void UnsealCursor(CallScope& call);

// Returns the reply for a successful `result`. The rows of a typed tool are
// rendered, with a sealed cursor if there is a next page.
CallReply MakeSuccessReply(const CallScope& call, executor::v1::Result result);

// Returns `failure` as plain text, or as JSON for a typed tool.
CallReply MakeFailureReply(const CallScope& call, const Failure& failure,
                           CallReply::Kind kind);

// Copies the row counts of `result`, and the tables that it changed indirectly,
// to `record`.
void AddRowCounts(const executor::v1::Result& result,
                  audit::v1::Record& record);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_CALL_RESULTS_H_
