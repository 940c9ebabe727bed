#ifndef POSTERN_AUDIT_SERVICE_SERVER_QUERY_THREAD_H_
#define POSTERN_AUDIT_SERVICE_SERVER_QUERY_THREAD_H_

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "audit-service/console/background_verifier.h"
#include "audit-service/console/console.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/maintenance/maintenance.h"
#include "audit-service/query/query_service.h"
#include "common/async/event_loop.h"
#include "common/config/config.h"
#include "common/config/loader/watcher.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::audit {

// Runs the audit service's slow operations: searches, the console and log
// maintenance. Has a dedicated event loop and database connection, so that
// these operations do not block appends.
class QueryThread {
 public:
  // Starts the thread, and serves the console if `listener` is open.
  static absl::StatusOr<std::unique_ptr<QueryThread>> Start(
      const config::Config& config, const std::string& state_dir,
      const HttpListener& listener);

  // Logs a final checkpoint.
  ~QueryThread();

  void Post(Task task) const { loop_.mailbox().Post(std::move(task)); }

  // Call only from a task passed to Post().
  absl::StatusOr<v1::SearchResponse> Search(const v1::SearchRequest& request) {
    return query_service_->Search(request);
  }
  absl::StatusOr<v1::FindApprovalResponse> FindApproval(
      const v1::FindApprovalRequest& request);

 private:
  // Scheduling uses a monotonic clock, because the wall clock can move
  // backward.
  using SteadyClock = std::chrono::steady_clock;

  QueryThread(config::Config config,
              std::unique_ptr<AuditQueryService> query_service,
              CheckpointSigner signer, const HttpListener& listener);

  void RunPeriodicTasks();
  void LogCheckpoint();
  // Deletes expired records. Returns the delay until the next run.
  std::chrono::minutes ApplyRetention();
  void LogMaintenanceError(const absl::Status& status);

  config::Config config_;
  const std::unique_ptr<AuditQueryService> query_service_;
  const CheckpointSigner signer_;
  const HttpListener listener_;
  EventLoop loop_;
  LogMaintenance maintenance_{query_service_->store(), query_service_->index(),
                              signer_};
  BackgroundVerifier background_verifier_{loop_, *query_service_,
                                          signer_.GetPublicKey()};
  std::unique_ptr<Console> console_;
  config::Watcher watcher_;
  Timer periodic_timer_{loop_};
  SteadyClock::time_point next_checkpoint_time_ =
      SteadyClock::now() + std::chrono::minutes(1);
  // Each deletion appends a record, so retention runs infrequently.
  SteadyClock::time_point next_retention_time_;
  bool is_retention_suspended_ = false;
  absl::Status last_error_;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_SERVER_QUERY_THREAD_H_
