#ifndef POSTERN_COMMON_AUTH_KEY_SET_H_
#define POSTERN_COMMON_AUTH_KEY_SET_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "nlohmann/json_fwd.hpp"

struct _cjose_jwk_int;

namespace postern {

// The public signing keys of an issuer. Immutable.
class KeySet {
 public:
  KeySet() = default;
  // Parses a JWK Set. Ignores all but RSA and EC signing keys, so that no key
  // can be used as an HMAC secret.
  explicit KeySet(const nlohmann::json& jwks);

  bool empty() const { return keys_.empty(); }

  // Returns true if `algorithm` is RS, PS or ES with 256, 384 or 512.
  static bool SupportsAlgorithm(absl::string_view algorithm);

  // Returns true if a key in the set signed `token`. `header` is the decoded
  // JOSE header of `token`.
  bool VerifySignature(absl::string_view token,
                       const nlohmann::json& header) const;

 private:
  struct Key {
    std::string id;
    std::string algorithm;  // Empty if the JWK has no "alg".
    bool is_rsa;
    std::shared_ptr<_cjose_jwk_int> key;
  };

  std::vector<Key> keys_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_KEY_SET_H_
