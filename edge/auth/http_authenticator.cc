#include "edge/auth/http_authenticator.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/auth/issuer.h"
#include "common/auth/jwt.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/role_selection.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"
#include "edge/auth/access_token.h"

namespace postern::edge {
namespace {

using policy::v1::Caller;

constexpr size_t kMaxTokenCacheBytes = size_t{16} << 20;

enum class Provider : uint8_t {
  kUnauthenticated,
  kSimulator,
  kAppService,
  kStaticWebApps,
  kIssuer
};
constexpr absl::string_view kProviderNames[] = {"Unauthenticated", "Simulator",
                                                "AppService", "StaticWebApps"};

// Returns the configured provider. A name not in kProviderNames maps to
// kIssuer.
Provider GetProvider(const config::Config& config) {
  const std::string& name = config.authentication.provider;
  if (name.empty()) return Provider::kUnauthenticated;
  const auto* it = std::ranges::find_if(
      kProviderNames, [&](absl::string_view provider_name) {
        return absl::EqualsIgnoreCase(provider_name, name);
      });
  return static_cast<Provider>(it - kProviderNames);
}

Caller MakeCaller(std::string principal, absl::string_view role,
                  std::string claims_json = "") {
  Caller caller;
  caller.set_principal(std::move(principal));
  caller.set_role(absl::AsciiStrToLower(role));
  caller.set_claims_json(std::move(claims_json));
  return caller;
}

// Returns a caller whose `principal` does not identify one person.
Caller MakeSharedCaller(std::string principal, absl::string_view role) {
  Caller caller = MakeCaller(std::move(principal), role);
  caller.set_is_shared_principal(true);
  return caller;
}

// Returns the API key or bearer token in `credentials`, or an empty string.
absl::string_view ExtractToken(const Credentials& credentials) {
  constexpr absl::string_view kScheme = "Bearer ";
  if (credentials.api_key.has_value()) return *credentials.api_key;
  if (!credentials.authorization.has_value() ||
      !absl::StartsWithIgnoreCase(*credentials.authorization, kScheme)) {
    return "";
  }
  return absl::StripAsciiWhitespace(
      absl::string_view(*credentials.authorization).substr(kScheme.size()));
}

}  // namespace

absl::Status CheckProvider(const config::Config& config, bool is_loopback) {
  const config::Authentication& settings = config.authentication;
  std::string error_message;
  switch (GetProvider(config)) {
    case Provider::kUnauthenticated:
      break;
    case Provider::kSimulator:
      if (config.is_development_mode && is_loopback) break;
      error_message =
          "lets callers pick any role, so it needs runtime.host.mode "
          "\"development\" and a loopback --host.";
      break;
    case Provider::kAppService:
    case Provider::kStaticWebApps:
      error_message =
          "trusts a header that anyone can send. Use \"EntraID\" or \"Custom\" "
          "with jwt.issuer and "
          "jwt.audience, or \"Unauthenticated\" with api-keys.";
      break;
    case Provider::kIssuer:
      if (settings.issuer.empty() || settings.audience.empty()) {
        error_message = "needs jwt.issuer and jwt.audience." +
                        FormatSuggestion(settings.provider, kProviderNames);
      } else if (!IsSafeUrl(settings.issuer)) {
        error_message =
            "needs a jwt.issuer that is an https URL, or http on loopback.";
      }
  }
  if (error_message.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "runtime.host.authentication.provider: ", Quote(settings.provider), " ",
      error_message));
}

bool UsesIssuer(const config::Config& config) {
  return GetProvider(config) == Provider::kIssuer;
}

HttpAuthenticator::HttpAuthenticator(EventLoop& loop,
                                     const config::Config& config,
                                     std::string shared_token)
    : config_(config),
      shared_token_(std::move(shared_token)),
      issuer_keys_(loop, [this] { token_cache_.clear(); }) {
  OnConfigChanged();
}

void HttpAuthenticator::OnConfigChanged() {
  token_cache_.clear();
  grants_anonymous_ = config_.HasAnonymousGrant();
  issuer_keys_.SetIssuer(UsesIssuer(config_) ? config_.authentication.issuer
                                             : "");
}

absl::StatusOr<Caller> HttpAuthenticator::Authenticate(
    const Credentials& credentials) {
  const Provider provider = GetProvider(config_);
  if (provider == Provider::kSimulator) {
    const std::string name =
        credentials.role.value_or(config::kAuthenticatedRole);
    if (IsUtf8(name)) return MakeSharedCaller("simulator", name);
    return absl::UnauthenticatedError("X-MS-API-ROLE is not valid UTF-8.");
  }
  const bool accepts_tokens = provider == Provider::kIssuer ||
                              config_.exposes_whole_database ||
                              !config_.authentication.api_keys.empty();
  const bool lacks_credentials = !credentials.authorization.has_value() &&
                                 !credentials.api_key.has_value();
  if (!accepts_tokens || (lacks_credentials && grants_anonymous_))
    return MakeSharedCaller("anonymous", config::kAnonymousRole);
  const absl::string_view token = ExtractToken(credentials);
  if (token.empty()) {
    return absl::UnauthenticatedError(
        "A bearer token is required. Send \"Authorization: Bearer TOKEN\".");
  }
  if (!config_.exposes_whole_database)
    return AuthenticateToken(token, credentials);
  if (AreSecretsEqual(token, shared_token_))
    return MakeSharedCaller("bearer-token", config::kAuthenticatedRole);
  return absl::UnauthenticatedError(
      "The bearer token is wrong. Use POSTERN_TOKEN, or the one that the "
      "server printed or wrote to its credentials file; a generated one "
      "changes at each start.");
}

absl::StatusOr<Caller> HttpAuthenticator::AuthenticateToken(
    absl::string_view token, const Credentials& credentials) {
  const absl::Time now = absl::Now();
  auto cache_it = token_cache_.find(token);
  if (cache_it == token_cache_.end() || now >= cache_it->second.expiry) {
    const auto& api_keys = config_.authentication.api_keys;
    if (const auto it = api_keys.find(Sha256Hex(token)); it != api_keys.end()) {
      const config::ApiKey& key = it->second;
      if (!absl::EqualsIgnoreCase(credentials.role.value_or(key.role),
                                  key.role))
        return config::MakeRoleNotHeldError();
      return MakeCaller("api-key:" + key.name, key.role, key.claims_json);
    }
    if (!UsesIssuer(config_))
      return absl::UnauthenticatedError(
          "The API key is not known. Ask the operator for one.");
    ASSIGN_OR_RETURN(
        VerifiedToken verified_token,
        VerifyToken(token, config_.authentication, issuer_keys_.keys(), now));
    RETURN_IF_ERROR(CheckAccessToken(config_, verified_token));
    token_cache_bytes_ =
        token_cache_.empty() ? 0 : token_cache_bytes_ + (2 * token.size());
    if (token_cache_bytes_ > kMaxTokenCacheBytes) token_cache_.clear();
    cache_it =
        token_cache_.insert_or_assign(token, std::move(verified_token)).first;
  }
  const VerifiedToken& verified_token = cache_it->second;
  ASSIGN_OR_RETURN(const std::string role,
                   config::ChooseRole(config_, verified_token.memberships,
                                      credentials.role));
  return MakeCaller(verified_token.principal, role, verified_token.claims_json);
}

void HttpAuthenticator::AuthenticateAfterKeyRefresh(
    Credentials credentials, AuthenticateCallback on_done) {
  issuer_keys_.RefreshKeys([this, credentials = std::move(credentials),
                            on_done = std::move(on_done)]() mutable {
    absl::StatusOr<Caller> caller = Authenticate(credentials);
    if (!absl::IsNotFound(caller.status())) return on_done(std::move(caller));
    on_done(
        issuer_keys_.keys().empty()
            ? absl::UnavailableError("The issuer's keys cannot be fetched. "
                                     "Try again later, or tell the operator.")
            : absl::UnauthenticatedError(caller.status().message()));
  });
}

}  // namespace postern::edge
