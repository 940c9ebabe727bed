#ifndef POSTERN_EDGE_CALL_FAILURES_H_
#define POSTERN_EDGE_CALL_FAILURES_H_

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/results/failure.h"

// Failures that originate in the edge.
namespace postern::edge {

inline Failure MakeAuditUnavailableFailure() {
  return MakeFailure("UnexpectedError",
                     "The audit service cannot record this call, so nothing "
                     "was changed or returned. Try again later, or tell the "
                     "operator.");
}

inline Failure MakePolicyUnavailableFailure() {
  return MakeFailure("UnexpectedError",
                     "The policy service is not available, so nothing ran. Try "
                     "again later, or tell the operator.");
}

inline Failure MakeExecutorUnavailableFailure() {
  return MakeFailure("ConnectionError",
                     "The executor service is not available. Nothing was "
                     "changed. Try again later, or tell the operator.");
}

inline Failure MakeWriteOutcomeUnknownFailure() {
  return MakeFailure(
      "ConnectionError",
      "The outcome is unknown: the executor service stopped "
      "responding during the write. Read the data to see whether "
      "it happened before you send it again.");
}

inline Failure MakeCallCancelledFailure() {
  return MakeFailure("OperationCanceled",
                     "The call was cancelled. Nothing ran.");
}

inline Failure MakeElicitationUnsupportedFailure() {
  return MakeFailure(
      "PermissionDenied",
      "A person must approve this call, and this client cannot ask one: it "
      "does not offer MCP form elicitation. Nothing ran. Ask the operator to "
      "start the gateway with --approval console, or to set \"approval\": "
      "\"console\". A person can then approve in a browser or at a terminal.");
}

// `approval_url` may be empty.
inline Failure MakeApprovalPendingFailure(const std::string& approval_url,
                                          bool needs_second_person) {
  return MakeFailure(
      "PermissionDenied",
      absl::StrCat(
          needs_second_person ? "Someone other than the user" : "A person",
          " must approve this call. Nothing ran. Tell the user that it can be "
          "approved ",
          approval_url.empty() ? "" : absl::StrCat("at ", approval_url, " or "),
          "with the command `postern approve`, given the server's --state-dir "
          "and -c if it has them. Then send the identical call "
          "again, and it runs once."),
      "The call awaits approval.");
}

inline Failure MakeSharedPrincipalFailure() {
  return MakeFailure("PermissionDenied",
                     "A second person must approve this call, and the gateway "
                     "cannot tell who the first is. Nothing ran. Sign in with "
                     "a token or an API key of your own.");
}

inline Failure MakePendingApprovalLimitFailure(int64_t limit) {
  return MakeFailure(
      "PermissionDenied",
      absl::StrCat(
          "You have reached waiting-approvals (", limit,
          "). Nothing ran. Retry later, once a pending approval is resolved."));
}

// `cascade_label` names the foreign key action that exceeds `limit`, if any.
inline Failure MakeRowLimitFailure(uint64_t limit,
                                   absl::string_view cascade_label = "") {
  return MakeFailure(
      "BadRequest",
      absl::StrCat("The write would change more rows than it may (", limit,
                   ", by max-affected-rows or a key)",
                   cascade_label.empty() ? "" : ", with its cascading ",
                   cascade_label,
                   ", so nobody was asked. Nothing ran. Narrow it, or send it "
                   "in parts."));
}

inline Failure MakeApprovedRowLimitFailure(uint64_t approved_row_count) {
  return MakeFailure(
      "BadRequest",
      absl::StrCat(
          "The write touched more rows than the ", approved_row_count,
          " that were approved, so it was rolled back. Nothing was "
          "changed. Resend it to request a new approval. If the count is too "
          "low again, select the rows by primary key."));
}

inline Failure MakeApprovalDeclinedFailure() {
  return MakeFailure("PermissionDenied",
                     "The approval was declined. Nothing ran. Do not send the "
                     "call again unless the person asks you to.");
}

inline Failure MakeApprovalCancelledFailure() {
  return MakeFailure(
      "PermissionDenied",
      "The approval was cancelled, or not given in time. Nothing ran.");
}

inline Failure MakeApprovalInvalidFailure() {
  return MakeFailure(
      "PermissionDenied",
      "The approval is not valid: it has expired, was already used, or is for "
      "another call, caller or config. Nothing ran. Resend the call, "
      "without any requestState, to request a new approval.");
}

inline constexpr char kCommittedWithoutOutcomeMessage[] =
    "The write committed. Do not send it again. The audit service could not "
    "record the outcome, so no rows are returned; tell the operator.";

}  // namespace postern::edge

#endif  // POSTERN_EDGE_CALL_FAILURES_H_
