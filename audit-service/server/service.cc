#include "audit-service/server/service.h"

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/console/endpoint.h"
#include "audit-service/record/entry.h"
#include "audit-service/server/query_thread.h"
#include "audit-service/store/store.h"
#include "common/async/event_loop.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/crypto/key_file.h"
#include "common/crypto/prompt_encryption.h"
#include "common/rpc/method.h"
#include "common/rpc/methods.h"
#include "common/rpc/server.h"
#include "common/server/service.h"
#include "common/telemetry/log.h"
#include "common/telemetry/metrics.h"

namespace postern::audit {
namespace {

class AuditService : public Service {
 public:
  AuditService(std::unique_ptr<Store> store,
               std::unique_ptr<QueryThread> query_thread,
               std::string prompt_key)
      : store_(std::move(store)),
        query_thread_(std::move(query_thread)),
        prompt_key_(std::move(prompt_key)) {
    server_.Handle(v1::kAppend,
                   [this](v1::Record record, rpc::Responder responder) {
                     EnqueueRecord(std::move(record), std::move(responder));
                   });
    server_.Handle(v1::kCheckStore, [this](const auto& /*request*/,
                                           const rpc::Responder& responder) {
      const absl::Status health = CheckHealth();
      health.ok() ? responder.Send(v1::CheckStoreResponse())
                  : responder.Fail(health);
    });
    HandleOnQueryThread(v1::kSearch, &QueryThread::Search);
    HandleOnQueryThread(v1::kFindApproval, &QueryThread::FindApproval);
    loop_.Start();
  }

  ~AuditService() override {
    server_.Shutdown();
    loop_.Stop();
  }

  absl::Status Listen(const GrpcServerOptions& server_options) {
    return server_.Listen(server_options);
  }

  absl::Status GetHealthStatus() override { return server_.GetHealthStatus(); }

 private:
  template <typename Request, typename Response>
  void HandleOnQueryThread(
      rpc::UnaryMethod<Request, Response> method,
      absl::StatusOr<Response> (QueryThread::*handler)(const Request&)) {
    server_.Handle(
        method, [this, handler](Request request, rpc::Responder responder) {
          query_thread_->Post([query_thread = query_thread_.get(),
                               mailbox = loop_.mailbox(), handler,
                               request = std::move(request),
                               responder = std::move(responder)]() mutable {
            mailbox.Post([response = (query_thread->*handler)(request),
                          responder = std::move(responder)] {
              response.ok() ? responder.Send(*response)
                            : responder.Fail(absl::FailedPreconditionError(
                                  response.status().message()));
            });
          });
        });
  }

  // Group commit: all records that arrive during one commit are written in the
  // next.
  void EnqueueRecord(v1::Record record, rpc::Responder responder) {
    if (!record.plaintext_prompt().empty()) {
      record.set_encrypted_prompt(SealPrompt(prompt_key_, record.approval_id(),
                                             record.plaintext_prompt()));
      record.clear_plaintext_prompt();
    }
    if (records_.empty()) loop_.Defer([this] { CommitGroup(); });
    records_.push_back(std::move(record));
    responders_.push_back(std::move(responder));
  }

  void CommitGroup() {
    static Metric& commit_duration_metric = Metric::CreateHistogram(
        "postern_audit_commit_seconds",
        "How long each group of records took to become durable.");
    static Metric& record_count_metric =
        Metric::CreateCounter("postern_audit_records_total",
                              "Records that were sent to the log.", {"result"});
    const absl::Time start_time = absl::Now();
    const std::vector<absl::Status> results = store_->Append(records_);
    commit_duration_metric.Add(absl::ToDoubleSeconds(absl::Now() - start_time));
    for (size_t i = 0; i < responders_.size(); ++i) {
      const absl::Status& status = results[i];
      status.ok() ? responders_[i].Send(v1::Receipt())
                  : responders_[i].Fail(status);
      const bool is_refused =
          absl::IsAlreadyExists(status) || absl::IsInvalidArgument(status);
      if (!is_refused) SetLastCommitStatus(status);
      const char* failure_label = is_refused ? "refused" : "failed";
      record_count_metric.Add(1, {status.ok() ? "ok" : failure_label});
    }
    records_.clear();
    responders_.clear();
  }

  void SetLastCommitStatus(const absl::Status& status) {
    if (std::exchange(last_commit_status_, status) == status) return;
    status.ok()
        ? LogInfo("The audit log can be written again.")
        : LogError(absl::StrCat("Cannot write the audit log: ",
                                absl::StripSuffix(status.message(), "."),
                                ". Calls are refused."));
  }

  // An unready replica receives no calls, so the health check retries a write
  // to detect recovery.
  absl::Status CheckHealth() {
    if (!last_commit_status_.ok())
      SetLastCommitStatus(
          store_
              ->Append({MakeReviewRecord("postern-audit", "recover", "{}",
                                         absl::Now())})
              .front());
    absl::Status health =
        last_commit_status_.ok() ? store_->CheckHealth() : last_commit_status_;
    if (absl::IsDataLoss(health)) SetLastCommitStatus(health);
    if (health.ok() || absl::IsDataLoss(health)) return health;
    return absl::UnavailableError("The audit log cannot be written.");
  }

  const std::unique_ptr<Store> store_;
  const std::unique_ptr<QueryThread> query_thread_;
  const std::string prompt_key_;
  EventLoop loop_;
  rpc::Server server_{loop_, [this] { return CheckHealth(); }};
  std::vector<v1::Record> records_;
  std::vector<rpc::Responder> responders_;  // Parallel to records_.
  absl::Status last_commit_status_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> StartService(
    const config::Config& config, const std::string& state_dir,
    const GrpcServerOptions& server_options, const ConsoleEndpoint& console) {
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                   Store::Open({state_dir, config.audit.connection_string},
                               /*create_if_missing=*/true));
  store->RejectEmptiedLog();
  RETURN_IF_ERROR(store->CheckHealth());
  ASSIGN_OR_RETURN(std::string prompt_key,
                   LoadOrCreateKey(state_dir, kPromptKeyFile));
  ASSIGN_OR_RETURN(std::unique_ptr<QueryThread> query_thread,
                   QueryThread::Start(config, state_dir, console.listener));
  auto service = std::make_unique<AuditService>(
      std::move(store), std::move(query_thread), std::move(prompt_key));
  RETURN_IF_ERROR(service->Listen(server_options));
  return service;
}

}  // namespace postern::audit
