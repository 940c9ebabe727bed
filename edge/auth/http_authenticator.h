#ifndef POSTERN_EDGE_AUTH_HTTP_AUTHENTICATOR_H_
#define POSTERN_EDGE_AUTH_HTTP_AUTHENTICATOR_H_

#include <cstddef>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/async/event_loop.h"
#include "common/auth/jwt.h"
#include "common/config/config.h"
#include "edge/auth/issuer_key_cache.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::edge {

// Environment variable that contains the bearer token when there is no config
// file.
inline constexpr char kTokenEnvVar[] = "POSTERN_TOKEN";

// The headers Authorization, X-API-Key and X-MS-API-ROLE.
struct Credentials {
  std::optional<std::string> authorization;
  std::optional<std::string> api_key;
  std::optional<std::string> role;
};

// Fails if the config's provider cannot be used safely over HTTP.
absl::Status CheckProvider(const config::Config& config, bool is_loopback);

// Returns true if callers authenticate with JWTs from the configured issuer.
bool UsesIssuer(const config::Config& config);

// Authenticates HTTP callers. Not thread-safe. Call on the event loop.
class HttpAuthenticator {
 public:
  using AuthenticateCallback =
      absl::AnyInvocable<void(absl::StatusOr<policy::v1::Caller>)>;

  // `config` must outlive this object and have passed CheckProvider().
  // `shared_token` is used only when there is no config file.
  HttpAuthenticator(EventLoop& loop, const config::Config& config,
                    std::string shared_token);

  void OnConfigChanged();

  // Returns the caller for `credentials`. No error message includes a
  // credential.
  // Unauthenticated: the credentials are missing or invalid.
  // PermissionDenied: the caller lacks the requested role, or
  // CheckAccessToken() denies access.
  // NotFound: the issuer may have a new key. Use AuthenticateAfterKeyRefresh().
  absl::StatusOr<policy::v1::Caller> Authenticate(
      const Credentials& credentials);

  // Refreshes the issuer's keys and authenticates. Never reports NotFound;
  // reports Unavailable if no keys could be fetched.
  void AuthenticateAfterKeyRefresh(Credentials credentials,
                                   AuthenticateCallback on_done);

 private:
  absl::StatusOr<policy::v1::Caller> AuthenticateToken(
      absl::string_view token, const Credentials& credentials);

  const config::Config& config_;
  const std::string shared_token_;
  bool grants_anonymous_ = false;
  IssuerKeyCache issuer_keys_;
  // Keyed by token. Signature verification costs about as much CPU as the
  // remainder of a call.
  absl::flat_hash_map<std::string, VerifiedToken> token_cache_;
  size_t token_cache_bytes_ = 0;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_AUTH_HTTP_AUTHENTICATOR_H_
