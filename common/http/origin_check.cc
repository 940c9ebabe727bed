#include "common/http/origin_check.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "common/base/address.h"
#include "common/http/http_message.h"

namespace postern {
namespace {

// The authority is quoted in the OAuth challenge.
bool IsQuotable(absl::string_view authority) {
  return std::ranges::all_of(authority, [](char c) {
    return absl::ascii_isgraph(c) && c != '"' && c != '\\';
  });
}

bool IsAllowedAuthority(absl::string_view authority,
                        absl::string_view listen_host,
                        absl::Span<const std::string> allowed_hosts) {
  const absl::string_view host = GetHost(authority);
  const auto matches_host = [&](absl::string_view allowed_host) {
    return (allowed_host == "*" && IsQuotable(authority)) ||
           absl::EqualsIgnoreCase(allowed_host, host) ||
           absl::EqualsIgnoreCase(allowed_host, authority);
  };
  return matches_host(listen_host) ||
         std::ranges::any_of(allowed_hosts, matches_host) ||
         IsLoopbackHost(host);
}

}  // namespace

bool HasAllowedHostAndOrigin(const HttpRequest& request,
                             absl::string_view listen_host,
                             absl::Span<const std::string> allowed_hosts) {
  if (!IsAllowedAuthority(request.GetHeader("Host").value_or(""), listen_host,
                          allowed_hosts))
    return false;
  const std::optional<std::string> origin = request.GetHeader("Origin");
  if (!origin.has_value()) return true;
  // Not SplitUrl(), which would accept an origin with a user name or a path.
  absl::string_view authority = *origin;
  return (absl::ConsumePrefix(&authority, "http://") ||
          absl::ConsumePrefix(&authority, "https://")) &&
         IsAllowedAuthority(authority, listen_host, allowed_hosts);
}

bool IsSameOriginRequest(const HttpRequest& request, absl::string_view site_url,
                         absl::string_view api_prefix) {
  const std::optional<Url> site = SplitUrl(site_url);
  const std::string host = request.GetHeader("Host").value_or("");
  if (!site.has_value() || (!IsLoopbackHost(GetHost(host)) &&
                            !absl::EqualsIgnoreCase(host, site->authority)))
    return false;
  if (request.method() == "GET") {
    const std::string fetch_site =
        request.GetHeader("Sec-Fetch-Site").value_or("none");
    return !absl::StartsWith(request.path(), api_prefix) ||
           fetch_site == "none" || fetch_site == "same-origin";
  }
  const std::string origin = request.GetHeader("Origin").value_or("");
  return origin == "http://" + host ||
         origin == absl::StrCat(site->scheme, "://", site->authority);
}

}  // namespace postern
