#include "audit-service/server/query_thread.h"

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/console/authenticator.h"
#include "audit-service/console/console.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/integrity/key_change.h"
#include "audit-service/maintenance/clock_guard.h"
#include "audit-service/query/query_service.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/telemetry/log.h"

namespace postern::audit {
namespace {

absl::Duration GetRetention(const config::Config& config) {
  return absl::Hours(24 * config.audit.retention_days);
}

std::string DescribeSuspension(const ClockJump& jump) {
  const auto format_time = [](absl::Time time) {
    return absl::FormatTime("%Y-%m-%d %H:%M UTC", time, absl::UTCTimeZone());
  };
  return absl::StrCat(
      "Audit retention is suspended, and removes no record: the clock jumped "
      "from ",
      format_time(jump.from), " to ", format_time(jump.to),
      ". Correct the clock or, if it is right, run `postern audit "
      "resume-retention` with the server's --state-dir and -c.");
}

}  // namespace

absl::StatusOr<std::unique_ptr<QueryThread>> QueryThread::Start(
    const config::Config& config, const std::string& state_dir,
    const HttpListener& listener) {
  ASSIGN_OR_RETURN(
      std::unique_ptr<AuditQueryService> query_service,
      AuditQueryService::Open({state_dir, config.audit.connection_string},
                              /*create_if_missing=*/false));
  query_service->set_hash_key(config.audit.hash_key);
  // Check the clock before appending any record with a possibly wrong
  // timestamp.
  RETURN_IF_ERROR(
      CheckClock(query_service->store(), GetRetention(config), absl::Now())
          .status());
  ASSIGN_OR_RETURN(
      CheckpointSigner signer,
      LoadAndRegisterSigner(query_service->store(), state_dir, absl::Now()));
  std::unique_ptr<QueryThread> thread(new QueryThread(
      config, std::move(query_service), std::move(signer), listener));
  if (listener.socket >= 0) {
    ASSIGN_OR_RETURN(
        thread->console_,
        Console::Start(thread->loop_, thread->config_, state_dir, listener,
                       *thread->query_service_, thread->background_verifier_));
  }
  thread->loop_.Start();
  return thread;
}

QueryThread::QueryThread(config::Config config,
                         std::unique_ptr<AuditQueryService> query_service,
                         CheckpointSigner signer, const HttpListener& listener)
    : config_(std::move(config)),
      query_service_(std::move(query_service)),
      signer_(std::move(signer)),
      listener_(listener),
      // Config load errors are ignored here; the edge reports them.
      watcher_(loop_, config_,
               [this](absl::StatusOr<config::Config> new_config) {
                 if (!new_config.ok()) return;
                 if (GetRetention(*new_config) != GetRetention(config_))
                   next_retention_time_ = {};
                 config_ = *std::move(new_config);
                 query_service_->set_hash_key(config_.audit.hash_key);
               }) {
  periodic_timer_.Start(absl::Seconds(1), [this] { RunPeriodicTasks(); });
}

QueryThread::~QueryThread() {
  loop_.Stop();
  LogCheckpoint();
}

absl::StatusOr<v1::FindApprovalResponse> QueryThread::FindApproval(
    const v1::FindApprovalRequest& request) {
  ASSIGN_OR_RETURN(
      v1::FindApprovalResponse response,
      query_service_->approvals().FindApproval(request, absl::Now()));
  if (console_ != nullptr)
    response.set_console_url(GetConsoleUrl(config_, listener_));
  return response;
}

void QueryThread::RunPeriodicTasks() {
  LogMaintenanceError(query_service_->index().IndexCompleteBlocks());
  const SteadyClock::time_point now = SteadyClock::now();
  if (now >= next_checkpoint_time_) {
    next_checkpoint_time_ = now + std::chrono::minutes(1);
    LogMaintenanceError(maintenance_.FinalizeExpiredRecords(absl::Now()));
    LogCheckpoint();
  }
  if (now >= next_retention_time_)
    next_retention_time_ = now + ApplyRetention();
  periodic_timer_.Start(absl::Seconds(1), [this] { RunPeriodicTasks(); });
}

void QueryThread::LogCheckpoint() {
  const absl::StatusOr<std::optional<Checkpoint>> checkpoint =
      maintenance_.SignHead(absl::Now());
  LogMaintenanceError(checkpoint.status());
  if (!checkpoint.ok() || !checkpoint->has_value()) return;
  // Checkpoints are the tamper evidence, so they are logged at every
  // --log-level.
  LogLevel level = LogLevel::kInfo;
  if (!IsLogLevelEnabled(level))
    level = IsLogLevelEnabled(LogLevel::kWarning) ? LogLevel::kWarning
                                                  : LogLevel::kError;
  Log(level, (*checkpoint)->ToString());
  background_verifier_.SetCheckpoint(**checkpoint);
}

std::chrono::minutes QueryThread::ApplyRetention() {
  const absl::Time now = absl::Now();
  const absl::Duration retention = GetRetention(config_);
  // Check the clock even if retention is disabled, so that the last reading is
  // recent when retention is enabled.
  const absl::StatusOr<std::optional<ClockJump>> jump =
      CheckClock(query_service_->store(), retention, now);
  LogMaintenanceError(jump.status());
  if (!jump.ok() || retention == absl::ZeroDuration())
    return std::chrono::hours(1);
  if (jump->has_value()) {
    if (!std::exchange(is_retention_suspended_, true))
      LogError(DescribeSuspension(**jump));
    return std::chrono::minutes(1);
  }
  if (std::exchange(is_retention_suspended_, false))
    LogInfo("Audit retention has resumed.");
  const absl::StatusOr<bool> has_more =
      maintenance_.DeleteRecordsBefore(now - retention, now);
  LogMaintenanceError(has_more.status());
  return std::chrono::hours(has_more.value_or(false) ? 0 : 1);
}

void QueryThread::LogMaintenanceError(const absl::Status& status) {
  if (!status.ok() && std::exchange(last_error_, status) != status)
    LogWarning(
        absl::StrCat("Audit log maintenance failed and will be retried: ",
                     status.message()));
}

}  // namespace postern::audit
