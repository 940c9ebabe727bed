#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_TRANSACTION_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_TRANSACTION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "common/results/failure.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/catalog/schema_check.h"
#include "executor-service/driver/connection.h"
#include "executor-service/encoding/result_writer.h"
#include "executor-service/execution/change_tracker.h"
#include "executor-service/execution/commit_check.h"
#include "executor-service/execution/row_counter.h"
#include "executor-service/pool/connection_source.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

// Runs one plan as one transaction. Not thread-safe. Call on the event loop.
//
// A plain read is a single flush in an implicit transaction. A write whose
// guards all run in SQL is a single flush that ends in COMMIT. Any other plan
// opens a transaction block and ends it in a second flush, so a write that
// fails before then is known not to have committed. A write is never retried.
class Transaction : public std::enable_shared_from_this<Transaction>,
                    private Connection::Listener {
 public:
  using DoneCallback = absl::AnyInvocable<void(const v1::Result&)>;

  // Starts the plan's timeout. Calls `on_done` exactly once. If
  // `is_catalog_stale`, runs no statement and fails with the stale catalog
  // failure, or with the connect error if no connection is available.
  Transaction(Clock& clock, ConnectionSource& pool,
              std::shared_ptr<const Schema> schema, v1::Plan plan,
              bool is_catalog_stale, DoneCallback on_done);

  const v1::Plan& plan() const { return plan_; }
  const Schema& schema() const { return *schema_; }
  // See BuildSchemaCheckSql().
  const std::string& schema_check_sql() const { return schema_check_sql_; }
  // The factor 2 covers bytea, which is 1.5 times as large in hex as in base64.
  size_t max_row_bytes() const { return 2 * plan_.limits().byte_limit(); }

  // Run(), Finish() and Cancel() do nothing after the transaction has finished.

  // Runs the plan. This object holds a reference to itself until it finishes.
  void Run();

  // Finishes with `result`, which may have been obtained without Run().
  void Finish(const v1::Result& result);

  // Cancels and rolls back the transaction, unless it is already committing.
  void Cancel();

  // Runs `on_timed` with the duration of the flush, if a read succeeds in full.
  void OnTimed(absl::AnyInvocable<void(absl::Duration)> on_timed) {
    on_timed_ = std::move(on_timed);
  }

 private:
  enum class Stage : uint8_t {
    kWaiting,     // Waiting for a connection.
    kDescribing,  // Fetching column types before execution.
    kRunning,
    kRunningWithCommit,  // COMMIT follows the statements in their flush.
    kCommitting,
    kCheckingCommit,  // Querying the status of an unconfirmed COMMIT.
    kDone,
  };

  void AcquireConnection();
  void SendStatements(Stage stage);
  void OnResult(size_t index, const pg_result* result) override;
  void OnError(size_t index, const DatabaseError& error) override;
  void OnFlushEnd(const absl::Status& status) override;
  void OnDescription(size_t statement_index, const pg_result* columns);
  void OnStatementResult(size_t statement_index, const pg_result* result);
  void OnRow(const pg_result* row);
  void OnConnectionEnded(const absl::Status& status);
  void OnDeadline();
  void CheckCommit();

  const v1::Statement& GetStatement(size_t index) const {
    return plan_.statements(static_cast<int>(index));
  }
  bool IsValidationOnly() const {
    return plan_.result_spec().format() == v1::RESULT_FORMAT_VALIDATION;
  }
  bool NeedsTransactionBlock() const {
    return plan_.is_write() || plan_.runs_user_code();
  }
  bool CanCommitInOneFlush() const;
  void AppendFinalChecks(std::vector<Command>& commands);
  bool CanStopEarly() const;
  void CommitIfGuardsPass();
  void SendCommit();
  void SendRollback();
  void ReleaseConnection();
  void Retry();
  void FinishWithSuccess();
  void FailAsStale();
  void Fail(Failure failure, bool is_commit_unknown = false);

  Clock& clock_;
  ConnectionSource& pool_;
  const std::shared_ptr<const Schema> schema_;
  const v1::Plan plan_;
  const std::string schema_check_sql_ = BuildSchemaCheckSql(*schema_, plan_);
  bool is_catalog_stale_;
  DoneCallback on_done_;
  absl::AnyInvocable<void(absl::Duration)> on_timed_;
  absl::Time send_time_;
  std::shared_ptr<Transaction> self_;
  const std::unique_ptr<Clock::Timer> deadline_timer_;
  Stage stage_ = Stage::kWaiting;
  ConnectionSource::RequestId request_id_ = 0;
  std::shared_ptr<Connection> connection_;
  bool should_describe_first_ = false;
  bool has_retried_after_disconnect_ = false;
  // For each statement, the SQL to run instead, or empty.
  std::vector<std::string> replacement_sql_;
  size_t first_statement_index_ = 0;  // Within the current flush.
  std::optional<size_t> schema_check_index_;
  std::optional<size_t> final_state_index_;
  size_t commit_index_ = 0;
  size_t completed_statement_count_ = 0;
  std::optional<ChangeTracker> tracker_;
  std::optional<ResultWriter> writer_;
  std::optional<RowCounter> counter_;
  std::optional<v1::IndirectChanges> indirect_changes_;
  std::optional<Failure> failure_;
  std::string final_state_sql_;
  std::string transaction_id_;  // From kTransactionIdSql.
  bool is_cancel_requested_ = false;
  bool has_check_failed_ = false;  // A check of schema_check.h.
  bool is_committed_ = false;
  bool has_cleanup_failed_ = false;
  std::optional<CommitCheck> commit_check_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_TRANSACTION_H_
