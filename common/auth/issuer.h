#ifndef POSTERN_COMMON_AUTH_ISSUER_H_
#define POSTERN_COMMON_AUTH_ISSUER_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/http/url_query.h"
#include "common/json/json.h"

namespace postern {

// Blocking requests to an OpenID Connect issuer, with a timeout of a few
// seconds.

// Returns true if `url` uses https or has a loopback host.
bool IsSafeUrl(absl::string_view url);

// Fetches the discovery document of `issuer`.
absl::StatusOr<Json> DiscoverIssuer(const std::string& issuer);

// Fetches the JWK Set at the jwks_uri of `discovery_document`.
absl::StatusOr<Json> FetchKeySet(const Json& discovery_document);

// Posts `form` to the token endpoint of `discovery_document`. `client_secret`
// is empty for a public client.
absl::StatusOr<Json> RequestTokens(const Json& discovery_document, Query form,
                                   const std::string& client_id,
                                   const std::string& client_secret);

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_ISSUER_H_
