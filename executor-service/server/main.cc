#include <memory>

#include "absl/status/statusor.h"
#include "common/async/signals.h"
#include "common/base/status_macros.h"
#include "common/config/loader/flags.h"
#include "common/flags/command_line.h"
#include "common/flags/grpc_server_options.h"
#include "common/server/service_runner.h"
#include "executor-service/server/service.h"

int main(int argc, char** argv) {
  postern::BlockSignals();
  postern::Program program("postern-executor", "Postern's executor service.");
  postern::config::ConfigFlags flags;
  postern::GrpcServerOptions server_options;
  postern::ServiceRunner runner;
  flags.AddOptionsWithDsn(program);
  server_options.AddFlags(program);
  runner.AddFlags(program);
  program.SetAction([&] {
    return runner.Run(
        [&]() -> absl::StatusOr<std::unique_ptr<postern::Service>> {
          ASSIGN_OR_RETURN(const postern::config::Config config, flags.Load());
          return postern::executor::StartService(config, server_options);
        });
  });
  program.Run(argc, argv);
}
