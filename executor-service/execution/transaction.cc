#include "executor-service/execution/transaction.h"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "common/results/failure.h"
#include "common/results/tool_results.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "executor-service/encoding/server_encoding.h"
#include "executor-service/execution/commit_guards.h"
#include "executor-service/execution/errors.h"
#include "executor-service/execution/session_commands.h"
#include "executor-service/pool/connection_source.h"

namespace postern::executor {
namespace {

// Added to the client-side deadline so that the server's statement_timeout
// error arrives first.
constexpr absl::Duration kTimeoutGrace = absl::Milliseconds(500);

// A write that commits in one flush cannot be rolled back for the size of a
// row.
constexpr size_t kMinCommittedRowBytes = size_t{64} << 20;

}  // namespace

Transaction::Transaction(Clock& clock, ConnectionSource& pool,
                         std::shared_ptr<const Schema> schema, v1::Plan plan,
                         bool is_catalog_stale, DoneCallback on_done)
    : clock_(clock),
      pool_(pool),
      schema_(std::move(schema)),
      plan_(std::move(plan)),
      is_catalog_stale_(is_catalog_stale),
      on_done_(std::move(on_done)),
      deadline_timer_(clock.CreateTimer()),
      // A read can be retried if a column requires server-side encoding.
      should_describe_first_(
          IsValidationOnly() ||
          ((plan_.is_write() ||
            !schema_->catalog().session().has_iso_date_style()) &&
           std::ranges::any_of(plan_.statements(),
                               [this](const v1::Statement& statement) {
                                 return MayNeedServerEncoding(
                                     statement, schema_->encoders());
                               }))),
      replacement_sql_(plan_.statements().size()) {
  deadline_timer_->Start(
      absl::Milliseconds(plan_.limits().timeout_ms()) + kTimeoutGrace,
      [this] { OnDeadline(); });
}

void Transaction::Run() {
  if (stage_ == Stage::kDone) return;
  self_ = shared_from_this();
  AcquireConnection();
}

void Transaction::Cancel() {
  if (stage_ == Stage::kRunningWithCommit) {
    is_cancel_requested_ = true;
    return connection_->RequestCancel();
  }
  if (stage_ >= Stage::kCommitting) return;
  if (connection_ != nullptr) connection_->Close();
  Fail(MakeCancelledFailure());
}

void Transaction::OnDeadline() {
  if (stage_ == Stage::kWaiting)
    return Fail(MakePoolTimeoutFailure(plan_, pool_.max_connections()));
  connection_->Close();
  if (stage_ >= Stage::kRunningWithCommit) {
    return OnConnectionEnded(absl::DeadlineExceededError(""));
  }
  Fail(MakePlanTimeoutFailure(plan_));
}

void Transaction::AcquireConnection() {
  stage_ = Stage::kWaiting;
  const std::shared_ptr<Transaction> self = self_;
  request_id_ =
      pool_.Acquire(plan_.session().principal(), [this](auto connection) {
        if (!connection.ok())
          return Fail(MakeConnectFailure(connection.status()));
        connection_ = *std::move(connection);
        if (is_catalog_stale_) return FailAsStale();
        SendStatements(should_describe_first_ ? Stage::kDescribing
                                              : Stage::kRunning);
      });
}

void Transaction::SendStatements(Stage stage) {
  const bool is_block_open =
      NeedsTransactionBlock() && stage_ != Stage::kWaiting;
  stage_ = stage;
  const std::string timeout =
      absl::StrCat(schema_->ClampTimeout(plan_.limits().timeout_ms()));
  std::vector<Command> commands;
  schema_check_index_.reset();
  if (!is_block_open) {
    if (NeedsTransactionBlock())
      commands.push_back({"BEGIN", Command::Kind::kRunPrepared});
    AppendPlanInvalidation(plan_, *connection_, commands);
    AppendSettings(*schema_, plan_, timeout, commands);
    if (!schema_check_sql_.empty()) {
      schema_check_index_ = commands.size();
      commands.push_back(
          {schema_check_sql_.c_str(), Command::Kind::kRunPrepared});
    }
  }
  if (plan_.commit_guards().has_change_tracking() && stage == Stage::kRunning) {
    tracker_.emplace(plan_.commit_guards().change_tracking(), *schema_)
        .AppendBaselineCommands(commands);
  }
  first_statement_index_ = commands.size();
  for (size_t i = 0; i < replacement_sql_.size(); ++i) {
    Command& command =
        commands.emplace_back(MakeStatementCommand(GetStatement(i)));
    if (!replacement_sql_[i].empty()) command.sql = replacement_sql_[i].c_str();
    if (stage == Stage::kDescribing) command.kind = Command::Kind::kDescribe;
  }
  size_t row_bytes = max_row_bytes();
  if (plan_.is_write() && stage == Stage::kRunning) {
    AppendFinalChecks(commands);
    if (CanCommitInOneFlush()) {
      stage_ = Stage::kRunningWithCommit;
      // The transaction id must arrive even if the response to COMMIT does not.
      commands.back().flushes_results = true;
      commit_index_ = AppendCommit(plan_, *connection_, commands);
      row_bytes = std::max(row_bytes, kMinCommittedRowBytes);
    }
  }
  writer_.emplace(plan_, schema_->encoders());
  counter_.emplace(plan_);
  completed_statement_count_ = 0;
  send_time_ = clock_.Now();
  connection_->Send(commands, row_bytes, *this);
}

bool Transaction::CanCommitInOneFlush() const {
  return plan_.commit_guards().is_row_count_bounded() &&
         !plan_.runs_user_code() && !tracker_.has_value() &&
         !should_describe_first_;
}

void Transaction::AppendFinalChecks(std::vector<Command>& commands) {
  // Deferred triggers must run before their changes are measured.
  if (plan_.runs_user_code())
    commands.push_back({"SET CONSTRAINTS ALL IMMEDIATE"});
  if (tracker_.has_value()) tracker_->AppendFinalCommands(commands);
  final_state_index_ = commands.size();
  // The write's locks prevent trigger changes before COMMIT.
  final_state_sql_ =
      absl::StrCat(kTransactionIdSql, ", ",
                   BuildTriggerCheckSql(
                       *schema_, plan_.commit_guards().changed_table_oids()));
  commands.push_back({final_state_sql_.c_str(), Command::Kind::kRunPrepared});
  UnprepareAfterUserCode(
      plan_, first_statement_index_ + replacement_sql_.size(), commands);
}

void Transaction::OnResult(size_t index, const PGresult* result) {
  if (stage_ == Stage::kCommitting) {
    is_committed_ |= index == commit_index_;
  } else if (const size_t statement_index = index - first_statement_index_;
             statement_index < replacement_sql_.size()) {
    stage_ == Stage::kDescribing ? OnDescription(statement_index, result)
                                 : OnStatementResult(statement_index, result);
  } else if (index == final_state_index_) {
    transaction_id_ = PQgetvalue(result, 0, 0);
    if (stage_ == Stage::kRunningWithCommit) stage_ = Stage::kCommitting;
  } else if (tracker_.has_value()) {
    tracker_->AddResult(index, result);
  }
}

void Transaction::OnError(size_t index, const DatabaseError& error) {
  has_cleanup_failed_ = is_committed_;
  if (is_committed_ || failure_.has_value()) return;
  if (stage_ != Stage::kCommitting &&
      (index == schema_check_index_ || index == final_state_index_)) {
    has_check_failed_ = true;
    is_catalog_stale_ = IsSchemaChange(error);
    if (is_catalog_stale_) return;
  }
  const bool is_stale = IsStalePreparedStatement(error);
  if (is_stale) pool_.RetireConnections();
  // FATAL and PANIC errors terminate the session and are handled as a lost
  // connection.
  if (error.severity == "ERROR" && (!is_stale || plan_.is_write())) {
    const size_t statement_index = index - first_statement_index_;
    const bool is_in_statement =
        (stage_ == Stage::kRunning || stage_ == Stage::kRunningWithCommit) &&
        statement_index < replacement_sql_.size();
    failure_ = is_cancel_requested_
                   ? MakeCancelledFailure()
                   : MakeDatabaseFailure(
                         error, plan_,
                         is_in_statement ? GetStatement(statement_index)
                                         : v1::Statement::default_instance(),
                         *schema_);
    return;
  }
  // The session ended before it reached COMMIT.
  if (stage_ == Stage::kRunningWithCommit)
    failure_ = MakeConnectionLostFailure();
  connection_->Close();
  OnConnectionEnded(absl::UnavailableError(""));
}

void Transaction::OnDescription(size_t statement_index,
                                const PGresult* columns) {
  std::optional<std::string> replacement = BuildServerEncodingSql(
      GetStatement(statement_index), columns, schema_->encoders());
  if (replacement.has_value()) {
    replacement_sql_[statement_index] = *std::move(replacement);
  } else {
    failure_ = MakeEncodingFailure();
  }
}

void Transaction::OnStatementResult(size_t statement_index,
                                    const PGresult* result) {
  const v1::Statement& statement = GetStatement(statement_index);
  const bool is_row = PQresultStatus(result) == PGRES_SINGLE_TUPLE;
  if (statement.purpose() != v1::STATEMENT_PURPOSE_UNSPECIFIED) {
    if (is_row) return counter_->AddInternalRow(statement.purpose(), result);
    ++completed_statement_count_;
    return;
  }
  if (!writer_->has_columns() && !writer_->SetColumns(statement, result)) {
    connection_->Close();
    if (stage_ == Stage::kRunningWithCommit) return CheckCommit();
    if (should_describe_first_ || plan_.is_write())
      return Fail(MakeEncodingFailure());
    should_describe_first_ = true;
    return Retry();
  }
  if (is_row) return OnRow(result);
  // libpq does not modify it.
  auto* mutable_result = const_cast<PGresult*>(result);
  const std::string command_tag =
      replacement_sql_[statement_index].empty()
          ? PQcmdStatus(mutable_result)
          : absl::StrCat(statement.command_tag_prefix(), " ",
                         PQcmdTuples(mutable_result));
  counter_->AddCommandTag(statement, command_tag);
  writer_->EndStatement(command_tag);
  ++completed_statement_count_;
}

void Transaction::OnRow(const PGresult* row) {
  writer_->AddRows(row);
  if (failure_.has_value()) return;
  const v1::CommitGuards& guards = plan_.commit_guards();
  if (writer_->has_ambiguous_page_end() && guards.has_check_violation_error()) {
    failure_ = guards.check_violation_error();
  } else if (CanStopEarly()) {
    writer_->EndStatement("");
    FinishWithSuccess();
  }
}

// Returns true if the remaining results of the flush cannot affect the reply.
bool Transaction::CanStopEarly() const {
  return plan_.result_spec().format() != v1::RESULT_FORMAT_MUTATION &&
         !plan_.is_write() &&
         completed_statement_count_ + 1 == replacement_sql_.size() &&
         writer_->is_truncated();
}

void Transaction::OnFlushEnd(const absl::Status& status) {
  if (!status.ok()) return OnConnectionEnded(status);
  if (is_catalog_stale_) return FailAsStale();
  if (has_cleanup_failed_) connection_->Close();
  // The error skipped the cleanup.
  if (stage_ == Stage::kCommitting && failure_.has_value()) SendRollback();
  if (IsValidationOnly()) {
    return Finish(
        MakeValidationResult(failure_.has_value() ? failure_->message() : "",
                             plan_.result_spec().text_as_json()));
  }
  if (failure_.has_value()) return Fail(*failure_);
  if (stage_ == Stage::kDescribing) return SendStatements(Stage::kRunning);
  if (stage_ == Stage::kRunning && plan_.is_write())
    return CommitIfGuardsPass();
  if (on_timed_ != nullptr && !should_describe_first_)
    on_timed_(clock_.Now() - send_time_);
  FinishWithSuccess();
}

void Transaction::CommitIfGuardsPass() {
  auto indirect_changes =
      CheckCommitGuards(plan_.commit_guards(), *counter_, tracker_);
  if (!indirect_changes.ok()) return Fail(ToFailure(indirect_changes.status()));
  indirect_changes_ = *std::move(indirect_changes);
  SendCommit();
}

void Transaction::OnConnectionEnded(const absl::Status& status) {
  if (is_committed_) return FinishWithSuccess();
  if (is_catalog_stale_) return FailAsStale();
  if (failure_.has_value()) return Fail(*failure_);
  if (stage_ >= Stage::kRunningWithCommit) return CheckCommit();
  if (absl::IsResourceExhausted(status)) {
    writer_->TruncateAtByteLimit();
    if (!CanStopEarly()) return Fail(MakeRowTooLargeFailure(plan_));
    writer_->EndStatement("");
    return FinishWithSuccess();
  }
  if (plan_.is_write() || std::exchange(has_retried_after_disconnect_, true)) {
    return Fail(MakeConnectionLostFailure());
  }
  Retry();
}

void Transaction::CheckCommit() {
  if (transaction_id_.empty())
    return Fail(MakeCommitUnknownFailure(), /*is_commit_unknown=*/true);
  ReleaseConnection();
  stage_ = Stage::kCheckingCommit;
  deadline_timer_->Cancel();
  commit_check_.emplace(
      clock_, pool_, transaction_id_,
      [this](CommitCheck::CommitStatus commit_status) {
        if (commit_status == CommitCheck::CommitStatus::kCommitted)
          return FinishWithSuccess();
        commit_status == CommitCheck::CommitStatus::kRolledBack
            ? Fail(MakeConnectionLostFailure())
            : Fail(MakeCommitUnknownFailure(), /*is_commit_unknown=*/true);
      });
}

void Transaction::SendCommit() {
  stage_ = Stage::kCommitting;
  std::vector<Command> commands;
  commit_index_ = AppendCommit(plan_, *connection_, commands);
  connection_->Send(commands, plan_.limits().byte_limit(), *this);
}

void Transaction::SendRollback() {
  std::vector<Command> commands;
  AppendRollback(plan_, *connection_, commands);
  connection_->Send(commands, plan_.limits().byte_limit(), *this);
}

void Transaction::ReleaseConnection() {
  if (connection_ == nullptr) return pool_.CancelAcquire(request_id_);
  if (std::exchange(has_check_failed_, false)) connection_->Close();
  // The pool closes a connection that is still inside a transaction block.
  if (NeedsTransactionBlock() && stage_ != Stage::kCommitting &&
      stage_ != Stage::kWaiting && connection_->is_open() &&
      !connection_->is_busy()) {
    SendRollback();
  }
  pool_.Release(std::exchange(connection_, nullptr));
}

void Transaction::Retry() {
  ReleaseConnection();
  AcquireConnection();
}

void Transaction::FinishWithSuccess() {
  // A write that commits in one flush has skipped CommitIfGuardsPass().
  if (const v1::CommitGuards& guards = plan_.commit_guards();
      guards.has_no_rows_changed_error() &&
      counter_->row_count() + counter_->skipped_row_count() == 0)
    return Fail(guards.no_rows_changed_error());
  v1::Result result;
  counter_->WriteTo(result);
  if (indirect_changes_.has_value())
    *result.mutable_indirect_changes() = *std::move(indirect_changes_);
  std::move(*writer_).Finish(clock_.Now(), result);
  Finish(result);
}

void Transaction::FailAsStale() {
  v1::Result result;
  *result.mutable_failure() = MakeStaleCatalogFailure();
  result.set_is_catalog_stale(true);
  Finish(result);
}

void Transaction::Fail(Failure failure, bool is_commit_unknown) {
  v1::Result result;
  *result.mutable_failure() = std::move(failure);
  result.set_commit_unknown(is_commit_unknown);
  Finish(result);
}

void Transaction::Finish(const v1::Result& result) {
  if (stage_ == Stage::kDone) return;
  const std::shared_ptr<Transaction> self = shared_from_this();
  self_ = nullptr;
  ReleaseConnection();
  stage_ = Stage::kDone;
  deadline_timer_->Cancel();
  std::exchange(on_done_, nullptr)(result);
}

}  // namespace postern::executor
