#include "common/crypto/tls.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/telemetry/log.h"
#include "openssl/ssl.h"

namespace postern {
namespace {

std::string GetKeyPairFingerprint(const std::string& directory) {
  return GetFileFingerprint(directory + "/tls.crt") +
         GetFileFingerprint(directory + "/tls.key");
}

}  // namespace

absl::StatusOr<TlsContext> TlsContext::Load(const std::string& directory) {
  const std::string certificate = directory + "/tls.crt";
  const std::string key = directory + "/tls.key";
  RETURN_IF_ERROR(ReadFile(certificate).status());
  RETURN_IF_ERROR(ReadFile(key).status());
  TlsContext tls_context;
  tls_context.directory_ = directory;
  tls_context.fingerprint_ = GetKeyPairFingerprint(directory);
  tls_context.context_.reset(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = tls_context.context_.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  // Prevents OpenSSL from prompting for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context,
                                [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) == 1 &&
      SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) ==
          1 &&
      SSL_CTX_check_private_key(context) == 1)
    return tls_context;
  return absl::InvalidArgumentError(
      absl::StrCat("Cannot use ", certificate,
                   " with tls.key. They must be a certificate and its "
                   "unencrypted key, in PEM."));
}

TlsSession TlsContext::CreateSession() {
  if (const std::string fingerprint = GetKeyPairFingerprint(directory_);
      std::exchange(fingerprint_, fingerprint) != fingerprint) {
    if (absl::StatusOr<TlsContext> reloaded_context = Load(directory_);
        reloaded_context.ok()) {
      *this = *std::move(reloaded_context);
    } else {
      LogWarning(absl::StrCat("The old certificate keeps serving. ",
                              reloaded_context.status().message()));
    }
  }
  TlsSession session(SSL_new(context_.get()), SSL_free);
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace postern
