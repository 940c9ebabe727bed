#include "common/auth/issuer.h"

#include <curl/curl.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/address.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/base/version.h"
#include "common/http/url_query.h"
#include "common/json/json.h"

namespace postern {
namespace {

constexpr int64_t kTimeoutSeconds = 5;
constexpr size_t kMaxDocumentBytes = size_t{1} << 20;

// Fetches and parses `url`, with POST if `form` is not empty.
// `basic_credentials` is "USER:PASSWORD", or empty.
absl::StatusOr<Json> FetchJson(const std::string& url,
                               const std::string& form = "",
                               const std::string& basic_credentials = "") {
  const auto make_error = [&](absl::string_view cause) {
    return absl::UnavailableError(absl::StrCat(url, ": ", cause));
  };
  if (!IsSafeUrl(url)) return make_error("not an https URL");
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(
      curl_easy_init(), curl_easy_cleanup);
  const curl_write_callback write_callback = [](char* data, size_t, size_t size,
                                                void* out) {
    return static_cast<std::string*>(out)->append(data, size).size() >
                   kMaxDocumentBytes
               ? 0
               : size;
  };
  std::string body;
  std::array<char, CURL_ERROR_SIZE> error{};
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  if (IsLoopbackHost(GetHost(SplitUrl(url)->authority)))
    curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  if (const char* ca_file = std::getenv("SSL_CERT_FILE"))
    curl_easy_setopt(curl.get(), CURLOPT_CAINFO, ca_file);
  if (!form.empty())
    curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, form.c_str());
  if (!basic_credentials.empty())
    curl_easy_setopt(curl.get(), CURLOPT_USERPWD, basic_credentials.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_USERAGENT, kProductName);
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, kTimeoutSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, write_callback);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  if (curl_easy_perform(curl.get()) != CURLE_OK)
    return make_error(error.data());
  absl::StatusOr<Json> json = ParseJson(body);
  return json.ok() ? json : make_error("the response is not JSON");
}

}  // namespace

bool IsSafeUrl(absl::string_view url) {
  const std::optional<Url> parts = SplitUrl(url);
  return parts.has_value() && (parts->scheme == "https" ||
                               IsLoopbackHost(GetHost(parts->authority)));
}

absl::StatusOr<Json> DiscoverIssuer(const std::string& issuer) {
  ASSIGN_OR_RETURN(
      Json discovery_document,
      FetchJson(absl::StrCat(absl::StripSuffix(issuer, "/"),
                             "/.well-known/openid-configuration")));
  if (const absl::string_view actual_issuer =
          GetStringOrEmpty(GetMemberOrNull(discovery_document, "issuer"));
      actual_issuer != issuer)
    return absl::FailedPreconditionError(absl::StrCat(
        "issuer mismatch: the discovery document has ", Quote(actual_issuer),
        "; set jwt.issuer to exactly that value"));
  return discovery_document;
}

absl::StatusOr<Json> FetchKeySet(const Json& discovery_document) {
  ASSIGN_OR_RETURN(Json jwks,
                   FetchJson(std::string(GetStringOrEmpty(
                       GetMemberOrNull(discovery_document, "jwks_uri")))));
  if (!GetMemberOrNull(jwks, "keys").is_array())
    return absl::UnavailableError("the jwks_uri response is not a JWK Set");
  return jwks;
}

absl::StatusOr<Json> RequestTokens(const Json& discovery_document, Query form,
                                   const std::string& client_id,
                                   const std::string& client_secret) {
  if (client_secret.empty()) form["client_id"] = client_id;
  return FetchJson(std::string(GetStringOrEmpty(
                       GetMemberOrNull(discovery_document, "token_endpoint"))),
                   FormatQuery(form),
                   client_secret.empty()
                       ? ""
                       : absl::StrCat(PercentEncode(client_id), ":",
                                      PercentEncode(client_secret)));
}

}  // namespace postern
