#include "common/base/address.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <netinet/in.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace postern {
namespace {

// Returns `prefix` followed by `part` of `url`, or "" if `part` is absent.
std::string GetUrlPart(CURLU* url, CURLUPart part,
                       absl::string_view prefix = "") {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) return "";
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return absl::StrCat(prefix, text);
}

}  // namespace

std::optional<Url> SplitUrl(absl::string_view url) {
  if (!absl::StartsWith(url, "http://") && !absl::StartsWith(url, "https://"))
    return std::nullopt;
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(
      curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, std::string(url).c_str(),
                   CURLU_PATH_AS_IS) != CURLUE_OK)
    return std::nullopt;
  Url parts{GetUrlPart(parsed.get(), CURLUPART_SCHEME),
            GetUrlPart(parsed.get(), CURLUPART_HOST) +
                GetUrlPart(parsed.get(), CURLUPART_PORT, ":"),
            GetUrlPart(parsed.get(), CURLUPART_PATH) +
                GetUrlPart(parsed.get(), CURLUPART_QUERY, "?")};
  // curl reports an empty path as "/".
  if (parts.path == "/" && !absl::EndsWith(url, "/")) parts.path.clear();
  return parts;
}

absl::string_view GetHost(absl::string_view authority) {
  const size_t end = authority.find_last_not_of("0123456789");
  if (end != absl::string_view::npos && authority[end] == ':') {
    authority = authority.substr(0, end);
  }
  return absl::StripSuffix(absl::StripPrefix(authority, "["), "]");
}

bool IsLoopbackHost(absl::string_view host) {
  const std::string text(host);
  in_addr v4{};
  if (inet_pton(AF_INET, text.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  in6_addr v6{};
  if (inet_pton(AF_INET6, text.c_str(), &v6) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&v6);
  }
  return absl::EqualsIgnoreCase(host, "localhost");
}

}  // namespace postern
