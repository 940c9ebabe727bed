#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_COMMIT_GUARDS_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_COMMIT_GUARDS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "executor-service/execution/change_tracker.h"
#include "executor-service/execution/row_counter.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

// Checks the row counts of a write before COMMIT. Returns the indirect changes,
// or nullopt if there is no `tracker`. An error status carries the Failure to
// report after rollback.
absl::StatusOr<std::optional<v1::IndirectChanges>> CheckCommitGuards(
    const v1::CommitGuards& guards, const RowCounter& counter,
    const std::optional<ChangeTracker>& tracker);

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_COMMIT_GUARDS_H_
