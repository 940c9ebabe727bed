#ifndef POSTERN_EDGE_AUTH_RESOURCE_METADATA_H_
#define POSTERN_EDGE_AUTH_RESOURCE_METADATA_H_

#include <string>

#include "absl/strings/string_view.h"
#include "common/config/config.h"

namespace postern::edge {

// OAuth protected resource metadata (RFC 9728). `origin` is the request's
// scheme and Host header, used when runtime.mcp.public-url is not set.

// Returns true if the metadata is served at `path`.
bool IsMetadataPath(const config::Config& config, absl::string_view path);

std::string BuildResourceMetadata(const config::Config& config,
                                  absl::string_view origin);

// Returns the WWW-Authenticate header value. `error_code` is an RFC 6750 error
// code, or empty.
std::string BuildAuthChallenge(const config::Config& config,
                               absl::string_view origin,
                               absl::string_view error_code);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_AUTH_RESOURCE_METADATA_H_
