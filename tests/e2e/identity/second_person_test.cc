// Tests that second-person approval rejects self-approval, whichever claims
// identify the caller in the access token and the ID token.

#include <string>
#include <utility>
#include <vector>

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

class SecondPersonTest : public testing::Test {
 protected:
  // Sends a new write with `claims` in the token, and returns its approval id.
  std::string RequestApproval(const char* claims) {
    caller_ = gateway_.CloneWithToken(issuer_.IssueToken(Json::parse(claims)));
    sql_ = absl::StrCat("DELETE FROM acct WHERE id = ", ++write_count_);
    return ExtractValue(caller_.Mutate(sql_).text(), "?approval=", " .\n");
  }

  // Logs in to the console with `id_claims`, approves `approval_id`, and
  // returns the HTTP status.
  int SubmitApproval(const std::string& approval_id, const char* id_claims,
                     const std::string& access_token = "opaque") {
    Json claims = Json::parse(id_claims);
    claims["roles"] = {"approver"};
    ConsoleClient console(gateway_);
    EXPECT_EQ(console.LogIn(issuer_, claims, access_token).status, 303);
    return console.Post("/api/answer", {{"id", approval_id}, {"approve", true}})
        .status;
  }

  Database database_{kAccountsSql};
  Issuer issuer_;
  Gateway gateway_{BuildConfigJson(
      database_,
      absl::StrCat("{", issuer_.BuildHostConfig(),
                   R"(, "mcp": {"sql-tools": true, "approval": "second-person"},
          "audit": {"console": {"client-id": "postern"}, "connection-string": ")",
                   database_.GetDsn(), R"("}})"),
      R"({"acct": {"source": "acct", "permissions": [{"role": "authenticated", "actions": ["*"]}]}})")};
  McpClient caller_;
  std::string sql_;
  int write_count_ = 0;
};

TEST_F(SecondPersonTest, RejectsApproverSharingAnyIdentifier) {
  for (const auto& [access_claims, id_claims] :
       std::vector<std::pair<const char*, const char*>>{
           // Okta.
           {R"({"sub": "ann@example.com", "uid": "00u1"})",
            R"({"sub": "00u1"})"},
           {R"({"sub": "Ann@Example.com"})",
            R"({"sub": "00u1", "email": "ann@example.com"})"},
           {R"({"sub": "Ann"})",
            R"({"sub": "00u1", "preferred_username": "ann"})"},
           // Entra ID.
           {R"({"sub": "a", "upn": "Ann@example.com"})",
            R"({"sub": "b", "preferred_username": "ann@example.com"})"},
           {R"({"sub": "a", "unique_name": "ann@example.com"})",
            R"({"sub": "b", "email": "ann@example.com"})"},
           {R"({"sub": "a", "oid": "0A1B"})", R"({"sub": "b", "oid": "0a1b"})"},
           // Keycloak with pairwise subjects.
           {R"({"sub": "a", "preferred_username": "ann"})",
            R"({"sub": "b", "preferred_username": "ann"})"}}) {
    SCOPED_TRACE(access_claims);
    EXPECT_EQ(SubmitApproval(RequestApproval(access_claims), id_claims), 403);
    EXPECT_THAT(caller_.Mutate(sql_), FailsWith("must approve"));
  }
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "500");
}

TEST_F(SecondPersonTest, IdentifiesApproverByConsoleAccessToken) {
  EXPECT_EQ(
      SubmitApproval(
          RequestApproval(R"({"sub": "a", "oid": "o1"})"), R"({"sub": "b"})",
          issuer_.IssueToken({{"aud", "graph"}, {"sub", "c"}, {"oid", "o1"}})),
      403);
}

TEST_F(SecondPersonTest, AcceptsDifferentApprover) {
  for (
      const auto& [access_claims, id_claims] :
      std::vector<std::pair<const char*, const char*>>{
          {R"({"sub": "ann@example.com", "uid": "00uA"})",
           R"({"sub": "00ua", "email": "bob@example.com"})"},
          {R"({"sub": "a", "email": "", "name": "Ann", "tid": "t", "azp": "c"})",
           R"({"sub": "b", "email": "", "name": "Ann", "tid": "t", "azp": "c"})"}}) {
    SCOPED_TRACE(access_claims);
    EXPECT_EQ(SubmitApproval(RequestApproval(access_claims), id_claims), 200);
    EXPECT_THAT(caller_.Mutate(sql_), Succeeds());
  }
}

TEST_F(SecondPersonTest, ComparesPrincipalIfRecordHasNoIdentifiers) {
  const std::string approval_id = RequestApproval(
      R"({"sub": "ann@example.com", "email": "a@example.com", "oid": "o1"})");
  database_.Run(R"(UPDATE postern_audit.records SET entry =
      regexp_replace(entry, ',"principal_identifiers":\[[^]]*\]', ''))");
  for (const char* id_claims :
       {R"({"email": "ann@example.com"})", R"({"upn": "a@example.com"})",
        R"({"oid": "o1"})"})
    EXPECT_EQ(SubmitApproval(approval_id, id_claims), 403) << id_claims;
  EXPECT_EQ(SubmitApproval(approval_id, R"({"email": "bob@example.com"})"),
            200);
}

}  // namespace
}  // namespace postern::test
