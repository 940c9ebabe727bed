#include "common/server/service_runner.h"

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/async/event_loop.h"
#include "common/async/signals.h"
#include "common/base/status_macros.h"
#include "common/http/http_server.h"
#include "common/telemetry/log.h"
#include "common/telemetry/metrics.h"

namespace postern {
namespace {

// Serves health probes and Prometheus metrics on a dedicated thread.
class AdminServer {
 public:
  explicit AdminServer(const HttpListener& listener)
      : server_(loop_, listener,
                [this](const HttpRequest& request, const auto& responder) {
                  responder->Respond(HandleRequest(request.path()));
                }) {
    loop_.Start();
  }
  ~AdminServer() { loop_.Stop(); }

  // Null while the service starts or stops.
  void SetService(Service* service) {
    loop_.Run([&] { service_ = service; });
  }

 private:
  HttpResponse HandleRequest(absl::string_view path) {
    if (path == "/metrics")
      return {200, "text/plain; version=0.0.4", SerializeMetrics()};
    if (path == "/healthz") return MakeHealthResponse(absl::OkStatus());
    if (path != "/readyz")
      return MakeTextResponse(
          404, "Not found. There are /healthz, /readyz and /metrics.");
    return MakeHealthResponse(
        service_ == nullptr
            ? absl::UnavailableError("The service is starting or stopping.")
            : service_->GetHealthStatus());
  }

  EventLoop loop_;
  Service* service_ = nullptr;
  HttpServer server_;
};

}  // namespace

void ServiceRunner::AddFlags(Command& command) {
  // The aliases are for compatibility with Data API builder.
  command.AddChoiceOption(
      "--log-level,--LogLevel,--loglevel", log_level_,
      {"debug", "info", "warning", "error", "trace", "information", "critical",
       "none"},
      "The least that is logged; debug has a line for each call");
  command.AddChoiceOption("--log-format", log_format_, {"text", "json"},
                          "The form of the log's lines");
  command.AddOption("--admin-host", "ADDRESS", admin_listener_.host,
                    "The address for /healthz, /readyz and /metrics");
  command.AddIntegerOption("--admin-port", admin_listener_.port, 0, kMaxPort,
                           "Their port; 0 serves none");
}

std::vector<std::string> ServiceRunner::SetUpLog() const {
  LogLevel level = LogLevel::kError;
  if (log_level_ == "debug" || log_level_ == "trace") level = LogLevel::kDebug;
  if (log_level_.starts_with("info")) level = LogLevel::kInfo;
  if (log_level_ == "warning") level = LogLevel::kWarning;
  ConfigureLog(level, log_format_ == "json");
  return {"--log-level=" + log_level_, "--log-format=" + log_format_};
}

absl::Status ServiceRunner::Run(ServiceFactory create_service) {
  SetUpLog();
  // With gRPC's default, all threads share one epoll set, and hand each other's
  // events over. With poll, each thread waits for its own few sockets.
  setenv("GRPC_POLL_STRATEGY", "poll", /*replace=*/0);
  std::optional<AdminServer> admin;
  if (has_admin_port()) {
    RETURN_IF_ERROR(admin_listener_.Open());
    admin.emplace(admin_listener_);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Service> service, create_service());
  if (admin.has_value()) admin->SetService(service.get());
  WaitForStop();
  if (admin.has_value()) admin->SetService(nullptr);
  return absl::OkStatus();
}

}  // namespace postern
