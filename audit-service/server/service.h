#ifndef POSTERN_AUDIT_SERVICE_SERVER_SERVICE_H_
#define POSTERN_AUDIT_SERVICE_SERVER_SERVICE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "audit-service/console/endpoint.h"
#include "common/config/config.h"
#include "common/flags/grpc_server_options.h"
#include "common/server/service.h"

namespace postern::audit {

// Serves AuditService as `server_options` specifies, and the console if its
// endpoint is open. `state_dir` holds the keys, and also the log unless
// `config` names a database.
absl::StatusOr<std::unique_ptr<Service>> StartService(
    const config::Config& config, const std::string& state_dir,
    const GrpcServerOptions& server_options, const ConsoleEndpoint& console);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_SERVER_SERVICE_H_
