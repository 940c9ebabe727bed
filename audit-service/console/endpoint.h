#ifndef POSTERN_AUDIT_SERVICE_CONSOLE_ENDPOINT_H_
#define POSTERN_AUDIT_SERVICE_CONSOLE_ENDPOINT_H_

#include <string>

#include "absl/status/status.h"
#include "common/auth/startup_message.h"
#include "common/config/config.h"
#include "common/flags/grpc_server_options.h"
#include "common/http/http_listener.h"

namespace postern::audit {

// The HTTP endpoint of the console.
struct ConsoleEndpoint {
  // Opens the listener, and checks that `config` allows a secure login on its
  // address.
  absl::Status Open(const config::Config& config,
                    const TlsOptions& tls_options);

  // Adds the console URL to `message`. If `include_login_link` is true and OIDC
  // is not configured, adds a single-use login link as a credential.
  absl::Status AddToStartupMessage(const config::Config& config,
                                   const std::string& state_dir,
                                   bool include_login_link,
                                   StartupMessage& message) const;

  HttpListener listener{.flag_prefix = "console-"};
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_CONSOLE_ENDPOINT_H_
