#include "executor-service/execution/commit_guards.h"

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "common/base/status_macros.h"
#include "common/results/failure.h"
#include "executor-service/execution/change_tracker.h"
#include "executor-service/execution/row_counter.h"

namespace postern::executor {

absl::StatusOr<std::optional<v1::IndirectChanges>> CheckCommitGuards(
    const v1::CommitGuards& guards, const RowCounter& counter,
    const std::optional<ChangeTracker>& tracker) {
  const uint64_t matched_row_count =
      counter.row_count() + counter.skipped_row_count();
  if (matched_row_count == 0 && guards.has_no_rows_changed_error())
    return ToStatus(guards.no_rows_changed_error());
  if (guards.has_row_limit_error() &&
      matched_row_count > guards.max_changed_rows())
    return ToStatus(guards.row_limit_error());
  if (!tracker.has_value()) return std::nullopt;
  ASSIGN_OR_RETURN(v1::IndirectChanges indirect_changes,
                   tracker->ComputeIndirectChanges(
                       {counter.row_count(), counter.truncated_row_count()}));
  const bool has_indirect_changes =
      indirect_changes.row_count() > 0 || indirect_changes.has_foreign_write();
  if (has_indirect_changes && counter.skipped_row_failure() != nullptr)
    return ToStatus(*counter.skipped_row_failure());
  if (counter.row_count() == 0 && !has_indirect_changes &&
      guards.has_discarded_failure())
    return ToStatus(guards.discarded_failure());
  return indirect_changes;
}

}  // namespace postern::executor
