#ifndef POSTERN_EDGE_AUTH_ACCESS_TOKEN_H_
#define POSTERN_EDGE_AUTH_ACCESS_TOKEN_H_

#include "absl/status/status.h"
#include "common/auth/jwt.h"
#include "common/config/config.h"

namespace postern::edge {

// Checks that a verified JWT authorizes calls under `config`. The result
// depends only on the arguments, so it can be cached. No error message includes
// the token.
// Unauthenticated: `token` is not an access token.
// PermissionDenied: `token` lacks a scope in `config.scopes`, is an application
// token with no role, or omits groups that determine its role.
absl::Status CheckAccessToken(const config::Config& config,
                              const VerifiedToken& token);

// Returns true if `status` is CheckAccessToken()'s error for a missing scope.
bool IsInsufficientScope(const absl::Status& status);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_AUTH_ACCESS_TOKEN_H_
