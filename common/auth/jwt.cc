#include "common/auth/jwt.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/auth/key_set.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/json/json.h"

namespace postern {
namespace {

// Tolerance for an issuer whose clock is ahead.
constexpr absl::Duration kClockSkew = absl::Minutes(1);

absl::Status MakeInvalidTokenError(absl::string_view problem) {
  return absl::UnauthenticatedError(
      absl::StrCat("The token ", problem, ". Sign in again."));
}

// Returns the JSON object that `segment` encodes in base64url, or null.
Json DecodeSegment(absl::string_view segment) {
  std::string text;
  if (!absl::WebSafeBase64Unescape(segment, &text)) return nullptr;
  Json json = ParseJson(text).value_or(Json());
  return json.is_object() ? json : Json();
}

std::optional<absl::Time> ParseTimeClaim(const Json& claim) {
  double seconds = 0;
  if (!IsNumber(claim) || !absl::SimpleAtod(DumpJson(claim), &seconds))
    return std::nullopt;
  return absl::UnixEpoch() + absl::Seconds(seconds);
}

absl::Status CheckClaims(const Json& claims,
                         const config::Authentication& expected,
                         absl::Time now) {
  if (GetStringOrEmpty(GetMemberOrNull(claims, "iss")) != expected.issuer)
    return MakeInvalidTokenError("is from another issuer");
  if (std::ranges::count(GetClaimStrings(GetMemberOrNull(claims, "aud")),
                         expected.audience) == 0) {
    return MakeInvalidTokenError("is for another audience");
  }
  if (GetStringOrEmpty(GetMemberOrNull(claims, "sub")).empty())
    return MakeInvalidTokenError("names no subject");
  const std::optional<absl::Time> expiry =
      ParseTimeClaim(GetMemberOrNull(claims, "exp"));
  if (!expiry.has_value()) return MakeInvalidTokenError("has no expiry time");
  if (now >= *expiry) return MakeInvalidTokenError("has expired");
  if (claims.contains("nbf") &&
      ParseTimeClaim(claims["nbf"]).value_or(absl::InfiniteFuture()) >
          now + kClockSkew) {
    return MakeInvalidTokenError("is not valid yet");
  }
  return absl::OkStatus();
}

// Returns "ISSUER#SUBJECT <EMAIL>". Spaces in the subject are escaped, so a
// subject cannot impersonate another subject with an email.
std::string FormatPrincipal(const Json& claims) {
  const absl::string_view email =
      GetStringOrEmpty(GetMemberOrNull(claims, "email"));
  return absl::StrCat(GetStringOrEmpty(claims["iss"]), "#",
                      absl::StrReplaceAll(GetStringOrEmpty(claims["sub"]),
                                          {{"%", "%25"}, {" ", "%20"}}),
                      email.empty() ? "" : absl::StrCat(" <", email, ">"));
}

}  // namespace

absl::StatusOr<VerifiedToken> VerifyToken(
    absl::string_view token, const config::Authentication& expected,
    const KeySet& keys, absl::Time now) {
  const Json header = DecodeSegment(token.substr(0, token.find('.')));
  const Json claims = DecodeUnverifiedClaims(token);
  if (header.is_null() || claims.is_null() || header.contains("crit")) {
    return MakeInvalidTokenError("is neither a signed JWT nor a known API key");
  }
  if (!KeySet::SupportsAlgorithm(
          GetStringOrEmpty(GetMemberOrNull(header, "alg")))) {
    return MakeInvalidTokenError(
        "is not signed with an RS, PS or ES algorithm");
  }
  RETURN_IF_ERROR(CheckClaims(claims, expected, now));
  if (!keys.VerifySignature(token, header))
    return absl::NotFoundError(
        "The token is not signed by the issuer. Sign in again.");

  VerifiedToken verified_token{
      FormatPrincipal(claims),
      DumpJson(claims),
      {GetClaimStrings(GetMemberAtPath(claims, expected.roles_path)),
       GetClaimStrings(GetMemberOrNull(claims, "groups"))},
      *ParseTimeClaim(claims["exp"])};
  auto& [roles, groups] = verified_token.memberships;
  groups.insert(groups.end(), roles.begin(), roles.end());
  return verified_token;
}

Json DecodeUnverifiedClaims(absl::string_view token) {
  const std::vector<absl::string_view> parts = absl::StrSplit(token, '.');
  return parts.size() == 3 ? DecodeSegment(parts[1]) : Json();
}

std::vector<std::string> GetClaimStrings(const Json& claim) {
  std::vector<std::string> strings;
  if (claim.is_object()) return strings;
  for (const Json& item : claim) {
    if (item.is_string()) strings.push_back(item);
  }
  return strings;
}

bool HasGroupOverage(const Json& claims) {
  return GetMemberOrNull(claims, "_claim_names").contains("groups") ||
         ToText(GetMemberOrNull(claims, "hasgroups")) == "true";
}

}  // namespace postern
