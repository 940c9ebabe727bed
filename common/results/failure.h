#ifndef POSTERN_COMMON_RESULTS_FAILURE_H_
#define POSTERN_COMMON_RESULTS_FAILURE_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "proto/executor/v1/executor.pb.h"

// Helpers for the errors that are returned to agents.
namespace postern {

using executor::v1::Failure;

// `type` is Data API builder's name for the error. `message` gives the cause
// and the remedy, and is also what gets logged, so it must not quote a row, a
// secret or a value of the caller's.
Failure MakeFailure(absl::string_view type, absl::string_view message);

// Overload for a `message` that may contain row data or a secret. Only
// `log_message` is logged.
Failure MakeFailure(absl::string_view type, absl::string_view message,
                    absl::string_view log_message);

// Wraps `failure` in a status payload.
absl::Status ToStatus(const Failure& failure);

// Returns a status with a failure whose `message` is composed at run time, and
// so may quote the caller's arguments.
absl::Status MakeRefusal(absl::string_view type, absl::string_view message);

// Overload for a string literal, which cannot quote them.
template <size_t kSize>
absl::Status MakeRefusal(absl::string_view type, const char (&message)[kSize]) {
  return ToStatus(MakeFailure(type, message));
}

// Returns `status` with its failure type set to `type`. An OK status is
// returned unchanged.
absl::Status SetFailureType(absl::string_view type, const absl::Status& status);

// Returns the failure in the payload of `status`, or an "UnexpectedError" if
// there is no payload.
Failure ToFailure(const absl::Status& status);

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_FAILURE_H_
