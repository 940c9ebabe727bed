#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_CHANGE_TRACKER_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_CHANGE_TRACKER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "proto/executor/v1/executor.pb.h"

struct pg_result;

namespace postern::executor {

// Row counts reported by the plan's own statements.
struct DirectChanges {
  uint64_t row_count = 0;
  // The part of `row_count` that TRUNCATE removes.
  uint64_t truncated_row_count = 0;
};

// Measures all changes of a transaction, including those by foreign keys,
// triggers and routines. Reads PostgreSQL's per-table counters before and after
// the statements, since the counters include earlier transactions of the
// session.
class ChangeTracker {
 public:
  // Both arguments must outlive this object.
  ChangeTracker(const v1::ChangeTracking& tracking, const Schema& schema);

  // Append the commands that run before and after the plan's statements in the
  // same flush. The commands point into this object.
  void AppendBaselineCommands(std::vector<Command>& commands);
  void AppendFinalCommands(std::vector<Command>& commands);

  // Consumes the successful result of the command at `index` in that flush.
  void AddResult(size_t index, const pg_result* result);

  // Returns the changes that are not in `direct_changes`. An error status
  // carries the Failure to report after rollback.
  absl::StatusOr<v1::IndirectChanges> ComputeIndirectChanges(
      const DirectChanges& direct_changes) const;

 private:
  struct Counters {
    int64_t inserted = 0;
    int64_t updated = 0;
    int64_t deleted = 0;
  };

  Command MakeCountersCommand() const;
  void AddCounters(const pg_result* result, bool is_final);
  void AddLocks(const pg_result* result);
  // Counts the rows that routines and triggers removed by TRUNCATE or DROP.
  absl::StatusOr<uint64_t> CountTruncatedRows() const;
  // An UPDATE that moves a row to another partition deletes and inserts it.
  uint64_t CountMovedRows() const;

  const v1::ChangeTracking& tracking_;
  const Schema& schema_;
  const std::string table_oids_;  // As an array literal.
  size_t baseline_index_ = 0;
  size_t final_index_ = 0;
  std::optional<size_t> locks_index_;
  bool is_counting_enabled_ = true;
  bool has_foreign_write_ = false;
  std::map<uint32_t, Counters> changes_;  // Keyed by table OID.
  std::set<uint32_t> truncated_oids_;
  // Maps a command index to the Truncation whose rows the command counts.
  std::map<size_t, const v1::Truncation*> count_commands_;
  std::map<const v1::Truncation*, uint64_t> initial_row_counts_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_CHANGE_TRACKER_H_
