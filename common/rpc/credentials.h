// Mutual TLS between the services. Changed certificate files are reloaded
// within seconds, and apply to new connections.

#ifndef POSTERN_COMMON_RPC_CREDENTIALS_H_
#define POSTERN_COMMON_RPC_CREDENTIALS_H_

#include <memory>

#include "absl/status/status.h"
#include "common/flags/grpc_server_options.h"
#include "grpcpp/security/auth_context.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"

namespace postern::rpc {

// Returns an error if the certificate files of `tls_options` cannot be loaded.
absl::Status ValidateTlsOptions(const TlsOptions& tls_options);

std::shared_ptr<grpc::ServerCredentials> MakeServerCredentials(
    const TlsOptions& tls_options);
std::shared_ptr<grpc::ChannelCredentials> MakeChannelCredentials(
    const TlsOptions& tls_options);

// Returns the ServiceIdentity bitmask of the names in the certificate of
// `peer`.
int GetPeerIdentities(const grpc::AuthContext& peer);

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_CREDENTIALS_H_
