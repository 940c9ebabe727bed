#ifndef POSTERN_COMMON_HTTP_ORIGIN_CHECK_H_
#define POSTERN_COMMON_HTTP_ORIGIN_CHECK_H_

// Checks of the Host and Origin headers, against DNS rebinding and cross-origin
// requests. Both accept any loopback Host.

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/http/http_message.h"

namespace postern {

// For an API. Returns true if Host, and Origin if present, each name a loopback
// address, `listen_host` or one of `allowed_hosts`. An entry is "HOST" (any
// port), "HOST:PORT" or "*".
bool HasAllowedHostAndOrigin(const HttpRequest& request,
                             absl::string_view listen_host,
                             absl::Span<const std::string> allowed_hosts);

// For a site that authenticates by cookie. Returns true if Host is a loopback
// address or the authority of `site_url`, and the request is not from another
// origin, including another port of the same host. A GET of a path outside
// `api_prefix` may come from any origin, so that links work.
bool IsSameOriginRequest(const HttpRequest& request, absl::string_view site_url,
                         absl::string_view api_prefix);

}  // namespace postern

#endif  // POSTERN_COMMON_HTTP_ORIGIN_CHECK_H_
