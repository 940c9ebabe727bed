// Tests JWT and API key authentication, and role selection.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

class AuthenticationTest : public testing::Test {
 protected:
  std::string MakeAuthenticationConfig(const std::string& authentication) {
    return MakeConfig(R"("host": {"mode": "development", "authentication": )" +
                      authentication + "}");
  }

  std::string MakeConfig(const std::string& runtime,
                         const std::string& role = "authenticated",
                         const std::string& scopes = "[]") const {
    return BuildConfigJson(
        database_,
        "{" + runtime + R"(, "mcp": {"sql-tools": true, "scopes": )" + scopes +
            R"(},
        "roles": {"support": {"groups": ["Help Desk"]}, "Admin": {}}})",
        R"({"acct": {"source": "acct", "permissions": [{"role": ")" + role +
            R"(", "actions": ["read"]}]}})");
  }

  // Returns the role of a call by `client`, or the HTTP status if it is not
  // 200.
  static Json GetRoleOrStatus(const McpClient& client,
                              const Headers& headers = {}) {
    const HttpReply reply = client.Post(
        MakeModernRequest("tools/call", {{"name", "server_info"}}), headers);
    return reply.status == 200 ? ToolReply{reply.json()}.data()["role"]
                               : Json(reply.status);
  }

  Database database_{kAccountsSql};
  Issuer issuer_;
};

TEST_F(AuthenticationTest, AcceptsOnlyValidTokens) {
  Gateway gateway(MakeConfig(issuer_.BuildHostConfig()));
  for (const char* algorithm : {"RS256", "PS256", "ES256"}) {
    EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken(issuer_.IssueToken(
                  {{"aud", {"other", "postern"}}, {"email", "a@example.com"}},
                  algorithm))),
              "authenticated")
        << algorithm;
  }
  EXPECT_EQ(gateway.ReadAuditRecords().back()["principal"],
            issuer_.url() + "#u1 <a@example.com>");

  const int64_t now = absl::ToUnixSeconds(absl::Now());
  const std::vector<std::string> valid_token_parts =
      absl::StrSplit(issuer_.IssueToken(), '.');
  const std::vector<std::string> admin_token_parts =
      absl::StrSplit(issuer_.IssueToken({{"roles", {"admin"}}}), '.');
  const std::vector<std::string> invalid_tokens = {
      issuer_.IssueToken({{"exp", now - 1}}),
      issuer_.IssueToken({{"exp", nullptr}}),
      issuer_.IssueToken({{"nbf", now + 600}}),
      issuer_.IssueToken({{"aud", "other"}}),
      issuer_.IssueToken({{"aud", nullptr}}),
      issuer_.IssueToken({{"sub", nullptr}}),
      issuer_.IssueToken({{"iss", "https://other.example.com"}}),
      Issuer().IssueToken({{"iss", issuer_.url()}}),
      issuer_.IssueTokenSignedWithPublicKey(),
      absl::StrCat(absl::WebSafeBase64Escape(R"({"alg":"none"})"), ".",
                   valid_token_parts[1], "."),
      absl::StrCat(valid_token_parts[0], ".", valid_token_parts[1], "."),
      absl::StrCat(valid_token_parts[0], ".", admin_token_parts[1], ".",
                   valid_token_parts[2]),
      "CANARY",
      ""};
  for (const std::string& token : invalid_tokens)
    EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken(token)), 401) << token;
  const std::string log_contents =
      Json(gateway.ReadAuditRecords()).dump() + gateway.process().errors();
  EXPECT_THAT(log_contents, HasSubstr("The token has expired"));
  EXPECT_THAT(log_contents,
              Not(testing::AnyOf(HasSubstr("CANARY"),
                                 HasSubstr(valid_token_parts[1]))));
}

TEST_F(AuthenticationTest, RejectsPreviouslyAcceptedTokenAfterExpiry) {
  const Gateway gateway(MakeConfig(issuer_.BuildHostConfig()));
  ASSERT_EQ(GetRoleOrStatus(gateway.CloneWithToken(issuer_.IssueToken())),
            "authenticated");
  const McpClient client = gateway.CloneWithToken(
      issuer_.IssueToken({{"exp", absl::ToUnixSeconds(absl::Now()) + 3}}));
  EXPECT_EQ(GetRoleOrStatus(client), "authenticated");
  EXPECT_TRUE(WaitUntil([&] { return GetRoleOrStatus(client) == 401; }));
}

TEST_F(AuthenticationTest, RefreshesKeysAcrossIssuerRotationAndOutage) {
  issuer_.SetUnavailable(true);
  Gateway gateway(MakeConfig(issuer_.BuildHostConfig()));
  const McpClient old_key_client = gateway.CloneWithToken(issuer_.IssueToken());
  EXPECT_EQ(GetRoleOrStatus(old_key_client), 503);
  EXPECT_THAT(gateway.process().errors(), HasSubstr("Cannot get the keys"));
  issuer_.SetUnavailable(false);
  EXPECT_EQ(GetRoleOrStatus(old_key_client), "authenticated");
  issuer_.RotateKeys();
  EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken(issuer_.IssueToken())),
            "authenticated");
  issuer_.SetUnavailable(true);
  EXPECT_EQ(GetRoleOrStatus(old_key_client), 401);
  EXPECT_EQ(GetRoleOrStatus(
                gateway.CloneWithToken(issuer_.IssueToken({{"sub", "u2"}}))),
            "authenticated");
}

TEST_F(AuthenticationTest, SelectsRoleFromTokenOrHeader) {
  const Gateway gateway(MakeConfig(
      issuer_.BuildHostConfig(R"(, "roles-path": "realm.a.b.roles")"),
      "anonymous"));
  const auto make_client = [&](const Json& roles,
                               const Json& groups = nullptr) {
    return gateway.CloneWithToken(
        issuer_.IssueToken({{"realm", {{"a.b", {{"roles", roles}}}}},
                            {"roles", {"admin"}},
                            {"groups", groups}}));
  };
  EXPECT_EQ(GetRoleOrStatus(make_client({"other", "admin"})), "admin");
  EXPECT_EQ(GetRoleOrStatus(make_client({"admin", "support"})), "support");
  EXPECT_EQ(GetRoleOrStatus(make_client("Help Desk")), "support");
  EXPECT_EQ(GetRoleOrStatus(make_client(nullptr, {"Help Desk", "admin"})),
            "support");
  EXPECT_EQ(GetRoleOrStatus(make_client({"other"}, {"admin"})),
            "authenticated");
  for (const auto& [header, role] : std::vector<std::pair<std::string, Json>>{
           {"Editor", "support"},
           {"editor", 403},
           {"admin", 403},
           {"support", "support"},
           {"anonymous", "support"},
           {"Authenticated", "support"}}) {
    EXPECT_EQ(GetRoleOrStatus(make_client({"Editor", "Help Desk"}),
                              {{"X-MS-API-ROLE", header}}),
              role)
        << header;
  }
  EXPECT_EQ(
      GetRoleOrStatus(gateway.CloneWithToken(""), {{"X-MS-API-ROLE", "admin"}}),
      "anonymous");
  EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken("bad")), 401);
}

TEST_F(AuthenticationTest, ReturnsResourceMetadataToUnauthenticatedClient) {
  const Gateway gateway(
      MakeConfig(issuer_.BuildHostConfig(), "authenticated", R"(["db", "x"])"));
  const std::string url =
      gateway.GetUrl("/.well-known/oauth-protected-resource");
  EXPECT_EQ(gateway.CloneWithToken("")
                .Post(MakeModernRequest("tools/list"))
                .headers["www-authenticate"],
            "Bearer resource_metadata=\"" + url + "/mcp\", scope=\"db x\"");
  for (const std::string& metadata_url : {url, url + "/mcp"}) {
    const Json metadata = SendHttpRequest("GET", metadata_url).json();
    EXPECT_EQ(metadata["resource"], gateway.url);
    EXPECT_EQ(metadata["authorization_servers"], Json({issuer_.url()}));
    EXPECT_EQ(metadata["scopes_supported"], Json({"db", "x"}));
  }
}

TEST_F(AuthenticationTest, BindsApiKeyToRole) {
  Process key_generator(
      {kPosternPath, "api-key", "--name", "nightly", "--role", "Support"});
  ASSERT_EQ(key_generator.Wait(), 0);
  const std::string output = key_generator.output();
  const std::string key = output.substr(output.find("postern_"), 72);
  const Gateway gateway(
      MakeConfig(R"("host": {"authentication": {"api-keys": [)" +
                 output.substr(output.find('{')) + "]}}"));
  EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken(key)), "support");
  EXPECT_EQ(gateway.ReadAuditRecords().back()["principal"], "api-key:nightly");
  EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken(""), {{"X-API-Key", key}}),
            "support");
  EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken(key),
                            {{"X-MS-API-ROLE", "authenticated"}}),
            403);
  EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken(key + "0")), 401);
  EXPECT_EQ(GetRoleOrStatus(gateway.CloneWithToken("")), 401);
}

TEST_F(AuthenticationTest, HonorsRoleHeaderWithoutTokenOnlyInSimulator) {
  const Headers admin_headers = {{"X-MS-API-ROLE", "admin"}};
  EXPECT_EQ(
      GetRoleOrStatus(Gateway(MakeAuthenticationConfig("{}")), admin_headers),
      "anonymous");
  EXPECT_EQ(
      GetRoleOrStatus(
          Gateway(MakeAuthenticationConfig(R"({"provider": "Simulator"})")),
          admin_headers),
      "admin");
}

TEST_F(AuthenticationTest, FailsStartupOnInvalidProviderConfig) {
  for (
      const auto& [authentication, expected_error] :
      std::vector<std::pair<std::string, std::string>>{
          {R"({"provider": "EntraID", "jwt": {"issuer": "https://example.com"}})",
           "jwt.audience"},
          {R"({"jwt": {"issuer": "ftp://localhost", "audience": "a"}})",
           "https URL"},
          {R"({"provider": "Simulater"})", "Did you mean \"Simulator\""},
          {R"({"provider": "StaticWebApps"})", "trusts a header"}}) {
    const std::string config = MakeAuthenticationConfig(authentication);
    EXPECT_THAT(
        [&] { Gateway{config}; },
        testing::ThrowsMessage<std::runtime_error>(HasSubstr(expected_error)));
  }
}

}  // namespace
}  // namespace postern::test
