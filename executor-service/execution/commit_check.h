#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_COMMIT_CHECK_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_COMMIT_CHECK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "common/async/clock.h"
#include "executor-service/driver/connection.h"
#include "executor-service/pool/connection_source.h"

namespace postern::executor {

// Returns an identifier of the current transaction, or NULL if it has written
// nothing. A server may reuse transaction ids after a crash, which also resets
// its statistics, so the identifier includes the statistics reset time.
inline constexpr char kTransactionIdSql[] =
    "SELECT pg_catalog.pg_current_xact_id_if_assigned()::pg_catalog.text "
    "OPERATOR(pg_catalog.||) ' ' OPERATOR(pg_catalog.||) "
    "pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_stat_get_"
    "bgwriter_stat_reset_time()), 'hex')";

// Queries the status of a transaction whose COMMIT got no response. Not
// thread-safe. Call on the event loop.
class CommitCheck : private Connection::Listener {
 public:
  enum class CommitStatus : uint8_t { kCommitted, kRolledBack, kUnknown };
  using DoneCallback = absl::AnyInvocable<void(CommitStatus)>;

  // `transaction_id` is the result of kTransactionIdSql. `on_done` runs
  // asynchronously within kCommitStatusTimeout. While the event loop is
  // running, only `on_done` may destroy this object.
  CommitCheck(Clock& clock, ConnectionSource& pool,
              const std::string& transaction_id, DoneCallback on_done);

 private:
  void QueryStatus();
  void OnResult(size_t index, const pg_result* result) override;
  // OnFlushEnd() retries the query.
  void OnError(size_t /*index*/, const DatabaseError& /*error*/) override {}
  void OnFlushEnd(const absl::Status& status) override;
  void Finish(CommitStatus commit_status);
  void ReleaseConnection();

  ConnectionSource& pool_;
  const std::pair<std::string, std::string> id_and_epoch_;
  DoneCallback on_done_;
  const std::unique_ptr<Clock::Timer> deadline_timer_;
  const std::unique_ptr<Clock::Timer> retry_timer_;
  ConnectionSource::RequestId request_id_ = 0;
  std::shared_ptr<Connection> connection_;
  std::optional<CommitStatus> commit_status_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_COMMIT_CHECK_H_
