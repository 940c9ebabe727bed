#include "common/rpc/credentials.h"

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/crypto/tls.h"
#include "common/rpc/method.h"
#include "grpc/grpc_security_constants.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/security/tls_credentials_options.h"

namespace postern::rpc {
namespace {

namespace tls = grpc::experimental;

constexpr int kReloadSeconds = 1;

void WatchFiles(const std::string& directory,
                tls::TlsCredentialsOptions& options) {
  options.set_certificate_provider(
      std::make_shared<tls::FileWatcherCertificateProvider>(
          directory + "/tls.key", directory + "/tls.crt", directory + "/ca.crt",
          kReloadSeconds));
  options.watch_root_certs();
  options.watch_identity_key_cert_pairs();
}

}  // namespace

absl::Status ValidateTlsOptions(const TlsOptions& tls_options) {
  if (tls_options.tls_dir.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(ReadFile(tls_options.tls_dir + "/ca.crt").status());
  return TlsContext::Load(tls_options.tls_dir).status();
}

std::shared_ptr<grpc::ServerCredentials> MakeServerCredentials(
    const TlsOptions& tls_options) {
  if (tls_options.tls_dir.empty()) return grpc::InsecureServerCredentials();
  tls::TlsServerCredentialsOptions options(nullptr);
  WatchFiles(tls_options.tls_dir, options);
  options.set_cert_request_type(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  return tls::TlsServerCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> MakeChannelCredentials(
    const TlsOptions& tls_options) {
  if (tls_options.tls_dir.empty()) return grpc::InsecureChannelCredentials();
  tls::TlsChannelCredentialsOptions options;
  WatchFiles(tls_options.tls_dir, options);
  return tls::TlsCredentials(options);
}

int GetPeerIdentities(const grpc::AuthContext& peer) {
  int identities = 0;
  for (const grpc::string_ref& name :
       peer.FindPropertyValues(GRPC_X509_SAN_PROPERTY_NAME)) {
    for (const ServiceIdentity identity :
         {kEdge, kPolicy, kExecutor, kAudit, kOperator}) {
      if (name == GetCertificateName(identity)) identities |= identity;
    }
  }
  return identities;
}

}  // namespace postern::rpc
