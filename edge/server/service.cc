#include "edge/server/service.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "common/async/event_loop.h"
#include "common/auth/sealer.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/rpc/credentials.h"
#include "common/server/service.h"
#include "edge/auth/local_caller.h"
#include "edge/mcp/mcp_server.h"
#include "edge/mcp/peer_relay.h"
#include "edge/mcp/subscriptions.h"
#include "edge/mcp/tool_call_dispatcher.h"
#include "edge/pipeline/backends.h"
#include "edge/pipeline/grpc_clients.h"
#include "edge/pipeline/pipeline.h"
#include "edge/pipeline/rejection_recorder.h"
#include "edge/server/live_config.h"
#include "edge/transport/http_endpoint.h"
#include "edge/transport/http_transport.h"
#include "edge/transport/readiness.h"
#include "edge/transport/stdio_transport.h"
#include "edge/transport/transport.h"

namespace postern::edge {
namespace {

constexpr absl::Duration kConnectTimeout = absl::Seconds(2);
// Time allowed for cancelled calls to record their outcome.
constexpr absl::Duration kCancelTimeout = absl::Seconds(5);
constexpr absl::Duration kCheckInterval = absl::Milliseconds(1);

class EdgeService : public Service {
 public:
  static absl::StatusOr<std::unique_ptr<EdgeService>> Create(
      const config::Config& config, const Options& options) {
    if (!config.mcp_enabled) {
      return absl::FailedPreconditionError(
          "runtime.mcp is switched off, and Postern serves nothing else. Set "
          "runtime.mcp.enabled to true.");
    }
    ASSIGN_OR_RETURN(Sealer sealer,
                     Sealer::Load(options.state_dir, "seal.key"));
    RETURN_IF_ERROR(
        rpc::ValidateTlsOptions(options.server_options.tls_options));
    auto service =
        std::make_unique<EdgeService>(config, options, std::move(sealer));
    if (!options.server_options.address.empty())
      RETURN_IF_ERROR(service->peers_.Listen(options.server_options));
    return service;
  }

  EdgeService(config::Config config, const Options& options, Sealer sealer)
      : options_(options),
        sealer_(std::move(sealer)),
        backends_(loop_, options.policy_addresses, options.executor_addresses,
                  options.audit_addresses, options.server_options.tls_options),
        config_(loop_, std::move(config), backends_) {
    loop_.Start();
    WaitUntil(kConnectTimeout,
              [this] { return backends_.FindUnavailableService() == nullptr; });
    loop_.Await(
        [this](Task on_done) { config_.FetchTimeZone(std::move(on_done)); });
  }

  ~EdgeService() override {
    if (transport_ != nullptr) Drain();
    peers_.Shutdown();
    loop_.Stop();
  }

  absl::Status GetHealthStatus() override {
    absl::Status health;
    loop_.Await([&](Task on_done) {
      CheckReadiness(backends_, config_.current().version,
                     [&health, on_done = std::move(on_done)](
                         const absl::Status& status) mutable {
                       health = status;
                       on_done();
                     });
    });
    return health;
  }

  void ServeHttp(const HttpListener& listener) {
    Serve([&] {
      return std::make_unique<HttpTransport>(
          loop_, listener, config_.current(), HttpEndpoint::GetSharedToken(),
          backends_, rejections_, mcp_server_);
    });
  }

  void ServeStdio(policy::v1::Caller caller) {
    Serve([&] {
      return std::make_unique<StdioTransport>(
          loop_, config_.current().server_limits, std::move(caller),
          mcp_server_, tool_calls_, subscriptions_);
    });
  }

 private:
  void Serve(absl::FunctionRef<std::unique_ptr<Transport>()> make_transport) {
    loop_.Run([&] {
      transport_ = make_transport();
      config_.StartWatching({[this](const config::Config& new_config) {
                               return transport_->CheckConfig(new_config);
                             },
                             [this] { transport_->OnConfigChanged(); },
                             [this] { subscriptions_.NotifyToolsChanged(); }});
    });
  }
  void Drain() {
    loop_.Run([this] { transport_->StartDraining(); });
    absl::SleepFor(absl::Seconds(options_.lame_duck_seconds));
    loop_.Run([this] {
      transport_->StopReceiving();
      tool_calls_.CancelApprovalPrompts();
      subscriptions_.CloseAllListeners();
    });
    WaitUntil(absl::Seconds(options_.server_options.drain_seconds),
              [this] { return pipeline_.idle() && transport_->idle(); });
    WaitUntil(kCancelTimeout, [this] {
      pipeline_.CancelAll();
      rejections_.Flush();
      return pipeline_.idle() && rejections_.idle();
    });
  }

  void WaitUntil(absl::Duration timeout, absl::FunctionRef<bool()> condition) {
    const absl::Time deadline = absl::Now() + timeout;
    for (bool is_satisfied = false; !is_satisfied && absl::Now() < deadline;) {
      absl::SleepFor(kCheckInterval);
      loop_.Run([&] { is_satisfied = condition(); });
    }
  }

  const Options options_;
  const Sealer sealer_;
  EventLoop loop_;
  Backends backends_;
  LiveConfig config_;
  EventLoopClock clock_{loop_};
  GrpcClients clients_{backends_};
  RejectionRecorder rejections_{clock_, clients_};
  CallPipeline pipeline_{
      {clock_, config_.current(), sealer_, clients_, clients_, clients_},
      rejections_};
  ToolCallDispatcher tool_calls_{pipeline_};
  PeerRelay peers_{backends_.dialer, options_.peer_addresses, tool_calls_};
  Subscriptions subscriptions_;
  McpServer mcp_server_{config_.current(), config_.time_zone(), sealer_,
                        backends_,         tool_calls_,         peers_,
                        subscriptions_};
  std::unique_ptr<Transport> transport_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> StartHttpService(
    const config::Config& config, const Options& options,
    const HttpEndpoint& opened_endpoint) {
  ASSIGN_OR_RETURN(auto service, EdgeService::Create(config, options));
  service->ServeHttp(opened_endpoint.listener);
  return service;
}

absl::StatusOr<std::unique_ptr<Service>> StartStdioService(
    const config::Config& config, const Options& options,
    const std::string& role, const std::vector<std::string>& claims) {
  ASSIGN_OR_RETURN(policy::v1::Caller caller, MakeLocalCaller(role, claims));
  ASSIGN_OR_RETURN(auto service, EdgeService::Create(config, options));
  service->ServeStdio(std::move(caller));
  return service;
}

}  // namespace postern::edge
