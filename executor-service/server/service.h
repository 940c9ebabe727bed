#ifndef POSTERN_EXECUTOR_SERVICE_SERVER_SERVICE_H_
#define POSTERN_EXECUTOR_SERVICE_SERVER_SERVICE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "common/flags/grpc_server_options.h"
#include "common/server/service.h"

namespace postern::executor {

// Reads the catalogs of the data sources in `config`, then serves
// ExecutorService with `server_options`. Fails if a database is unreachable at
// startup; reconnects after later outages. Reloads the config when its files
// change.
absl::StatusOr<std::unique_ptr<Service>> StartService(
    const config::Config& config, const GrpcServerOptions& server_options);

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_SERVER_SERVICE_H_
