#ifndef POSTERN_COMMON_SERVER_SERVICE_RUNNER_H_
#define POSTERN_COMMON_SERVER_SERVICE_RUNNER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/flags/command_line.h"
#include "common/http/http_listener.h"
#include "common/server/service.h"

namespace postern {

// Runs a service with configurable logging and an admin port for /healthz,
// /readyz and /metrics.
class ServiceRunner {
 public:
  using ServiceFactory =
      absl::FunctionRef<absl::StatusOr<std::unique_ptr<Service>>()>;

  // Adds --log-level, --log-format, --admin-host and --admin-port.
  void AddFlags(Command& command);

  // Applies the logging flags, and returns them for a child process.
  std::vector<std::string> SetUpLog() const;

  // Starts a service and runs it until a stop signal arrives. Requires
  // BlockSignals().
  absl::Status Run(ServiceFactory create_service);

  void EnableDebugLogging() { log_level_ = "debug"; }
  bool has_admin_port() const { return admin_listener_.port != 0; }

 private:
  std::string log_level_ = "info";
  std::string log_format_ = "text";
  HttpListener admin_listener_{.flag_prefix = "admin-"};
};

}  // namespace postern

#endif  // POSTERN_COMMON_SERVER_SERVICE_RUNNER_H_
