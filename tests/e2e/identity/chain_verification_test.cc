// Tests that the console reports a hash chain verification that started after
// the page was loaded.

#include <string>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gtest/gtest.h"
#include "tests/e2e/identity/console_client.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

constexpr char kEditRecordSql[] =
    "UPDATE postern_audit.records SET entry = replace(entry, 'SELECT 7', "
    "'SELECT 8')";
constexpr char kRestoreRecordSql[] =
    "UPDATE postern_audit.records SET entry = replace(entry, 'SELECT 8', "
    "'SELECT 7')";

class ChainVerificationTest : public testing::Test {
 protected:
  // Writes over 2 MB of audit records, so that verification takes several
  // steps.
  ChainVerificationTest() {
    for (int i = 0; i < 8; ++i)
      gateway_.Select(
          absl::StrCat("SELECT ", i, " -- ", std::string(150'000, 'x')));
    console_.OpenLink(console_.CreateLink());
  }

  Json PollChain(const std::string& page_id) const {
    return console_.Get("/api/overview?page_id=" + page_id).json()["chain"];
  }

  Json WaitForVerification(const std::string& page_id) const {
    Json chain;
    EXPECT_TRUE(WaitUntil([&] {
      chain = PollChain(page_id);
      return chain["state"] != "checking";
    }));
    return chain;
  }

  Database database_;
  Gateway gateway_{BuildConfigJson(
      database_,
      absl::StrCat(
          R"({"mcp": {"sql-tools": true}, "audit": {"connection-string": ")",
          database_.GetDsn(), R"("}})"),
      "{}")};
  ConsoleClient console_{gateway_};
};

TEST_F(ChainVerificationTest, DoesNotReuseVerificationResult) {
  EXPECT_EQ(WaitForVerification("1")["state"], "intact");
  database_.Run(kEditRecordSql);
  EXPECT_EQ(PollChain("2")["state"], "checking");
  const Json verification_result = WaitForVerification("2");
  EXPECT_EQ(verification_result["state"], "broken");
  EXPECT_TRUE(verification_result.contains("checked_unix_seconds"));
  database_.Run(kRestoreRecordSql);
  EXPECT_EQ(WaitForVerification("2")["state"], "intact");
}

TEST_F(ChainVerificationTest, IgnoresVerificationStartedBeforePageLoad) {
  EXPECT_EQ(PollChain("1")["state"], "checking");
  database_.Run("DELETE FROM postern_audit.records WHERE seq = 2");
  EXPECT_EQ(WaitForVerification("2")["state"], "broken");
}

}  // namespace
}  // namespace postern::test
