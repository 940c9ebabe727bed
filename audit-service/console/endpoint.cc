#include "audit-service/console/endpoint.h"

#include <cstdint>
#include <limits>
#include <string>

#include "absl/status/status.h"
#include "audit-service/console/authenticator.h"
#include "common/auth/issuer.h"
#include "common/auth/startup_message.h"
#include "common/base/address.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/flags/command_line.h"
#include "common/http/http_server.h"

namespace postern::audit {

absl::Status ConsoleEndpoint::Open(const config::Config& config,
                                   const TlsOptions& tls_options) {
  RETURN_IF_ERROR(listener.Open());
  const config::Console& console = config.audit.console;
  if (!console.client_id.empty()) {
    if (IsSafeUrl(config.authentication.issuer))
      return listener.CheckEncryption(tls_options.mesh_encrypts);
    return absl::FailedPreconditionError(
        "runtime.audit.console.client-id needs a "
        "runtime.host.authentication.jwt.issuer that is an https URL, or http "
        "on loopback.");
  }
  if (listener.is_loopback()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "A console on a non-loopback address requires OpenID Connect. Set "
      "runtime.audit.console.client-id and public-url.");
}

absl::Status ConsoleEndpoint::AddToStartupMessage(
    const config::Config& config, const std::string& state_dir,
    bool include_login_link, StartupMessage& message) const {
  constexpr char kLabel[] = "Audit console: ";
  const std::string url = GetConsoleUrl(config, listener);
  if (config.audit.console.client_id.empty() && include_login_link) {
    ASSIGN_OR_RETURN(const std::string link,
                     CreateLocalLoginLink(url, state_dir));
    message.AddSecretLine(kLabel + link, kLabel + url);
  } else {
    message.AddLine(kLabel + url);
  }
  return absl::OkStatus();
}

}  // namespace postern::audit
