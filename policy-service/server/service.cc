#include "policy-service/server/service.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/config/loader/reloader.h"
#include "common/config/version_cache.h"
#include "common/rpc/client.h"
#include "common/rpc/discovery.h"
#include "common/rpc/methods.h"
#include "common/rpc/server.h"
#include "common/server/service.h"
#include "common/telemetry/log.h"
#include "policy-service/cache/plan_cache.h"
#include "policy-service/decision/decider.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/tools/discovery/server_info.h"
#include "policy-service/tools/tools.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {
namespace {

constexpr absl::Duration kCatalogPollInterval = absl::Milliseconds(250);
constexpr int kMaxFailedPolls = 4;
constexpr absl::Duration kCatalogTimeout = absl::Seconds(10);

// One version of the config, bound to the latest catalogs.
struct PolicyVersion {
  config::Config config;
  // Null until the catalogs arrive.
  std::unique_ptr<const CompiledPolicy> policy;
  std::unique_ptr<PlanCache> plan_cache;
  std::string catalogs_fingerprint;
  std::string tools_digest;
  bool is_polling = false;
};

absl::Status CheckRoles(const CompiledPolicy& policy) {
  std::vector<absl::string_view> error_messages;
  for (const auto& [role, error_message] : policy.unsafe_roles())
    error_messages.emplace_back(error_message);
  return error_messages.empty() ? absl::OkStatus()
                                : absl::FailedPreconditionError(
                                      absl::StrJoin(error_messages, "\n"));
}

class PolicyService : public Service {
 public:
  PolicyService(const std::vector<std::string>& executors,
                const TlsOptions& tls_options)
      : dialer_(loop_, tls_options), executors_(loop_, executors) {
    RegisterHandler(v1::kDecide,
                    [](const PolicyVersion& version,
                       const v1::Call& call) -> const v1::Decision& {
                      return version.plan_cache->Decide(call);
                    });
    RegisterHandler(v1::kExplain, [](const PolicyVersion& version,
                                     const v1::ExplainRequest& request) {
      v1::ExplainResponse response;
      *response.mutable_decision() = Decide(*version.policy, request.call());
      return response;
    });
    RegisterHandler(v1::kListTools, [](const PolicyVersion& version,
                                       const v1::ListToolsRequest& request) {
      v1::ListToolsResponse response;
      response.set_tools_json(
          ListTools(*version.policy, request.caller().role()));
      return response;
    });
    RegisterHandler(v1::kCheckConfig, [](const PolicyVersion& version,
                                         const v1::CheckConfigRequest&) {
      v1::CheckConfigResponse response;
      response.set_tools_digest(version.tools_digest);
      response.set_time_zone(FindCommonTimeZone(*version.policy));
      return response;
    });
    loop_.Start();
  }

  ~PolicyService() override {
    server_.Shutdown();
    loop_.Stop();
  }

  absl::Status GetHealthStatus() override { return server_.GetHealthStatus(); }

  absl::Status Start(const config::Config& config,
                     const GrpcServerOptions& server_options) {
    absl::Status first_poll_status;
    loop_.Await([&](Task on_done) {
      reloader_.Propose(config);
      reloader_.Watch(config);
      PollCatalogs(reloader_.candidate(),
                   [&, on_done = std::move(on_done)]() mutable {
                     first_poll_status = reloader_.status();
                     PollPeriodically();
                     on_done();
                   });
    });
    if (absl::IsFailedPrecondition(first_poll_status)) return first_poll_status;
    return server_.Listen(server_options);
  }

 private:
  // Registers `handler` for `method`. It receives the PolicyVersion that
  // matches the request's config_version.
  template <template <typename, typename> typename Method, typename Request,
            typename Response, typename Handler>
  void RegisterHandler(Method<Request, Response> method, Handler handler) {
    server_.Handle(method, [this, handler](const Request& request,
                                           const rpc::Responder& responder) {
      if (const PolicyVersion* version =
              versions_.Find(request.config_version()))
        return responder.Send(handler(*version, request));
      responder.Fail(reloader_.MakeUnavailableError("policy service"));
    });
  }

  void PollPeriodically() {
    poll_timer_.Start(kCatalogPollInterval, [this] {
      PollPeriodically();
      for (const auto& version : versions_.GetAll())
        PollCatalogs(version, [] {});
      if (reloader_.candidate() != nullptr)
        PollCatalogs(reloader_.candidate(), [] {});
    });
  }

  void PollCatalogs(const std::shared_ptr<PolicyVersion>& version,
                    Task on_done) {
    if (std::exchange(version->is_polling, true)) return;
    pg::GetCatalogRequest request;
    request.set_fingerprint(version->catalogs_fingerprint);
    request.set_config_version(version->config.version);
    dialer_.Call(
        executors_.replicas(), pg::kGetCatalog, request, kCatalogTimeout,
        [this, version, on_done = std::move(on_done)](auto response) mutable {
          version->is_polling = false;
          OnCatalogs(version, std::move(response));
          on_done();
        });
  }

  void OnCatalogs(const std::shared_ptr<PolicyVersion>& version,
                  absl::StatusOr<pg::GetCatalogResponse> response) {
    if (response.ok() &&
        (version->policy == nullptr || !response->catalogs().empty()))
      CompilePolicy(*version, *response);
    if (version->config.version == versions_.newest())
      RecordPollStatus(response.status());
    if (version != reloader_.candidate()) return;
    const absl::Status status =
        response.ok() ? CheckRoles(*version->policy)
                      : absl::UnavailableError(response.status().message());
    if (status.ok())
      return versions_.Add(version->config.version, reloader_.Activate());
    if (absl::IsFailedPrecondition(status) && status != reloader_.status() &&
        !reloader_.status().ok())
      LogError(status.message());
    reloader_.Postpone(status);
  }

  void RecordPollStatus(const absl::Status& status) {
    const bool was_stale = IsCatalogStale();
    failed_poll_count_ = status.ok() ? 0 : failed_poll_count_ + 1;
    if (IsCatalogStale() == was_stale) return;
    was_stale
        ? LogInfo("The policy service has the current catalog again.")
        : LogError(absl::StrCat(
              "The policy service cannot get the catalog from an executor. "
              "Calls are refused once the schema changes: ",
              status.message()));
  }

  bool IsCatalogStale() const { return failed_poll_count_ >= kMaxFailedPolls; }

  absl::Status CheckHealth() const {
    if (versions_.newest().empty())
      return absl::UnavailableError("No executor has returned a catalog yet.");
    return IsCatalogStale()
               ? absl::UnavailableError(
                     "The catalog is stale: polling the executors fails.")
               : absl::OkStatus();
  }

  static void CompilePolicy(PolicyVersion& version,
                            pg::GetCatalogResponse& response) {
    std::map<std::string, pg::Catalog> catalogs;
    for (auto& [provider, catalog] : *response.mutable_catalogs())
      catalogs[provider] = std::move(catalog);
    auto next = std::make_unique<const CompiledPolicy>(version.config,
                                                       std::move(catalogs));
    const CompiledPolicy* previous = version.policy.get();
    if (previous == nullptr || previous->warnings() != next->warnings()) {
      for (const std::string& warning : next->warnings()) LogWarning(warning);
    }
    if (previous != nullptr &&
        previous->unsafe_roles() != next->unsafe_roles()) {
      for (const auto& [role, error_message] : next->unsafe_roles())
        LogError("A role is disabled. " + error_message);
    }
    version.catalogs_fingerprint = response.fingerprint();
    version.tools_digest = ComputeToolsDigest(*next);
    version.plan_cache = std::make_unique<PlanCache>(*next);
    version.policy = std::move(next);
  }

  EventLoop loop_;
  rpc::Dialer dialer_;
  rpc::Discovery executors_;
  Timer poll_timer_{loop_};
  config::VersionCache<PolicyVersion> versions_{loop_};
  config::Reloader<PolicyVersion> reloader_{
      loop_, [](config::Config config) {
        return std::make_shared<PolicyVersion>(std::move(config));
      }};
  int64_t failed_poll_count_ = 0;
  rpc::Server server_{loop_, [this] { return CheckHealth(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> StartService(
    const config::Config& config, const GrpcServerOptions& server_options,
    const std::vector<std::string>& executors) {
  auto service =
      std::make_unique<PolicyService>(executors, server_options.tls_options);
  RETURN_IF_ERROR(service->Start(config, server_options));
  return service;
}

}  // namespace postern::policy
