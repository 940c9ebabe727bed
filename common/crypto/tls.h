#ifndef POSTERN_COMMON_CRYPTO_TLS_H_
#define POSTERN_COMMON_CRYPTO_TLS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "openssl/types.h"

namespace postern {

using TlsSession = std::unique_ptr<SSL, void (*)(SSL*)>;

// The certificate and key in a directory: tls.crt and tls.key.
class TlsContext {
 public:
  static absl::StatusOr<TlsContext> Load(const std::string& directory);

  // Creates a server-side session with no transport. Reloads changed
  // certificate files, and keeps the previous certificate if they are invalid.
  TlsSession CreateSession();

 private:
  std::string directory_;
  std::string fingerprint_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_CRYPTO_TLS_H_
