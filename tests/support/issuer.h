#ifndef POSTERN_TESTS_SUPPORT_ISSUER_H_
#define POSTERN_TESTS_SUPPORT_ISSUER_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "common/json/json.h"

struct _cjose_jwk_int;

namespace postern::test {

// An OpenID Connect issuer on loopback, with one RSA and one EC key.
class Issuer {
 public:
  Issuer();
  ~Issuer();

  const std::string& url() const { return url_; }
  // Returns the runtime.host member of a config. `extra_jwt_members` is
  // appended to its "jwt" object.
  std::string BuildHostConfig(const std::string& extra_jwt_members = "") const;

  // Returns a signed token with valid default claims, overridden by `claims`. A
  // null value removes a claim.
  std::string IssueToken(const Json& claims = Json::object(),
                         const std::string& algorithm = "ES256") const;
  // Returns a token with the default claims, signed with the public RSA key as
  // an HMAC secret.
  std::string IssueTokenSignedWithPublicKey() const;

  // Sets the response body of the token endpoint.
  void SetTokenResponse(const Json& response);

  // Generates new RSA and EC keys.
  void RotateKeys();
  void SetUnavailable(bool is_unavailable) { is_unavailable_ = is_unavailable; }

 private:
  using Key = std::shared_ptr<_cjose_jwk_int>;

  Json BuildClaims(const Json& overrides) const;
  void Serve() const;

  const int socket_;
  std::string url_;
  mutable std::mutex keys_mutex_;
  Key rsa_key_;
  Key ec_key_;
  int generation_ = 0;
  Json token_response_;
  std::atomic<bool> is_unavailable_ = false;
  std::thread server_thread_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_ISSUER_H_
