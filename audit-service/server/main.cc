#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "audit-service/console/endpoint.h"
#include "audit-service/server/service.h"
#include "common/async/signals.h"
#include "common/auth/startup_message.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/config/loader/loader.h"
#include "common/flags/command_line.h"
#include "common/flags/grpc_server_options.h"
#include "common/server/service_runner.h"

int main(int argc, char** argv) {
  postern::BlockSignals();
  postern::Program program("postern-audit", "Postern's audit service.");
  postern::GrpcServerOptions server_options;
  std::string state_dir = postern::GetDefaultStateDirectory();
  std::string config_file;
  postern::audit::ConsoleEndpoint console;
  postern::ServiceRunner service_runner;
  server_options.AddFlags(program);
  program.AddOption("--state-dir", "DIR", state_dir,
                    "Where the keys and the embedded log are kept");
  program.AddOption("-c,--config", "FILE", config_file,
                    "The config, for its runtime.audit");
  console.listener.AddFlags(program, "the audit console");
  console.listener.AddSocketFlag(program);
  service_runner.AddFlags(program);
  program.SetAction([&] {
    return service_runner.Run(
        [&]() -> absl::StatusOr<std::unique_ptr<postern::Service>> {
          ASSIGN_OR_RETURN(const postern::config::Config config,
                           config_file.empty()
                               ? postern::config::Config()
                               : postern::config::LoadConfig(
                                     config_file, postern::ReadFile));
          RETURN_IF_ERROR(console.Open(config, server_options.tls_options));
          ASSIGN_OR_RETURN(auto service,
                           postern::audit::StartService(
                               config, state_dir, server_options, console));
          // A service's output is logged, so it must not contain a login link.
          postern::StartupMessage message;
          RETURN_IF_ERROR(console.AddToStartupMessage(
              config, state_dir,
              /*include_login_link=*/false, message));
          RETURN_IF_ERROR(message.Print(state_dir, console.listener));
          return service;
        });
  });
  program.Run(argc, argv);
}
