#ifndef POSTERN_EDGE_SERVER_SERVICE_H_
#define POSTERN_EDGE_SERVER_SERVICE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/files.h"
#include "common/config/config.h"
#include "common/flags/grpc_server_options.h"
#include "common/server/service.h"
#include "edge/transport/http_endpoint.h"

namespace postern::edge {

struct Options {
  std::string state_dir = GetDefaultStateDirectory();
  // Replica addresses of each service, or names that resolve to them.
  std::vector<std::string> policy_addresses;
  std::vector<std::string> executor_addresses;
  std::vector<std::string> audit_addresses;
  // Addresses of the other edges, if there are several.
  std::vector<std::string> peer_addresses;
  // Options of the peer relay server. The address may be empty.
  GrpcServerOptions server_options;
  // How long to keep accepting calls after a stop request, so that a load
  // balancer detects the failing /readyz.
  int lame_duck_seconds = 0;
};

// Both functions wait briefly for connections to the other services, and start
// even without them. Destroying the service drains in-flight calls, then
// cancels the remaining calls and records their outcome.
absl::StatusOr<std::unique_ptr<Service>> StartHttpService(
    const config::Config& config, const Options& options,
    const HttpEndpoint& opened_endpoint);
absl::StatusOr<std::unique_ptr<Service>> StartStdioService(
    const config::Config& config, const Options& options,
    const std::string& role, const std::vector<std::string>& claims);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_SERVER_SERVICE_H_
