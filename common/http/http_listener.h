#ifndef POSTERN_COMMON_HTTP_HTTP_LISTENER_H_
#define POSTERN_COMMON_HTTP_HTTP_LISTENER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/crypto/tls.h"

namespace postern {

class Command;

inline constexpr int kMaxPort = 65535;

// A listening socket for HTTP, and the flags that configure it.
struct HttpListener {
  // The prefix of each flag name.
  std::string flag_prefix;
  std::string host = "127.0.0.1";
  int port = 0;
  std::string https_dir;
  // Set by Open(). --listen-fd may also set `socket`.
  int socket = -1;
  std::optional<TlsContext> tls;

  // Adds --host, --port and --https-dir. `service_description` appears in the
  // help.
  void AddFlags(Command& command, const std::string& service_description);
  // Adds --listen-fd, by which a supervisor passes a socket that it opened.
  void AddSocketFlag(Command& command);
  // Returns the flags that make a child process serve on this socket.
  std::vector<std::string> BuildChildFlags() const;

  absl::Status Open();

  // The methods below require Open().
  // Returns "host:port" in URL syntax.
  std::string GetAuthority() const;
  // Returns "scheme://host:port".
  std::string GetOrigin() const;
  bool is_loopback() const;
  // Fails if the socket would accept plaintext on a non-loopback address.
  absl::Status CheckEncryption(bool mesh_encrypts) const;
};

}  // namespace postern

#endif  // POSTERN_COMMON_HTTP_HTTP_LISTENER_H_
