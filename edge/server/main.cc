#include <memory>

#include "absl/status/statusor.h"
#include "common/async/signals.h"
#include "common/auth/startup_message.h"
#include "common/base/status_macros.h"
#include "common/config/loader/flags.h"
#include "common/flags/command_line.h"
#include "common/server/service_runner.h"
#include "edge/server/service.h"
#include "edge/transport/http_endpoint.h"

int main(int argc, char** argv) {
  postern::BlockSignals();
  postern::Program program("postern-edge", "Postern's MCP edge.");
  postern::config::ConfigFlags flags;
  postern::edge::HttpEndpoint endpoint;
  postern::edge::Options options;
  postern::ServiceRunner runner;
  flags.AddOptionsWithoutDsn(program);
  endpoint.listener.AddFlags(program, "MCP");
  endpoint.listener.AddSocketFlag(program);
  program.AddOption(
      "--state-dir", "DIR", options.state_dir,
      "Where the key for approvals, cursors and sessions is kept");
  program.AddAddressesOption("--policy", options.policy_addresses);
  program.AddAddressesOption("--executor", options.executor_addresses);
  program.AddAddressesOption("--audit", options.audit_addresses);
  program.AddRepeatedOption("--peer", "ADDRESS", options.peer_addresses,
                            "Where the other edges --listen");
  options.server_options.AddFlags(program, /*needs_address=*/false);
  program.AddIntegerOption(
      "--lame-duck-seconds", options.lame_duck_seconds, 0, 600,
      "How long to go on serving after SIGTERM, while /readyz fails");
  runner.AddFlags(program);
  program.SetAction([&] {
    postern::StartupMessage message;
    return runner.Run(
        [&]() -> absl::StatusOr<std::unique_ptr<postern::Service>> {
          ASSIGN_OR_RETURN(const postern::config::Config config, flags.Load());
          RETURN_IF_ERROR(
              endpoint.Open(config, options.server_options.tls_options));
          ASSIGN_OR_RETURN(auto service, postern::edge::StartHttpService(
                                             config, options, endpoint));
          endpoint.AppendStartupInfo(config, message);
          RETURN_IF_ERROR(message.Print(options.state_dir, endpoint.listener));
          return service;
        });
  });
  program.Run(argc, argv);
}
