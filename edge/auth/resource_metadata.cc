#include "edge/auth/resource_metadata.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/address.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "edge/auth/http_authenticator.h"

namespace postern::edge {
namespace {

constexpr absl::string_view kWellKnownPath =
    "/.well-known/oauth-protected-resource";

std::string GetResourceUrl(const config::Config& config,
                           absl::string_view origin) {
  return config.public_url.empty() ? absl::StrCat(origin, config.mcp_path)
                                   : config.public_url;
}

}  // namespace

bool IsMetadataPath(const config::Config& config, absl::string_view path) {
  return absl::ConsumePrefix(&path, kWellKnownPath) && UsesIssuer(config) &&
         (path.empty() || path == config.mcp_path ||
          path == SplitUrl(config.public_url).value_or(Url()).path);
}

std::string BuildResourceMetadata(const config::Config& config,
                                  absl::string_view origin) {
  Json metadata = {{"resource", GetResourceUrl(config, origin)},
                   {"authorization_servers", {config.authentication.issuer}},
                   {"bearer_methods_supported", {"header"}}};
  if (!config.scopes.empty()) metadata["scopes_supported"] = config.scopes;
  return DumpJson(metadata);
}

std::string BuildAuthChallenge(const config::Config& config,
                               absl::string_view origin,
                               absl::string_view error_code) {
  if (!UsesIssuer(config)) return "Bearer";
  const std::string resource = GetResourceUrl(config, origin);
  const Url url = SplitUrl(resource).value_or(Url());
  return absl::StrCat(
      "Bearer resource_metadata=\"", url.scheme, "://", url.authority,
      kWellKnownPath, absl::StripSuffix(url.path, "/"), "\"",
      config.scopes.empty()
          ? ""
          : absl::StrCat(", scope=\"", absl::StrJoin(config.scopes, " "), "\""),
      error_code.empty() ? "" : absl::StrCat(", error=\"", error_code, "\""));
}

}  // namespace postern::edge
