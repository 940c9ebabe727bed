#include "common/auth/key_set.h"

#include <cjose/cjose.h>

#include <algorithm>
#include <memory>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/json/json.h"

namespace postern {

KeySet::KeySet(const Json& jwks) {
  for (const Json& jwk : GetMemberOrNull(jwks, "keys")) {
    const absl::string_view type =
        GetStringOrEmpty(GetMemberOrNull(jwk, "kty"));
    const absl::string_view use = GetStringOrEmpty(GetMemberOrNull(jwk, "use"));
    if ((type != "RSA" && type != "EC") || !(use.empty() || use == "sig"))
      continue;
    const std::string text = DumpJson(jwk);
    if (cjose_jwk_t* key =
            cjose_jwk_import(text.data(), text.size(), nullptr)) {
      keys_.push_back(
          {std::string(GetStringOrEmpty(GetMemberOrNull(jwk, "kid"))),
           std::string(GetStringOrEmpty(GetMemberOrNull(jwk, "alg"))),
           type == "RSA",
           {key, cjose_jwk_release}});
    }
  }
}

bool KeySet::SupportsAlgorithm(absl::string_view algorithm) {
  return (absl::ConsumePrefix(&algorithm, "RS") ||
          absl::ConsumePrefix(&algorithm, "PS") ||
          absl::ConsumePrefix(&algorithm, "ES")) &&
         (algorithm == "256" || algorithm == "384" || algorithm == "512");
}

bool KeySet::VerifySignature(absl::string_view token,
                             const Json& header) const {
  const absl::string_view algorithm =
      GetStringOrEmpty(GetMemberOrNull(header, "alg"));
  const absl::string_view id = GetStringOrEmpty(GetMemberOrNull(header, "kid"));
  return SupportsAlgorithm(algorithm) &&
         std::ranges::any_of(keys_, [&](const Key& key) {
           if ((!id.empty() && !key.id.empty() && key.id != id) ||
               key.is_rsa == absl::StartsWith(algorithm, "ES") ||
               (!key.algorithm.empty() && key.algorithm != algorithm)) {
             return false;
           }
           const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> jws(
               cjose_jws_import(token.data(), token.size(), nullptr),
               cjose_jws_release);
           return jws != nullptr &&
                  cjose_jws_verify(jws.get(), key.key.get(), nullptr);
         });
}

}  // namespace postern
