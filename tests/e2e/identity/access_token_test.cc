// Tests scope and token type validation with claims in the formats of Okta,
// Entra ID and Keycloak.

#include <string>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/identity/console_client.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

using ::testing::StartsWith;

// Claims of Entra ID's application tokens, without the optional "idtyp".
constexpr char kApplicationV1Claims[] =
    R"("ver": "1.0", "tid": "t", "appid": "c", "oid": "o1", "sub": "o1")";
constexpr char kApplicationV2Claims[] =
    R"("ver": "2.0", "tid": "t", "azp": "c", "oid": "o1", "sub": "o1")";
// Claims common to Entra ID's ID tokens and delegated access tokens.
constexpr char kEntraUserClaims[] = R"("ver": "2.0", "tid": "t", "oid": "o2")";

class AccessTokenTest : public testing::Test {
 protected:
  // The console's client id equals the API's audience.
  std::string MakeConfig(const std::string& scopes,
                         const std::string& roles = R"({"support": {}})",
                         const std::string& jwt_members = "") const {
    return BuildConfigJson(
        database_,
        absl::StrCat("{", issuer_.BuildHostConfig(jwt_members),
                     R"(, "mcp": {"sql-tools": true, "scopes": )", scopes,
                     R"(}, "roles": )", roles,
                     R"(, "audit": {"console": {"client-id": "postern"}}})"),
        R"({"acct": {"source": "acct", "permissions": [{"role": "authenticated", "actions": ["read"]}]}})");
  }

  // Returns the role of a call with `token`, or "STATUS CHALLENGE BODY" on
  // failure.
  static std::string SendToken(const Gateway& gateway,
                               const std::string& token) {
    HttpReply reply = gateway.CloneWithToken(token).Post(
        MakeModernRequest("tools/call", {{"name", "server_info"}}));
    if (reply.status == 200)
      return ToText(ToolReply{reply.json()}.data()["role"]);
    return absl::StrCat(reply.status, " ", reply.headers["www-authenticate"],
                        " ", reply.body);
  }

  // Calls SendToken() with a token that has the JSON members `claims` and
  // `base_claims`.
  std::string SendClaims(const Gateway& gateway, const std::string& claims,
                         const std::string& base_claims = R"("iat": 1)") const {
    return SendToken(gateway, issuer_.IssueToken(Json::parse(absl::StrCat(
                                  "{", base_claims, ", ", claims, "}"))));
  }

  static auto HasInsufficientScope() {
    return AllOf(StartsWith("403 Bearer resource_metadata="),
                 HasSubstr(R"(error="insufficient_scope")"));
  }

  Database database_{kAccountsSql};
  Issuer issuer_;
};

TEST_F(AccessTokenTest, RequiresEveryConfiguredScope) {
  const Gateway gateway(MakeConfig(R"(["db", "sql", "offline_access"])"));
  for (const char* claims :
       {R"("scp": ["openid", "db", "sql"])", R"("scp": "sql db")",
        R"("typ": "Bearer", "scope": "profile db sql")"})
    EXPECT_EQ(SendClaims(gateway, claims), "authenticated") << claims;
  for (const char* claims :
       {R"("roles": ["support"])", R"("scp": ["db"])", R"("scp": "db2 sql")",
        R"("scope": "DB SQL")", R"("scope": "")", R"("scp": {"db": "sql"})",
        R"("typ": "Bearer", "azp": "c", "scope": "profile email")"})
    EXPECT_THAT(SendClaims(gateway, claims),
                AllOf(HasInsufficientScope(),
                      HasSubstr(R"(scope="db sql offline_access")")))
        << claims;
  EXPECT_THAT(gateway.ReadAuditRecords().back(),
              HasMembers(R"({"decision": "sign_in_failed"})"));
}

TEST_F(AccessTokenTest, MatchesResourceQualifiedScopeByName) {
  for (const char* scopes : {R"(["api://shop/data.read", "openid"])",
                             R"(["https://example.com/shop/Data.Read"])"}) {
    const Gateway gateway(MakeConfig(scopes));
    EXPECT_EQ(
        SendClaims(gateway, R"("scp": "Other Data.Read")", kEntraUserClaims),
        "authenticated");
    EXPECT_THAT(SendClaims(gateway, R"("scp": "Read")", kEntraUserClaims),
                HasInsufficientScope());
    EXPECT_THAT(SendClaims(gateway, R"("scope": "api://other/data.read")"),
                HasInsufficientScope());
  }
}

TEST_F(AccessTokenTest, RequiresAnyPermissionForDefaultScope) {
  const Gateway gateway(MakeConfig(R"(["api://shop/.default"])"));
  EXPECT_EQ(SendClaims(gateway, R"("scp": "Any")", kEntraUserClaims),
            "authenticated");
  EXPECT_EQ(SendClaims(gateway, R"("roles": ["Any"])", kApplicationV2Claims),
            "authenticated");
  EXPECT_THAT(SendClaims(gateway, R"("scp": "openid")", kEntraUserClaims),
              HasInsufficientScope());
  EXPECT_THAT(SendClaims(gateway, kApplicationV2Claims),
              HasInsufficientScope());
}

TEST_F(AccessTokenTest, RequiresRoleInApplicationToken) {
  const Gateway unscoped_gateway(MakeConfig("[]"));
  const Gateway scoped_gateway(MakeConfig(R"(["api://shop/db"])"));
  for (const char* claims :
       {kApplicationV1Claims, kApplicationV2Claims, R"("idtyp": "app")"}) {
    SCOPED_TRACE(claims);
    EXPECT_THAT(SendClaims(unscoped_gateway, claims),
                AllOf(StartsWith("403"), HasSubstr("assign the application")));
    EXPECT_THAT(SendClaims(unscoped_gateway, R"("roles": [])", claims),
                StartsWith("403"));
    EXPECT_EQ(SendClaims(unscoped_gateway, R"("roles": ["Other"])", claims),
              "authenticated");
    EXPECT_THAT(SendClaims(scoped_gateway, R"("roles": ["Other"])", claims),
                HasInsufficientScope());
    EXPECT_EQ(SendClaims(scoped_gateway, R"("roles": ["support"])", claims),
              "support");
  }
}

TEST_F(AccessTokenTest, RejectsIdAndRefreshTokensAsBearerTokens) {
  Gateway gateway(MakeConfig("[]"));
  const auto is_refused =
      AllOf(StartsWith("401"), HasSubstr("not an access token"));
  ConsoleClient console(gateway);
  ASSERT_EQ(
      console.LogIn(issuer_, {{"roles", {"auditor"}}, {"scope", "openid"}})
          .status,
      303);
  EXPECT_THAT(SendToken(gateway, console.id_token), is_refused);
  for (const char* claims :
       {R"("nonce": "n")", R"("at_hash": "h")", R"("jti": "ID.abc")",
        R"("typ": "ID", "azp": "postern")", kEntraUserClaims,
        R"("typ": "Refresh", "scope": "db")", R"("typ": "Offline")"})
    EXPECT_THAT(SendClaims(gateway, claims), is_refused) << claims;
  for (const char* claims :
       {R"("email": "ann@example.com")",
        R"("jti": "AT.abc", "cid": "postern", "uid": "00u1", "scp": ["db"])",
        R"("typ": "Bearer", "azp": "postern", "nonce": "n")",
        R"("ver": "1.0", "tid": "t", "appid": "postern", "scp": "db")"})
    EXPECT_EQ(SendClaims(gateway, claims), "authenticated") << claims;
}

TEST_F(AccessTokenTest, RejectsGroupOverageIfGroupsDetermineRole) {
  Gateway groups_gateway(
      MakeConfig("[]", R"({"support": {"groups": ["g1"]}})"));
  const Gateway roles_path_gateway(
      MakeConfig("[]", R"({"support": {}})", R"(, "roles-path": "groups")"));
  const Gateway app_roles_gateway(MakeConfig("[]"));
  const Gateway no_roles_gateway(MakeConfig("[]", "{}"));
  const auto is_refused = AllOf(StartsWith("403"), HasSubstr("group overage"));
  for (const char* claims :
       {R"("hasgroups": true)", R"("_claim_names": {"groups": "src1"})"}) {
    SCOPED_TRACE(claims);
    EXPECT_THAT(SendClaims(groups_gateway, claims), is_refused);
    EXPECT_THAT(SendClaims(roles_path_gateway, claims), is_refused);
    EXPECT_EQ(SendClaims(app_roles_gateway, R"("roles": ["support"])", claims),
              "support");
    EXPECT_EQ(SendClaims(no_roles_gateway, claims), "authenticated");
  }
  EXPECT_THAT(
      ConsoleClient(groups_gateway).LogIn(issuer_, {{"hasgroups", true}}).body,
      HasSubstr("group overage"));
}

}  // namespace
}  // namespace postern::test
