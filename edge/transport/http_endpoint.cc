#include "edge/transport/http_endpoint.h"

#include <cstddef>
#include <cstdlib>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/auth/startup_message.h"
#include "common/base/status_macros.h"
#include "common/crypto/crypto.h"
#include "edge/auth/http_authenticator.h"

namespace postern::edge {

absl::Status HttpEndpoint::Open(const config::Config& config,
                                const TlsOptions& tls_options) {
  constexpr size_t kTokenBytes = 24;
  RETURN_IF_ERROR(listener.Open());
  if (config.exposes_whole_database && GetSharedToken().empty()) {
    generated_token_ = GenerateRandomHex(kTokenBytes);
    setenv(kTokenEnvVar, generated_token_.c_str(), /*replace=*/1);
  }
  RETURN_IF_ERROR(CheckProvider(config, listener.is_loopback()));
  return listener.CheckEncryption(tls_options.mesh_encrypts);
}

std::string HttpEndpoint::GetSharedToken() {
  return std::string(absl::StripAsciiWhitespace(
      absl::NullSafeStringView(std::getenv(kTokenEnvVar))));
}

void HttpEndpoint::AppendStartupInfo(const config::Config& config,
                                     StartupMessage& message) const {
  if (!generated_token_.empty())
    message.AddSecretLine("Authorization: Bearer " + generated_token_);
  message.AddLine(
      absl::StrCat("Serving MCP at ", listener.GetOrigin(), config.mcp_path));
}

}  // namespace postern::edge
