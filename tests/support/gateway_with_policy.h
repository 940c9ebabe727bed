#ifndef POSTERN_TESTS_SUPPORT_GATEWAY_WITH_POLICY_H_
#define POSTERN_TESTS_SUPPORT_GATEWAY_WITH_POLICY_H_

#include <map>
#include <optional>
#include <string>

#include "common/json/json.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/mcp_client.h"

namespace postern::test {

// A gateway in full_access mode with typed and SQL tools, and a client with
// role "authenticated" and claim "tenant" = 1.
class GatewayWithPolicy : public McpClient {
 public:
  // `actions` maps each table, view or routine name to its JSON action list,
  // without the brackets. `runtime` is merged into the config's "runtime"
  // object, and `entity_members` into its "entities" object.
  GatewayWithPolicy(const Database& database,
                    const std::map<std::string, std::string>& actions,
                    const Json& runtime = Json::object(),
                    const Json& entity_members = Json::object());

  // Returns a client whose token has `claims` instead of the tenant claim.
  McpClient CloneWithClaims(const Json& claims) const {
    return CloneWithToken(issuer_.IssueToken(claims));
  }

  Gateway& gateway() { return *gateway_; }
  std::string config_path() const {
    return gateway_->directory().path() + "/dab-config.json";
  }

 private:
  Issuer issuer_;
  std::optional<Gateway> gateway_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_GATEWAY_WITH_POLICY_H_
