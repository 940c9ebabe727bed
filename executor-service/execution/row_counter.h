#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_ROW_COUNTER_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_ROW_COUNTER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "proto/executor/v1/executor.pb.h"

struct pg_result;

namespace postern::executor {

// Collects the row counts that the statements of one plan report, in command
// tags or as the rows of an internal statement (one with a purpose).
class RowCounter {
 public:
  // `plan` must outlive this object.
  explicit RowCounter(const v1::Plan& plan) : plan_(plan) {}

  // Consumes the first row of `result`, which an internal statement returned.
  void AddInternalRow(v1::StatementPurpose purpose, const pg_result* result);

  // Consumes the command tag of `statement`, which is one of the caller's.
  void AddCommandTag(const v1::Statement& statement,
                     absl::string_view command_tag);

  // The sum of the row count statements and, in a write, of the command tags.
  uint64_t row_count() const { return row_count_; }
  // The part of row_count() that TRUNCATE removes.
  uint64_t truncated_row_count() const { return truncated_row_count_; }
  // The number of rows that triggers are known to have skipped.
  uint64_t skipped_row_count() const { return skipped_row_count_; }
  // The skipped_row_failure of a statement that may have skipped a row, or
  // null.
  const v1::Failure* skipped_row_failure() const {
    return skipped_row_failure_;
  }

  // Sets the counts, the key hashes and Records.is_redirected in `result`.
  void WriteTo(v1::Result& result) const;

 private:
  const v1::Plan& plan_;
  uint64_t row_count_ = 0;
  uint64_t truncated_row_count_ = 0;
  uint64_t skipped_row_count_ = 0;
  const v1::Failure* skipped_row_failure_ = nullptr;
  // For the caller's next statement.
  std::optional<uint64_t> attempted_row_count_;
  std::vector<uint64_t> counts_;
  std::vector<int64_t> key_hashes_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_ROW_COUNTER_H_
