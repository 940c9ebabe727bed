#ifndef POSTERN_EXECUTOR_SERVICE_ENCODING_RESULT_WRITER_H_
#define POSTERN_EXECUTOR_SERVICE_ENCODING_RESULT_WRITER_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/results/row_sets.h"
#include "executor-service/encoding/value_encoder.h"
#include "google/protobuf/repeated_ptr_field.h"
#include "proto/executor/v1/executor.pb.h"

struct pg_result;

namespace postern::executor {

// Encodes the rows of the caller's statements as they arrive, within the limits
// of one plan. For each statement, call SetColumns(), then AddRows() for each
// result, then EndStatement().
class ResultWriter {
 public:
  // `plan` and `encoders` must outlive the writer.
  ResultWriter(const v1::Plan& plan, const ValueEncoders& encoders);

  // Starts `statement`, one of the plan's, with the columns of `result`.
  // Returns false if a column requires server-side encoding.
  bool SetColumns(const v1::Statement& statement, const pg_result* result);
  bool has_columns() const { return statement_ != nullptr; }

  // Adds the rows of `result`, up to the row and byte limits.
  void AddRows(const pg_result* result);

  // Returns true if a page ends between two rows with the same sort key.
  bool has_ambiguous_page_end() const { return has_ambiguous_page_end_; }

  // Returns true if a limit truncated the current statement's rows. Pagination
  // does not count as truncation.
  bool is_truncated() const { return !row_set_.truncation_reason.empty(); }

  // Marks the current statement's rows as truncated because the next row
  // exceeds the byte limit.
  void TruncateAtByteLimit();

  // Completes the current statement. `command_tag` is empty if the statement
  // was stopped early.
  void EndStatement(absl::string_view command_tag);

  // Adds the rows to `result` in the plan's format. For a read, also adds their
  // number to `result.row_count`.
  void Finish(absl::Time now, v1::Result& result) &&;

 private:
  struct Column {
    std::string key;  // Such as: ,"name":
    const ValueEncoder* encoder;
  };

  // One row of a result.
  struct Row {
    absl::string_view GetText(int column) const;
    bool IsNull(int column) const;

    const pg_result* result;
    int index;
  };

  bool IsVisible(const Row& row) const;
  void AddRow(const Row& row);
  void EncodeRow(const Row& row);
  size_t ComputeRowReplySize(absl::string_view json,
                             size_t markdown_size) const;
  void SaveSortKey(const Row& row);
  void EndPageBefore(const Row& row);
  void FinishRecords(v1::Records& records);

  const v1::Plan& plan_;
  const ValueEncoders& encoders_;
  const bool writes_records_;
  const bool writes_markdown_;
  const v1::Statement* statement_ = nullptr;  // Null between statements.
  std::vector<Column> columns_;
  RowSet row_set_;  // Of the current statement.
  std::vector<RowSet> completed_row_sets_;
  size_t reply_bytes_;
  google::protobuf::RepeatedPtrField<v1::SortValue> last_sort_key_;
  bool has_more_rows_ = false;
  bool has_ambiguous_page_end_ = false;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_ENCODING_RESULT_WRITER_H_
