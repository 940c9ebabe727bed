#ifndef POSTERN_TESTS_E2E_CONFIG_CONFIG_FIXTURE_H_
#define POSTERN_TESTS_E2E_CONFIG_CONFIG_FIXTURE_H_

#include <optional>
#include <string>

#include "common/json/json.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {

// Fixture with a table "people", whose rows 1 and 2 belong to tenants 1 and 2.
class ConfigFixture : public testing::Test {
 protected:
  ConfigFixture();

  // Returns a config in full_access mode with typed tools, SQL tools and JWT
  // authentication, merged with the JSON text `patch`.
  Json MakeConfig(const std::string& patch) const;

  // Returns an entity on `source` whose "permissions" is the JSON text
  // `permissions`, as the member of a JSON object.
  static std::string MakeEntity(const std::string& source,
                                const std::string& permissions);
  // Like MakeEntity(), but grants `actions` to the role "authenticated".
  static std::string MakeEntityWithActions(const std::string& source,
                                           const std::string& actions);

  // Starts the gateway, replacing any previous instance. Returns a client whose
  // token has tenant 1 and no role.
  McpClient StartGateway(const std::string& patch,
                         const StringList& flags = {});
  McpClient MakeClient(const std::string& claims) const;

  // Runs `postern validate`, expects `exit_code`, and returns stdout.
  std::string RunValidateCommand(const std::string& patch, int exit_code,
                                 const StringList& environment = {}) const;

  // Returns the ids that `client` reads from `entity`, such as "1,2", or the
  // error type on failure.
  static std::string ReadIds(const McpClient& client,
                             const std::string& entity);

  Database database_;
  Issuer issuer_;
  TempDirectory directory_;
  std::optional<Gateway> gateway_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_E2E_CONFIG_CONFIG_FIXTURE_H_
