#include "executor-service/execution/commit_check.h"

#include <postgresql/libpq-fe.h>

#include <cstddef>
#include <limits>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"

namespace postern::executor {
namespace {

// Must be below the 10 seconds that the edge waits beyond a plan's timeout.
constexpr absl::Duration kCommitStatusTimeout = absl::Seconds(3);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(50);

constexpr char kStatusSql[] =
    "SELECT CASE WHEN "
    "pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_stat_get_"
    "bgwriter_stat_reset_time()), 'hex') OPERATOR(pg_catalog.=) $2 "
    "THEN pg_catalog.pg_xact_status($1) END";

}  // namespace

CommitCheck::CommitCheck(Clock& clock, ConnectionSource& pool,
                         const std::string& transaction_id,
                         DoneCallback on_done)
    : pool_(pool),
      id_and_epoch_(absl::StrSplit(transaction_id, ' ')),
      on_done_(std::move(on_done)),
      deadline_timer_(clock.CreateTimer()),
      retry_timer_(clock.CreateTimer()) {
  deadline_timer_->Start(kCommitStatusTimeout,
                         [this] { Finish(CommitStatus::kUnknown); });
  retry_timer_->Start(absl::ZeroDuration(), [this] { QueryStatus(); });
}

void CommitCheck::QueryStatus() {
  request_id_ = pool_.Acquire("", [this](auto connection) {
    if (!connection.ok()) return OnFlushEnd(connection.status());
    connection_ = *std::move(connection);
    const Command command{
        kStatusSql,
        Command::Kind::kRun,
        {id_and_epoch_.first.c_str(), id_and_epoch_.second.c_str()}};
    connection_->Send({command}, std::numeric_limits<size_t>::max(), *this);
  });
}

void CommitCheck::OnResult(size_t /*index*/, const PGresult* result) {
  if (PQntuples(result) != 1) return;
  const absl::string_view status = PQgetvalue(result, 0, 0);
  if (status == "committed") commit_status_ = CommitStatus::kCommitted;
  if (status == "aborted") commit_status_ = CommitStatus::kRolledBack;
  if (status.empty()) commit_status_ = CommitStatus::kUnknown;
}

void CommitCheck::OnFlushEnd(const absl::Status& /*status*/) {
  if (commit_status_.has_value()) return Finish(*commit_status_);
  ReleaseConnection();
  retry_timer_->Start(kRetryDelay, [this] { QueryStatus(); });
}

void CommitCheck::Finish(CommitStatus commit_status) {
  ReleaseConnection();
  deadline_timer_->Cancel();
  retry_timer_->Cancel();
  std::exchange(on_done_, nullptr)(commit_status);
}

void CommitCheck::ReleaseConnection() {
  connection_ == nullptr ? pool_.CancelAcquire(request_id_)
                         : pool_.Release(std::exchange(connection_, nullptr));
}

}  // namespace postern::executor
