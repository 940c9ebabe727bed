// Tests write and audit guarantees under connection failures and process
// crashes. The KILLS environment variable sets the number of random kills.

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"

namespace postern::test {
namespace {

constexpr char kSchemaSql[] =
    "CREATE TABLE ledger (n int); CREATE TABLE spare (n int)";

// Returns a delete_safe config: deletes require approval, inserts do not.
std::string MakeConfig(const std::string& dsn,
                       const std::string& audit_dsn = "") {
  const Json anonymous_permissions =
      Json::parse(R"([{"role": "anonymous", "actions": ["*"]}])");
  Json config = {
      {"data-source", {{"connection-string", dsn}}},
      {"runtime", {{"mcp", {{"mode", "delete_safe"}, {"sql-tools", true}}}}}};
  for (const char* table : {"ledger", "spare"})
    config["entities"][table] = {{"source", table},
                                 {"permissions", anonymous_permissions}};
  if (!audit_dsn.empty())
    config["runtime"]["audit"]["connection-string"] = audit_dsn;
  return config.dump();
}

std::string MakeProxiedDsn(const FaultProxy& proxy, const Database& database) {
  return absl::StrReplaceAll(database.GetDsn(),
                             {{absl::StrCat(":", Server::Get().port()),
                               absl::StrCat(":", proxy.port())}}) +
         "?sslmode=disable";
}

enum class CallKind : uint8_t { kRead, kWrite, kApprovedWrite };

// Sends calls and checks their responses against the database and the audit
// log.
class CallHistoryChecker {
 public:
  // Returns whether the call succeeded.
  bool Call(const McpClient& client, CallKind kind) {
    const int call_id = ++last_call_id_;
    const std::string insert_sql =
        absl::StrCat("INSERT INTO ledger VALUES (", call_id, ")");
    Entry entry{call_id, kind,
                kind == CallKind::kWrite ? insert_sql
                                         : "DELETE FROM spare; " + insert_sql};
    if (kind == CallKind::kRead) entry.sql = absl::StrCat("SELECT ", call_id);
    try {
      ToolReply reply = kind == CallKind::kRead ? client.Select(entry.sql)
                                                : client.Mutate(entry.sql);
      if (reply.is_approval_prompt())
        reply = client.RespondToSqlApproval(entry.sql, reply, "accept");
      entry.ok = reply.ok();
      entry.text = reply.text();
      if (entry.ok && kind == CallKind::kRead) {
        EXPECT_EQ(reply.value(), call_id);
      }
    } catch (const std::exception&) {
      entry.text.clear();  // The edge crashed before responding.
    }
    const std::scoped_lock lock(mutex_);
    return entries_.emplace_back(entry).ok;
  }

  void VerifyHistory(Database& database, const StringList& audit_flags) {
    std::map<int, int> execution_counts;
    for (const Json& row : database.QueryRows("SELECT n FROM ledger"))
      ++execution_counts[row["n"]];
    std::map<std::string, std::map<std::string, Json>>
        records;  // Keyed by SQL, then phase.
    for (const Json& record : ExportAuditRecords(audit_flags))
      records[record.value("sql", "")][record["phase"]] = record;
    for (const auto& [call_id, kind, sql, ok, text] : entries_) {
      SCOPED_TRACE(absl::StrCat(sql, " returned: ", text));
      auto& phases = records[sql];
      const bool is_outcome_unknown =
          text.empty() || absl::StrContains(text, "outcome is unknown");
      if (kind == CallKind::kRead || is_outcome_unknown) {
        EXPECT_LE(execution_counts[call_id], 1);
      } else {
        EXPECT_EQ(execution_counts[call_id], ok ? 1 : 0);
      }
      if (execution_counts[call_id] > 0) {
        EXPECT_TRUE(phases.contains("intent"));
        EXPECT_EQ(phases.contains("answer"), kind == CallKind::kApprovedWrite);
      }
      if (ok && !text.starts_with("The write committed")) {
        EXPECT_EQ(phases["outcome"]["outcome"], "ok");
      }
    }
    StringList verify_command = {kPosternPath, "audit", "verify"};
    verify_command.insert(verify_command.end(), audit_flags.begin(),
                          audit_flags.end());
    Process verifier(verify_command);
    EXPECT_EQ(verifier.Wait(), 0) << verifier.errors();
  }

 private:
  struct Entry {
    int call_id;
    CallKind kind;
    std::string sql;
    bool ok = false;
    std::string text;
  };

  std::atomic<int> last_call_id_ = 0;
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

// The test parameter names the connection on which faults are injected.
class FaultInjectionTest : public testing::TestWithParam<std::string> {};

TEST_P(FaultInjectionTest, StaysConsistentWhenAnyMessageIsDropped) {
  Database database(kSchemaSql);
  const Database audit_database;
  const std::string& connection_name = GetParam();
  std::optional<FaultProxy> proxy;
  if (connection_name == "database" || connection_name == "store")
    proxy.emplace(absl::StrCat(Server::Get().port()));
  const std::string config = MakeConfig(
      connection_name == "database" ? MakeProxiedDsn(*proxy, database)
                                    : database.GetDsn(),
      connection_name == "store" ? MakeProxiedDsn(*proxy, audit_database) : "");
  SeparateServices gateway(
      config, [&](const std::string& name, const std::string& address) {
        return name == connection_name
                   ? absl::StrCat("127.0.0.1:", proxy.emplace(address).port())
                   : address;
      });
  CallHistoryChecker checker;
  int failure_count = 0;
  for (const CallKind kind :
       {CallKind::kRead, CallKind::kWrite, CallKind::kApprovedWrite}) {
    for (const bool is_persistent : {false, true}) {
      bool is_triggered = true;
      for (int message_index = 1; is_triggered; ++message_index) {
        ASSERT_TRUE(WaitUntil([&] { return checker.Call(gateway, kind); }));
        proxy->FailAtMessage(message_index, is_persistent);
        failure_count += checker.Call(gateway, kind) ? 0 : 1;
        is_triggered = proxy->ClearFault();
      }
    }
  }
  EXPECT_GE(failure_count, 6);
  checker.VerifyHistory(database, gateway.GetAuditFlags());
}

INSTANTIATE_TEST_SUITE_P(Links, FaultInjectionTest,
                         testing::Values("policy", "executor", "audit",
                                         "database", "store"),
                         [](const auto& param_info) {
                           return param_info.param;
                         });

TEST(CrashTest, StaysConsistentAfterRandomKillsUnderLoad) {
  Database database(kSchemaSql);
  SeparateServices gateway(MakeConfig(database.GetDsn()));
  CallHistoryChecker checker;
  std::atomic<int> success_count = 0;
  std::vector<std::jthread> callers;
  for (const CallKind kind :
       {CallKind::kWrite, CallKind::kWrite, CallKind::kWrite,
        CallKind::kApprovedWrite, CallKind::kRead}) {
    callers.emplace_back([&, kind, client = gateway.CloneWithToken("")](
                             const std::stop_token& stop) {
      while (!stop.stop_requested())
        checker.Call(client, kind) ? void(++success_count)
                                   : absl::SleepFor(absl::Milliseconds(20));
    });
  }
  std::mt19937 random_generator(1);
  StringList kill_targets = {"edge", "policy", "executor", "audit", "database"};
  const int kill_count = ReadEnvironmentInteger("KILLS", 10);
  for (int kill_index = 0; kill_index < kill_count; ++kill_index) {
    if (kill_index % kill_targets.size() == 0)
      std::ranges::shuffle(kill_targets, random_generator);
    const int target_success_count =
        success_count + 20 + static_cast<int>(random_generator() % 40);
    ASSERT_TRUE(WaitUntil([&] {
      return gateway.GetReadinessStatus() == 200 &&
             success_count > target_success_count;
    })) << kill_index;
    if (const std::string& kill_target =
            kill_targets[kill_index % kill_targets.size()];
        kill_target == "database") {
      Server::Get().Stop(SIGQUIT);
      Server::Get().Start();
    } else {
      gateway.Kill(kill_target);
      gateway.Start(kill_target);
    }
  }
  callers.clear();
  checker.VerifyHistory(database, gateway.GetAuditFlags());
}

TEST(CrashTest, ChecksCommitStatusAfterLostResponse) {
  Database database(kSchemaSql);
  FaultProxy proxy(absl::StrCat(Server::Get().port()));
  const Gateway gateway(MakeConfig(MakeProxiedDsn(proxy, database)));
  // A new connection sends the text "COMMIT" when it prepares that statement.
  const auto insert_with_fault = [&](bool is_delivered, bool is_persistent) {
    proxy.FailAtText("COMMIT", is_delivered, is_persistent);
    const ToolReply reply =
        gateway.Mutate("INSERT INTO ledger SELECT 1 RETURNING n");
    EXPECT_TRUE(proxy.ClearFault());
    return reply;
  };
  EXPECT_EQ(
      insert_with_fault(/*is_delivered=*/true, /*is_persistent=*/false).value(),
      1);
  EXPECT_THAT(
      insert_with_fault(/*is_delivered=*/false, /*is_persistent=*/false),
      FailsWith("Nothing was changed"));
  EXPECT_THAT(insert_with_fault(/*is_delivered=*/true, /*is_persistent=*/true),
              FailsWith("outcome is unknown"));
  EXPECT_EQ(gateway.ReadAuditRecords().back()["outcome"], "unknown");
  EXPECT_EQ(database.Run("SELECT count(*) FROM ledger"), "2");

  // This write commits in one flush, so its transaction id is lost with the
  // response.
  ASSERT_TRUE(WaitUntil([&] { return gateway.Select("TABLE ledger").ok(); }));
  proxy.FailAtText("INSERT", /*is_delivered=*/true, /*is_persistent=*/false);
  EXPECT_THAT(gateway.Mutate("INSERT INTO ledger VALUES (1)"),
              FailsWith("outcome is unknown"));
  EXPECT_THAT(database.Run("SELECT count(*) FROM ledger"),
              testing::AnyOf("2", "3"));
}

TEST(CrashTest, RejectsCallsWhileAuditLogIsFull) {
  Database database(kSchemaSql);
  SeparateServices gateway(MakeConfig(database.GetDsn()));
  CallHistoryChecker checker;
  const auto set_file_size_limit = [&](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(
        prlimit(gateway.service("audit").pid(), RLIMIT_FSIZE, &limit, nullptr),
        0);
  };
  EXPECT_TRUE(checker.Call(gateway, CallKind::kWrite));
  set_file_size_limit(4096);
  for (const CallKind kind :
       {CallKind::kRead, CallKind::kWrite, CallKind::kApprovedWrite})
    EXPECT_FALSE(checker.Call(gateway, kind));
  EXPECT_EQ(gateway.GetReadinessStatus(), 503);
  set_file_size_limit(RLIM_INFINITY);
  EXPECT_EQ(gateway.GetReadinessStatus(), 200);
  EXPECT_TRUE(checker.Call(gateway, CallKind::kWrite));
  checker.VerifyHistory(database, gateway.GetAuditFlags());
}

TEST(CrashTest, FailsCallsAndReadinessWhileDatabaseIsSuspended) {
  Database database(kSchemaSql);
  Json config = Json::parse(MakeConfig(database.GetDsn()));
  config["runtime"]["limits"]["statement-timeout-ms"] = 1000;
  SeparateServices gateway(config.dump());
  CallHistoryChecker checker;
  EXPECT_TRUE(checker.Call(gateway, CallKind::kWrite));
  const Json processes = database.QueryRows(
      "SELECT pid FROM pg_stat_activity UNION SELECT "
      "split_part(pg_read_file('postmaster.pid'), E'\\n', 1)::int");
  for (const Json& process : processes) kill(process["pid"], SIGSTOP);
  for (const CallKind kind : {CallKind::kWrite, CallKind::kRead})
    EXPECT_FALSE(checker.Call(gateway, kind));
  EXPECT_TRUE(WaitUntil([&] { return gateway.GetReadinessStatus() == 503; }));
  for (const Json& process : processes) kill(process["pid"], SIGCONT);
  EXPECT_TRUE(WaitUntil([&] {
    return gateway.GetReadinessStatus() == 200 &&
           checker.Call(gateway, CallKind::kWrite);
  }));
  checker.VerifyHistory(database, gateway.GetAuditFlags());
}

TEST(DrainTest, CompletesInFlightWriteOnSigterm) {
  Database database(kSchemaSql);
  SeparateServices gateway(MakeConfig(database.GetDsn()));
  CallHistoryChecker checker;
  for (const char* name : {"audit", "executor", "edge"}) {
    ASSERT_TRUE(WaitUntil([&] { return gateway.GetReadinessStatus() == 200; }));
    database.Run("BEGIN; LOCK ledger IN EXCLUSIVE MODE");
    auto write_future = std::async(std::launch::async, [&] {
      return checker.Call(gateway, CallKind::kWrite);
    });
    ASSERT_TRUE(WaitUntil(
        [&] { return database.CountRunningStatements("INSERT") == 1; }));
    gateway.service(name).Signal(SIGTERM);
    ASSERT_TRUE(WaitUntil([&] { return gateway.GetReadinessStatus() != 200; }));
    database.Run("COMMIT");
    EXPECT_TRUE(write_future.get());
    EXPECT_EQ(gateway.service(name).Wait(), 0);
    EXPECT_EQ(ExportAuditRecords(gateway.GetAuditFlags()).back()["outcome"],
              "ok")
        << name;
    gateway.Start(name);
  }
}

class SuspendedServiceTest : public testing::TestWithParam<std::string> {};

TEST_P(SuspendedServiceTest, CallTimesOutAndReadyzReturns503) {
  Database database(kSchemaSql);
  SeparateServices gateway(MakeConfig(database.GetDsn()));
  CallHistoryChecker checker;
  EXPECT_TRUE(checker.Call(gateway, CallKind::kWrite));
  gateway.service(GetParam()).Suspend();
  auto write_future = std::async(std::launch::async, [&] {
    return checker.Call(gateway, CallKind::kWrite);
  });
  EXPECT_EQ(gateway.GetReadinessStatus(), 503);
  EXPECT_FALSE(write_future.get());
  gateway.service(GetParam()).Signal(SIGCONT);
  EXPECT_TRUE(WaitUntil([&] {
    return gateway.GetReadinessStatus() == 200 &&
           checker.Call(gateway, CallKind::kWrite);
  }));
  checker.VerifyHistory(database, gateway.GetAuditFlags());
}

INSTANTIATE_TEST_SUITE_P(Services, SuspendedServiceTest,
                         testing::Values("policy", "executor", "audit"),
                         [](const auto& param_info) {
                           return param_info.param;
                         });

}  // namespace

}  // namespace postern::test
