#ifndef POSTERN_COMMON_AUTH_JWT_H_
#define POSTERN_COMMON_AUTH_JWT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/auth/key_set.h"
#include "common/config/config.h"
#include "common/config/role_selection.h"
#include "common/json/json.h"

namespace postern {

// The prefix of the nonce that the console sends to the issuer. The edge
// refuses a token with such a nonce, whatever its other claims are.
inline constexpr char kConsoleNoncePrefix[] = "postern-console-";

// The error message for a token for which HasGroupOverage() is true.
inline constexpr char kGroupOverageMessage[] =
    "The token lists no groups because the user is in too many (group "
    "overage), so the role cannot be determined. At the issuer, limit the "
    "groups claim to the groups assigned to the application, or use app roles.";

// The identity and claims of a verified JWT.
struct VerifiedToken {
  std::string principal;
  std::string claims_json;
  config::Memberships memberships;
  absl::Time expiry;
};

// Verifies the issuer, audience, validity period and signature of `token`.
// Errors never include the token. Returns NotFound if no key in `keys` matches
// the signature (a refreshed key set may), and Unauthenticated for any other
// failure.
absl::StatusOr<VerifiedToken> VerifyToken(
    absl::string_view token, const config::Authentication& expected,
    const KeySet& keys, absl::Time now);

// Returns the claims of `token` without verifying it, or null if it is not a
// JWT. They must never grant access.
Json DecodeUnverifiedClaims(absl::string_view token);

// Returns the strings in `claim`, which is a list of strings or one string.
std::vector<std::string> GetClaimStrings(const Json& claim);

// Returns true if the issuer omitted the groups from `claims` because of their
// number, as Entra ID does above 200.
bool HasGroupOverage(const Json& claims);

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_JWT_H_
