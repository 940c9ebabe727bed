#include "common/flags/grpc_server_options.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/address.h"
#include "common/flags/command_line.h"

namespace postern {

void TlsOptions::AddTlsFlag(Command& command) {
  command.AddOption(
      "--tls-dir", "DIR", tls_dir,
      "Holds tls.crt, tls.key and ca.crt, for mutual TLS between the services");
}

void TlsOptions::AddMeshFlag(Command& command) {
  command.AddFlag(
      "--mesh-encrypts", mesh_encrypts,
      "Allow plain text beyond loopback: a mesh or proxy encrypts it");
}

void GrpcServerOptions::AddFlags(Command& command, bool needs_address) {
  constexpr int kDefaultDrainSeconds = 35;
  constexpr int kMaxDrainSeconds = 3600;
  if (needs_address) {
    command.AddRequiredOption("--listen", "ADDRESS", address,
                              "unix:PATH or HOST:PORT");
  } else {
    command.AddOption("--listen", "ADDRESS", address,
                      "Where other replicas reach this one");
  }
  tls_options.AddTlsFlag(command);
  tls_options.AddMeshFlag(command);
  drain_seconds = kDefaultDrainSeconds;
  command.AddIntegerOption("--drain-seconds", drain_seconds, 0,
                           kMaxDrainSeconds,
                           "How long open calls get to end after SIGTERM");
}

absl::Status CheckPlainText(absl::string_view host, bool mesh_encrypts,
                            absl::string_view tls_flag) {
  if (mesh_encrypts || IsLoopbackHost(host)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "Cannot listen on ", host, " in plain text, as it is not loopback. Give ",
      tls_flag,
      ", or --mesh-encrypts if a mesh or proxy encrypts the traffic."));
}

}  // namespace postern
