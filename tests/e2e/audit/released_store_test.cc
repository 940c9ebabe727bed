// Stores that a released version wrote must open unchanged.
//
// testdata/format1 has one store of each kind from commit 6fcfe67, with its
// test signing key and its output of `postern audit export`. The calls behind
// them are two reads, a failed read, a refusal, and one approved and one
// declined DELETE. Never regenerate them.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

constexpr int kReleasedRecordCount = 16;

// The parameter is the kind of store: "sqlite" or "postgres".
class ReleasedStoreTest : public testing::TestWithParam<std::string> {
 protected:
  ReleasedStoreTest() {
    Json runtime =
        R"({"mcp": {"sql-tools": true, "mode": "full_access"}})"_json;
    CopyToStateDirectory("checkpoint.key");
    if (GetParam() == "sqlite") {
      CopyToStateDirectory("audit.sqlite");
    } else {
      runtime["audit"]["connection-string"] =
          log_database_.emplace(ReadFixture("dump.sql")).GetDsn();
    }
    config_ = BuildConfigJson(database_, runtime.dump(), R"({"orders": {
        "source": "orders", "permissions": [{"role": "anonymous", "actions": ["*"]}]}})");
  }

  static std::string ReadFixture(const std::string& name) {
    return ReadFile(absl::StrCat("tests/e2e/audit/testdata/format1/",
                                 GetParam(), "/", name))
        .value();
  }

  void CopyToStateDirectory(const std::string& name) const {
    using std::filesystem::perms;
    std::filesystem::permissions(
        state_directory_.Write(name, ReadFixture(name)),
        perms::owner_read | perms::owner_write);
  }

  // Returns the output of `postern audit` with `arguments`, which must succeed.
  std::string RunAuditCommand(StringList arguments) const {
    arguments.insert(arguments.begin(), {kPosternPath, "audit"});
    arguments.insert(arguments.end(),
                     {"--state-dir", state_directory_.path(), "-c",
                      config_directory_.Write("config.json", config_)});
    Process process(arguments);
    EXPECT_EQ(process.Wait(), 0) << process.errors();
    return process.output();
  }

  // Returns the seq of each record that matches `filter`.
  std::vector<int> Search(StringList filter) const {
    filter.insert(filter.begin(), "export");
    std::vector<int> seqs;
    for (const absl::string_view line :
         absl::StrSplit(RunAuditCommand(filter), '\n', absl::SkipEmpty())) {
      const Json record = Json::parse(line);
      if (record["phase"] != "review") seqs.push_back(record["seq"]);
    }
    return seqs;
  }

  Database database_{"CREATE TABLE orders (id int PRIMARY KEY)"};
  std::optional<Database> log_database_;
  TempDirectory state_directory_;
  TempDirectory config_directory_;
  std::string config_;
};

TEST_P(ReleasedStoreTest, ExportsTheSameBytes) {
  EXPECT_THAT(RunAuditCommand({"export"}),
              StartsWith(ReadFixture("export.jsonl")));
}

TEST_P(ReleasedStoreTest, VerifiesTheChain) {
  EXPECT_THAT(RunAuditCommand({"verify"}),
              HasSubstr(absl::StrCat("Records 1 to ", kReleasedRecordCount,
                                     " form an unbroken chain")));
}

TEST_P(ReleasedStoreTest, FindsRecordsByFilter) {
  EXPECT_THAT(Search({"--outcome", "failed"}), ElementsAre(3));
  EXPECT_THAT(Search({"--text", "Müller"}), ElementsAre(1));
  EXPECT_THAT(Search({"--decision", "needs_approval_declined"}),
              ElementsAre(14, 15));
  EXPECT_THAT(Search({"--table", "orders", "--phase", "intent"}),
              ElementsAre(9));
  EXPECT_THAT(Search({"--approver", "root", "--phase", "answer"}),
              ElementsAre(8, 14));
}

TEST_P(ReleasedStoreTest, AppendsRecordsToTheSameChain) {
  {
    const Gateway gateway(config_, {}, state_directory_.path());
    ASSERT_THAT(gateway.Mutate("INSERT INTO orders VALUES (1)"), Succeeds());
  }
  EXPECT_THAT(Search({"--phase", "intent"}),
              ElementsAre(9, testing::Gt(kReleasedRecordCount)));
  EXPECT_THAT(
      RunAuditCommand({"verify"}),
      testing::ContainsRegex("Records 1 to [0-9]+ form an unbroken chain"));
  EXPECT_THAT(RunAuditCommand({"export"}),
              StartsWith(ReadFixture("export.jsonl")));
}

INSTANTIATE_TEST_SUITE_P(Format1, ReleasedStoreTest,
                         testing::Values("sqlite", "postgres"),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace postern::test
