#ifndef POSTERN_EDGE_TRANSPORT_HTTP_ENDPOINT_H_
#define POSTERN_EDGE_TRANSPORT_HTTP_ENDPOINT_H_

#include <string>

#include "absl/status/status.h"
#include "common/auth/startup_message.h"
#include "common/config/config.h"
#include "common/flags/grpc_server_options.h"
#include "common/http/http_listener.h"

namespace postern::edge {

// The MCP listening socket and its shared token. Opened before any service
// starts, so that a configuration error is reported immediately.
class HttpEndpoint {
 public:
  // Listens, and checks that `config` is safe to serve at that address. With no
  // config file, generates a token and sets POSTERN_TOKEN if that is unset.
  absl::Status Open(const config::Config& config,
                    const TlsOptions& tls_options);

  // Call the next two methods only after Open().
  // Returns the bearer token that callers must send when there is no config
  // file.
  static std::string GetSharedToken();
  // Adds the URL to `message`, and the token if Open() generated one.
  void AppendStartupInfo(const config::Config& config,
                         StartupMessage& message) const;

  HttpListener listener{.port = 5000};

 private:
  std::string generated_token_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_TRANSPORT_HTTP_ENDPOINT_H_
