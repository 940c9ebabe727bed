#include "edge/auth/access_token.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "common/auth/jwt.h"
#include "common/config/config.h"
#include "common/config/role_selection.h"
#include "common/json/json.h"

namespace postern::edge {
namespace {

using StringList = std::vector<std::string>;

constexpr char kInsufficientScopePayload[] = "postern/insufficient-scope";

// Keycloak's values of the claim "typ" for other tokens, in lower case.
constexpr absl::string_view kNonAccessTypes[] = {"id", "logout", "offline",
                                                 "refresh", "serialized-id"};

// These scopes request an ID token or a refresh token, not API access. Entra ID
// omits them from an API's access tokens.
constexpr absl::string_view kOpenIdScopes[] = {"email", "offline_access",
                                               "openid", "profile"};

// Okta issues "scp" as a list, Entra ID as a string, and Keycloak "scope".
StringList GetGrantedScopes(const Json& claims) {
  StringList scopes;
  for (const char* claim : {"scp", "scope"}) {
    for (const std::string& text :
         GetClaimStrings(GetMemberOrNull(claims, claim))) {
      for (const absl::string_view scope :
           absl::StrSplit(text, ' ', absl::SkipEmpty()))
        scopes.emplace_back(scope);
    }
  }
  return scopes;
}

bool IsFromEntraId(const Json& claims) {
  const absl::string_view version =
      GetStringOrEmpty(GetMemberOrNull(claims, "ver"));
  return claims.contains("tid") && (version == "1.0" || version == "2.0");
}

// Returns true if Entra ID issued a token with no scope to an application
// acting without a user. "idtyp" is an optional claim. The client id is in
// "azp" (v2) or "appid" (v1), which ID tokens lack.
bool IsApplicationToken(const Json& claims) {
  return GetStringOrEmpty(GetMemberOrNull(claims, "idtyp")) == "app" ||
         GetMemberOrNull(claims, "oid") == GetMemberOrNull(claims, "sub") ||
         (IsFromEntraId(claims) &&
          (claims.contains("azp") || claims.contains("appid")));
}

// Returns true if `claims` belong to an access token. The audience is not
// sufficient: an ID token has the API's audience if the client and the API
// share one registration at the issuer.
bool IsAccessToken(const Json& claims, bool has_scopes) {
  const std::string type =
      absl::AsciiStrToLower(GetStringOrEmpty(GetMemberOrNull(claims, "typ")));
  if (absl::c_linear_search(kNonAccessTypes, type) ||
      absl::StartsWith(GetStringOrEmpty(GetMemberOrNull(claims, "jti")),
                       "ID.") ||  // Okta
      absl::StartsWith(GetStringOrEmpty(GetMemberOrNull(claims, "nonce")),
                       kConsoleNoncePrefix))
    return false;
  // Keycloak before version 25 copies the nonce into access tokens.
  if (has_scopes || type == "bearer") return true;
  if (claims.contains("nonce") || claims.contains("at_hash") ||
      claims.contains("c_hash"))
    return false;
  return !IsFromEntraId(claims) || IsApplicationToken(claims);
}

// Returns true if `granted_scope` satisfies `required_scope`. A client requests
// "RESOURCE/NAME" from Entra ID, and the token lists NAME in its registered
// letter case. The NAME ".default" matches any permission.
bool SatisfiesScope(const config::Config& config, const Json& claims,
                    absl::string_view required_scope,
                    absl::string_view granted_scope) {
  if (granted_scope == required_scope) return true;
  const size_t slash_index = required_scope.rfind('/');
  const absl::string_view name = required_scope.substr(slash_index + 1);
  if (name == ".default")
    return !absl::c_linear_search(kOpenIdScopes, granted_scope);
  const bool is_resource_qualified =
      slash_index != absl::string_view::npos &&
      (claims.contains("tid") || absl::StartsWith(required_scope, "api://") ||
       required_scope.substr(0, slash_index) == config.authentication.audience);
  return is_resource_qualified && absl::EqualsIgnoreCase(name, granted_scope);
}

StringList FindMissingScopes(const config::Config& config, const Json& claims,
                             const StringList& granted_scopes) {
  StringList missing_scopes = config.scopes;
  std::erase_if(missing_scopes, [&](const std::string& required_scope) {
    return absl::c_linear_search(kOpenIdScopes, required_scope) ||
           std::ranges::any_of(
               granted_scopes, [&](const std::string& granted_scope) {
                 return SatisfiesScope(config, claims, required_scope,
                                       granted_scope);
               });
  });
  return missing_scopes;
}

absl::Status MakeInsufficientScopeError(absl::string_view message) {
  absl::Status status = absl::PermissionDeniedError(message);
  status.SetPayload(kInsufficientScopePayload, absl::Cord());
  return status;
}

absl::Status CheckScopes(const config::Config& config, const Json& claims,
                         const StringList& granted_scopes) {
  const StringList missing_scopes =
      FindMissingScopes(config, claims, granted_scopes);
  if (missing_scopes.empty()) return absl::OkStatus();
  return MakeInsufficientScopeError(absl::StrCat(
      "The token lacks a scope in runtime.mcp.scopes: ",
      absl::StrJoin(missing_scopes, " "), ". Request a token with the scopes ",
      absl::StrJoin(config.scopes, " "), "."));
}

// Entra ID issues a token for an API to any application in the tenant, and
// never puts scopes in it. Only an assigned role shows that access was granted.
absl::Status CheckApplicationRoles(const config::Config& config,
                                   const VerifiedToken& token,
                                   const Json& claims) {
  const absl::StatusOr<std::string> role =
      config::ChooseRole(config, token.memberships, std::nullopt);
  if (!role.ok() || *role != config::kAuthenticatedRole)
    return absl::OkStatus();
  const StringList app_roles =
      GetClaimStrings(GetMemberOrNull(claims, "roles"));
  if (!app_roles.empty() &&
      FindMissingScopes(config, claims, app_roles).empty())
    return absl::OkStatus();
  constexpr char kMessage[] =
      "The application token has no scope, and no role that this server "
      "accepts. At the issuer, assign the application an app role that is "
      "listed in runtime.roles.";
  return config.scopes.empty() ? absl::PermissionDeniedError(kMessage)
                               : MakeInsufficientScopeError(kMessage);
}

// wider_roles always has "anonymous" and "authenticated".
bool HasCustomRole(const config::Config& config) {
  return config.wider_roles.size() > 2;
}

// Returns true if omitted groups could change the role. This includes a token
// without roles, since the roles claim can be configured to contain the groups.
bool RoleDependsOnGroups(const config::Config& config,
                         const VerifiedToken& token) {
  return std::ranges::any_of(
             config.roles,
             [](const config::Role& role) { return !role.groups.empty(); }) ||
         (token.memberships.roles.empty() && HasCustomRole(config));
}

}  // namespace

absl::Status CheckAccessToken(const config::Config& config,
                              const VerifiedToken& token) {
  const Json claims = ParseJson(token.claims_json).value_or(Json());
  const StringList granted_scopes = GetGrantedScopes(claims);
  if (!IsAccessToken(claims, !granted_scopes.empty()))
    return absl::UnauthenticatedError(
        "The token is not an access token for this server, but an ID token, a "
        "refresh token or a token of the console. Send the access_token from "
        "the issuer's response.");
  if (HasGroupOverage(claims) && RoleDependsOnGroups(config, token))
    return absl::PermissionDeniedError(kGroupOverageMessage);
  return granted_scopes.empty() && IsApplicationToken(claims)
             ? CheckApplicationRoles(config, token, claims)
             : CheckScopes(config, claims, granted_scopes);
}

bool IsInsufficientScope(const absl::Status& status) {
  return status.GetPayload(kInsufficientScopePayload).has_value();
}

}  // namespace postern::edge
