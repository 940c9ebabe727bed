// Tests detection of a lost audit store, a lost key and an incorrect clock.

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/record/entry.h"
#include "audit-service/store/store.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

namespace fs = std::filesystem;

constexpr char kTableSql[] = "CREATE TABLE t (n int)";
constexpr char kInsertSql[] = "INSERT INTO t VALUES (1)";

void ExpectRefusals(const Gateway& gateway, const std::string& expected_error) {
  const HttpReply readiness = SendHttpRequest("GET", gateway.GetUrl("/readyz"));
  EXPECT_EQ(readiness.status, 503);
  EXPECT_THAT(readiness.body, HasSubstr(expected_error));
  EXPECT_THAT(gateway.Mutate(kInsertSql), FailsWith(expected_error));
  EXPECT_THAT(gateway.Select("TABLE t"), FailsWith(expected_error));
}

TEST(LostFileTest, RejectsCallsAndReportsCause) {
  Database database(kTableSql);
  const struct {
    std::function<void(const std::string& state_dir)> corrupt_state;
    const char* expected_error;
  } cases[] = {{[](const auto& state_dir) { fs::remove_all(state_dir); },
                "audit.sqlite was deleted"},
               {[](const auto& state_dir) {
                  fs::copy(state_dir + "/audit.sqlite", state_dir + "/copy");
                  fs::rename(state_dir + "/copy", state_dir + "/audit.sqlite");
                },
                "audit.sqlite was replaced"},
               {[](const auto& state_dir) {
                  fs::resize_file(state_dir + "/audit.sqlite", 0);
                },
                "audit.sqlite was truncated"},
               {[](const auto& state_dir) {
                  std::ofstream(state_dir + "/audit.sqlite")
                      << std::string(1 << 20, 'x');
                },
                "audit.sqlite was overwritten"},
               {[](const auto& state_dir) {
                  fs::resize_file(state_dir + "/audit.sqlite-wal", 0);
                },
                "audit.sqlite-wal was truncated"},
               {[](const auto& state_dir) {
                  fs::remove(state_dir + "/audit.sqlite-shm");
                },
                "audit.sqlite-shm was deleted"}};
  for (const auto& [corrupt_state, expected_error] : cases) {
    const Gateway gateway(database, {"--mode", "full_access"});
    EXPECT_THAT(gateway.Select("TABLE t"), Succeeds());
    corrupt_state(gateway.state_dir());
    ExpectRefusals(gateway, expected_error);
  }
  EXPECT_EQ(database.Run("SELECT count(*) FROM t"), "0");
}

TEST(LostFileTest, RetainsRecordsOfDeletedWalAfterCrash) {
  const Database database(kTableSql);
  Gateway gateway(database, {"--mode", "full_access"});
  EXPECT_THAT(gateway.Select("TABLE t"), Succeeds());
  fs::remove(gateway.state_dir() + "/audit.sqlite-wal");
  ExpectRefusals(gateway, "audit.sqlite-wal was deleted");
  gateway.process().Signal(SIGKILL);
  gateway.process().Wait();
  EXPECT_EQ(gateway.ReadAuditRecords().size(), 1);
}

TEST(LostFileTest, ResumesServiceWhenDirectoryIsRestored) {
  const Database database(kTableSql);
  const Gateway gateway(database, {"--mode", "full_access"});
  fs::rename(gateway.state_dir(), gateway.state_dir() + ".moved");
  ExpectRefusals(gateway, "audit.sqlite was deleted");
  fs::rename(gateway.state_dir() + ".moved", gateway.state_dir());
  EXPECT_THAT(gateway.Mutate(kInsertSql), Succeeds());
}

TEST(LostFileTest, ToleratesVacuumAndWalTruncation) {
  const Database database(kTableSql);
  const Gateway gateway(database);
  const std::unique_ptr<audit::Store> store =
      audit::Store::Open({gateway.state_dir()}, /*create_if_missing=*/false)
          .value();
  for (const char* sql :
       {"CREATE TABLE filler AS SELECT zeroblob(1000000)",
        "PRAGMA wal_checkpoint(TRUNCATE)", "DROP TABLE filler", "VACUUM",
        "PRAGMA wal_checkpoint(TRUNCATE)"}) {
    ASSERT_TRUE(store->database().Run(sql).ok()) << sql;
    EXPECT_THAT(gateway.Select("TABLE t"), Succeeds()) << sql;
  }
}

// The test parameter selects the audit store: true for PostgreSQL, false for
// SQLite.
class AuditStoreTest : public testing::TestWithParam<bool> {
 protected:
  AuditStoreTest() {
    Json runtime = R"({"mcp": {"sql-tools": true, "mode": "full_access"},
                       "audit": {"retention-days": 30}})"_json;
    if (GetParam()) {
      location_.connection_string = log_database_.emplace().GetDsn();
      runtime["audit"]["connection-string"] = location_.connection_string;
    }
    config_ = BuildConfigJson(
        database_, runtime.dump(),
        R"({"t": {"source": "t", "permissions": [{"role": "anonymous", "actions": ["*"]}]}})");
  }

  std::unique_ptr<Gateway> StartGateway() {
    return std::make_unique<Gateway>(config_, StringList(),
                                     location_.state_dir);
  }

  std::unique_ptr<audit::Store> OpenStore() {
    return audit::Store::Open(location_, /*create_if_missing=*/true).value();
  }

  // Appends one record per element of `ages_in_days`. A negative age gives a
  // future timestamp.
  void SeedRecords(const std::vector<int>& ages_in_days) {
    std::vector<audit::v1::Record> records;
    records.reserve(ages_in_days.size());
    for (const int age : ages_in_days)
      records.push_back(audit::MakeReviewRecord(
          "seed", "seed", "{}", absl::Now() - absl::Hours(24 * age)));
    ASSERT_TRUE(OpenStore()->Append(records).back().ok());
  }

  int64_t GetFirstSeq() { return OpenStore()->GetExtent().value().first_seq; }

  std::string RunAuditCommand(const std::string& command) {
    StringList arguments = {kPosternPath, "audit", command, "--state-dir",
                            location_.state_dir};
    if (command != "public-key")
      arguments.insert(arguments.end(),
                       {"-c", directory_.Write("c.json", config_)});
    Process process(arguments);
    EXPECT_EQ(process.Wait(), 0) << process.errors();
    return std::string(absl::StripSuffix(process.output(), "\n"));
  }

  const Database database_{kTableSql};
  std::optional<Database> log_database_;
  const TempDirectory directory_;
  audit::StoreLocation location_{directory_.path() + "/state"};
  std::string config_;
};

INSTANTIATE_TEST_SUITE_P(Both, AuditStoreTest, testing::Bool(),
                         [](const auto& param_info) {
                           return param_info.param ? "postgres" : "sqlite";
                         });

TEST_P(AuditStoreTest, RejectsCallsAfterRecordsAreDeleted) {
  const std::unique_ptr<Gateway> gateway = StartGateway();
  EXPECT_THAT(gateway->Select("TABLE t"), Succeeds());
  ASSERT_TRUE(OpenStore()->database().Run("DELETE FROM main.records").ok());
  ExpectRefusals(*gateway, "records of the audit log were deleted");
  if (!GetParam()) return;
  log_database_->Run("DROP SCHEMA postern_audit CASCADE");
  ExpectRefusals(*gateway, "was dropped");
}

TEST_P(AuditStoreTest, SuspendsRetentionAfterClockJumpUntilResumed) {
  SeedRecords({367, 366, 365});
  // Retention stays suspended after a restart and after a new record.
  for (int start_index = 0; start_index < 2; ++start_index) {
    const std::unique_ptr<Gateway> gateway = StartGateway();
    EXPECT_THAT(gateway->Select("TABLE t"), Succeeds());
    ASSERT_TRUE(WaitUntil([&] {
      return GetFirstSeq() > 1 || absl::StrContains(gateway->process().errors(),
                                                    "audit resume-retention");
    }));
    ASSERT_EQ(GetFirstSeq(), 1);
  }
  RunAuditCommand("resume-retention");
  const std::unique_ptr<Gateway> gateway = StartGateway();
  EXPECT_TRUE(WaitUntil([&] { return GetFirstSeq() == 4; }));
  EXPECT_THAT(RunAuditCommand("export"),
              AllOf(HasSubstr("audit_retention_suspended"),
                    HasSubstr("audit_retention_resumed")));
  EXPECT_THAT(RunAuditCommand("verify"), HasSubstr("unbroken chain"));
}

TEST_P(AuditStoreTest, AppliesRetentionDespiteIncorrectTimestamps) {
  SeedRecords({50, -365, -365, 40, -365, 10, 400, 1});
  const std::unique_ptr<Gateway> gateway = StartGateway();
  ASSERT_TRUE(WaitUntil([&] { return GetFirstSeq() > 1; }));
  EXPECT_EQ(GetFirstSeq(), 5);
}

TEST_P(AuditStoreTest, ReportsLostOrReplacedCheckpointKey) {
  const std::string key_path = location_.state_dir + "/checkpoint.key";
  for (int start_index = 0; start_index < 2; ++start_index)
    StartGateway()->Select("TABLE t");
  EXPECT_THAT(RunAuditCommand("verify"), Not(HasSubstr("key changed")));
  for (const bool is_replaced : {false, true}) {
    const std::string previous_key = RunAuditCommand("public-key");
    fs::remove(key_path);
    if (is_replaced)
      directory_.Write("state/checkpoint.key", std::string(32, 'k'));
    StartGateway();
    EXPECT_THAT(RunAuditCommand("verify"),
                HasSubstr(absl::StrCat(previous_key, ", and the new one is ",
                                       RunAuditCommand("public-key"))));
  }
}

TEST_P(AuditStoreTest, ReportsLostKeyForLogWithoutStateTable) {
  SeedRecords({1});
  ASSERT_TRUE(OpenStore()->database().Run("DROP TABLE main.state").ok());
  StartGateway();
  EXPECT_THAT(RunAuditCommand("verify"),
              HasSubstr("The checkpoint key changed at record 2"));
}

TEST(LostKeyTest, LogsEachKeyChange) {
  const Database database;
  const TempDirectory state_directory;
  const auto get_startup_log = [&] {
    return Gateway("", {"--dsn", database.GetDsn()}, state_directory.path())
        .process()
        .errors();
  };
  EXPECT_THAT(get_startup_log(), Not(HasSubstr("lost or replaced")));
  fs::remove(state_directory.path() + "/seal.key");
  state_directory.Write("console.key", std::string(32, 'k'));
  EXPECT_THAT(get_startup_log(),
              AllOf(HasSubstr("seal.key was lost or replaced"),
                    HasSubstr("console.key was lost or replaced")));
  EXPECT_THAT(get_startup_log(), Not(HasSubstr("lost or replaced")));
}

}  // namespace
}  // namespace postern::test
