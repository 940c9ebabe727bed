#ifndef POSTERN_COMMON_FLAGS_GRPC_SERVER_OPTIONS_H_
#define POSTERN_COMMON_FLAGS_GRPC_SERVER_OPTIONS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace postern {

class Command;

// Transport security settings for RPCs between services.
struct TlsOptions {
  // Contains tls.crt, tls.key and ca.crt for mutual TLS. Empty for plaintext.
  std::string tls_dir;
  // Whether plaintext is allowed on non-loopback addresses.
  bool mesh_encrypts = false;

  // Adds --tls-dir.
  void AddTlsFlag(Command& command);
  // Adds --mesh-encrypts.
  void AddMeshFlag(Command& command);
};

// The listen address, TLS and shutdown settings of a gRPC server.
struct GrpcServerOptions {
  // "unix:PATH" or "HOST:PORT".
  std::string address;
  TlsOptions tls_options;
  // The grace period for in-flight calls at shutdown.
  int drain_seconds = 0;

  // Adds a flag for each member.
  void AddFlags(Command& command, bool needs_address = true);
};

// Fails if `host` is not loopback and `mesh_encrypts` is false. The error
// recommends `tls_flag`.
absl::Status CheckPlainText(absl::string_view host, bool mesh_encrypts,
                            absl::string_view tls_flag);

}  // namespace postern

#endif  // POSTERN_COMMON_FLAGS_GRPC_SERVER_OPTIONS_H_
