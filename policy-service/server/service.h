#ifndef POSTERN_POLICY_SERVICE_SERVER_SERVICE_H_
#define POSTERN_POLICY_SERVICE_SERVER_SERVICE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "common/flags/grpc_server_options.h"
#include "common/server/service.h"

namespace postern::policy {

// Starts PolicyService with `server_options`. Polls `executors`, which must not
// be empty, for catalogs, and returns after the first poll; calls fail with
// Unavailable until a catalog arrives. Fails if the first catalogs show that a
// role would bypass row security; a later detection is logged. Reloads the
// config when its files change.
absl::StatusOr<std::unique_ptr<Service>> StartService(
    const config::Config& config, const GrpcServerOptions& server_options,
    const std::vector<std::string>& executors);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SERVER_SERVICE_H_
