#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/async/signals.h"
#include "common/base/status_macros.h"
#include "common/config/loader/flags.h"
#include "common/flags/command_line.h"
#include "common/flags/grpc_server_options.h"
#include "common/server/service_runner.h"
#include "policy-service/server/service.h"

int main(int argc, char** argv) {
  postern::BlockSignals();
  postern::Program program("postern-policy", "Postern's policy service.");
  postern::config::ConfigFlags flags;
  postern::GrpcServerOptions server_options;
  std::vector<std::string> executors;
  postern::ServiceRunner runner;
  flags.AddOptionsWithoutDsn(program);
  flags.AddOverrideOptions(program);
  server_options.AddFlags(program);
  program.AddAddressesOption("--executor", executors);
  runner.AddFlags(program);
  program.SetAction([&] {
    return runner.Run(
        [&]() -> absl::StatusOr<std::unique_ptr<postern::Service>> {
          ASSIGN_OR_RETURN(const postern::config::Config config, flags.Load());
          return postern::policy::StartService(config, server_options,
                                               executors);
        });
  });
  program.Run(argc, argv);
}
