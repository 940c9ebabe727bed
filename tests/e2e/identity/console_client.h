#ifndef POSTERN_TESTS_E2E_IDENTITY_CONSOLE_CLIENT_H_
#define POSTERN_TESTS_E2E_IDENTITY_CONSOLE_CLIENT_H_

#include <string>

#include "common/json/json.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/mcp_client.h"

namespace postern::test {

// Returns the substring of `text` after `prefix`, up to the first character in
// `terminators`. Returns "" if `text` does not contain `prefix`.
std::string ExtractValue(const std::string& text, const std::string& prefix,
                         const char* terminators = "\n");

// An HTTP client for the audit console that stores one session cookie.
class ConsoleClient {
 public:
  explicit ConsoleClient(Gateway& gateway);

  // Returns the path and query of a new link from `postern audit link`.
  std::string CreateLink() const;

  // Requests `path`. OpenLink() and LogIn() store the response's session
  // cookie, if any.
  HttpReply OpenLink(const std::string& path);
  // Runs the OIDC authorization code flow. `issuer` responds with
  // `access_token` and an ID token for the client "postern" that has
  // `id_claims`.
  HttpReply LogIn(Issuer& issuer, Json id_claims,
                  const std::string& access_token = "opaque");

  HttpReply Get(const std::string& path) const;
  HttpReply Post(const std::string& path, const Json& body) const;

  std::string cookie;
  std::string id_token;  // Set by the last LogIn() call.

 private:
  std::string state_dir_;
  std::string origin_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_E2E_IDENTITY_CONSOLE_CLIENT_H_
