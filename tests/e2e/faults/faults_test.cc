// Tests start-up errors, connection loss and process crashes.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <future>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/pgbouncer.h"

namespace postern::test {
namespace {

// Runs `postern serve` with `flags`, expects `exit_code`, and returns its
// output.
std::string GetStartupError(StringList flags, int exit_code = 1) {
  const TempDirectory state_directory;
  if (std::ranges::count(flags, "--port") == 0)
    flags.insert(flags.end(), {"--port", "0"});
  flags.insert(flags.begin(),
               {kPosternPath, "serve", "--state-dir", state_directory.path()});
  Process server(flags);
  EXPECT_EQ(server.Wait(), exit_code);
  return server.errors() + server.output();
}

std::vector<pid_t> ListChildPids(pid_t parent) {
  std::vector<pid_t> children;
  const std::string pid_list =
      ReadFile(absl::StrCat("/proc/", parent, "/task/", parent, "/children"))
          .value();
  for (const absl::string_view pid_text :
       absl::StrSplit(pid_list, ' ', absl::SkipEmpty())) {
    EXPECT_TRUE(absl::SimpleAtoi(pid_text, &children.emplace_back()));
  }
  return children;
}

// Returns the command line of `pid`, or "" after the process has exited.
std::string ReadCommandLine(pid_t pid) {
  return ReadFile(absl::StrCat("/proc/", pid, "/cmdline")).value_or("");
}

TEST(StartupTest, ReportsCauseWithoutLeakingSecrets) {
  const Database database;
  const Gateway running_gateway(database);
  const std::string busy_port =
      running_gateway.GetUrl("").substr(running_gateway.url.rfind(':') + 1);
  const TempDirectory directory;
  const auto write_config = [&](const std::string& name,
                                const std::string& runtime) {
    return directory.Write(name, BuildConfigJson(database, runtime, "{}"));
  };
  const std::string unused_address = absl::StrCat("127.0.0.1:", FindFreePort());
  const struct {
    StringList flags;
    const char* expected_error;
  } cases[] = {
      {{}, "Give either"},
      {{"--dsn", "postgres://app:CANARY@" + unused_address + "/db"},
       "Connection refused"},
      {{"--dsn",
        absl::StrReplaceAll(database.GetDsn(), {{kPassword, "CANARY"}})},
       "password authentication failed"},
      {{"--dsn", database.GetDsn() + "x"}, "does not exist"},
      {{"--dsn", "postgres://app:a@b#CANARY@" + unused_address + "/db"}, "%40"},
      {{"--dsn", "Host=127.0.0.1 Password=CANARY;Port=1"}, "equals sign"},
      {{"--dsn", "Host=@env('H';Password=CANARY"}, "@env('H')"},
      {{"--dsn", "password=a CANARY"}, "connection string is not valid"},
      {{"--dsn", database.GetDsn(), "--port", busy_port},
       "Address already in use"},
      {{"--dsn", database.GetDsn(), "--mode", "read-only"},
       "Did you mean \"read_only\""},
      {{"-c", directory.path() + "/missing.json"}, "No such file"},
      {{"-c", directory.Write("broken", "{\"a\": \"CANARY")}, "line 1"},
      {{"-c", write_config("typo", R"({"mcp": {"moed": "safe"}})")},
       "runtime.mcp.moed"},
      {{"-c", write_config("off", R"({"mcp": false})")}, "switched off"},
      {{"-c",
        write_config(
            "header",
            R"({"host": {"authentication": {"provider": "AppService"}}})")},
       "header that anyone can send"},
      {{"-c",
        write_config(
            "simulator",
            R"({"host": {"authentication": {"provider": "Simulator"}}})")},
       "development"},
  };
  for (const auto& [flags, expected_error] : cases) {
    StringList split_flags = flags;
    split_flags.emplace_back("--split");
    for (const std::string& error :
         {GetStartupError(flags), GetStartupError(split_flags)}) {
      EXPECT_THAT(error, HasSubstr(expected_error));
      EXPECT_THAT(error, Not(HasSubstr("CANARY")));
    }
  }
  EXPECT_THAT(GetStartupError({"--dsn", "user=a", "password=CANARY"}, 2),
              Not(HasSubstr("CANARY")));
}

TEST(StartupTest, ServesNoDataIfOnlyDataSourceFileIsMissing) {
  const Gateway gateway(
      R"({"data-source-files": ["gone.json"], "runtime": {"mcp": {"sql-tools": true}}})");
  EXPECT_THAT(gateway.Select("SELECT 1"), Not(Succeeds()));
  EXPECT_THAT(gateway.CallToolWithRawJson("describe_entities", "{}").text(),
              Not(HasSubstr("not available")));
}

TEST(SplitTest, RestartsChildrenAndTerminatesThemWithParent) {
  const Database database;
  Gateway gateway(database, {"--split"});
  const pid_t parent = gateway.process().pid();
  const std::vector<pid_t> original_pids = ListChildPids(parent);
  ASSERT_EQ(original_pids.size(), 4);
  const std::string audit_command_line = ReadCommandLine(original_pids[0]);
  const std::filesystem::path socket_path =
      audit_command_line.substr(audit_command_line.find("unix:") + 5);
  EXPECT_EQ(static_cast<int>(status(socket_path.parent_path()).permissions()),
            0700);
  for (const pid_t child : original_pids) {
    EXPECT_THAT(ReadCommandLine(child), Not(HasSubstr(kPassword)));
    kill(child, SIGKILL);
    ASSERT_TRUE(WaitUntil([&] {
      return ReadCommandLine(child).empty() && gateway.Select("SELECT 1").ok();
    }));
  }
  const std::vector<pid_t> restarted_pids = ListChildPids(parent);
  gateway.process().Signal(SIGKILL);
  for (const pid_t child : restarted_pids) {
    EXPECT_TRUE(WaitUntil([&] { return ReadCommandLine(child).empty(); }));
  }
  std::filesystem::remove_all(socket_path.parent_path());
}

TEST(ServicesTest, RejectsCallsAndReportsUnknownOutcomeAfterServiceCrash) {
  Database database(kAccountsSql);
  SeparateServices gateway(database, "full_access");
  database.Run("BEGIN; LOCK acct IN EXCLUSIVE MODE");
  auto write_future = std::async(
      std::launch::async, [&] { return gateway.Mutate("DELETE FROM acct"); });
  ASSERT_TRUE(WaitUntil(
      [&] { return database.CountRunningStatements("DELETE") == 1; }));
  gateway.Kill("executor");
  EXPECT_THAT(write_future.get(), FailsWith("outcome is unknown"));
  database.Run("COMMIT");
  EXPECT_THAT(gateway.Mutate("DELETE FROM acct"),
              FailsWith("executor service is not available"));
  gateway.Kill("policy");
  EXPECT_THAT(gateway.Select("SELECT 1"),
              FailsWith("policy service is not available"));
  EXPECT_EQ(gateway.GetReadinessStatus(), 503);
  EXPECT_EQ(database.Run("SELECT count(*) FROM acct"), "500");
  EXPECT_EQ(
      ExportAuditRecords({"--state-dir", gateway.state_dir()})[1]["outcome"],
      "unknown");
}

TEST(DatabaseTest, ReconnectsAfterDatabaseRestart) {
  Database database(kAccountsSql);
  const Gateway gateway(database, {"--mode", "full_access"});
  EXPECT_THAT(gateway.Select("SELECT 1"), Succeeds());
  Server::Get().Stop();
  for (const ToolReply& reply :
       {gateway.Select("SELECT * FROM acct WHERE id = 1"),
        gateway.Mutate("DELETE FROM acct")}) {
    EXPECT_THAT(reply, FailsWith("it is not running"));
    EXPECT_THAT(reply.text(), Not(HasSubstr("127.0.0.1")));
  }
  EXPECT_TRUE(WaitUntil([&] {
    return SendHttpRequest("GET", gateway.GetUrl("/readyz")).status == 503;
  }));
  Server::Get().Start();
  EXPECT_EQ(gateway.Select("SELECT count(*) FROM acct").value(), 500);
  EXPECT_TRUE(WaitUntil([&] {
    return SendHttpRequest("GET", gateway.GetUrl("/readyz")).status == 200;
  }));
}

TEST(DatabaseTest, ReportsRollbackWhenBackendIsTerminated) {
  Database database(R"(
    CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED); CREATE SEQUENCE runs;
    CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN PERFORM nextval(''runs''), pg_terminate_backend(pg_backend_pid()), pg_sleep(9); END';
    CREATE TRIGGER early AFTER INSERT ON t FOR EACH ROW WHEN (new.n = 1) EXECUTE FUNCTION die();
    CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t DEFERRABLE INITIALLY DEFERRED
      FOR EACH ROW WHEN (new.n = 2) EXECUTE FUNCTION die())");
  const Gateway gateway(database, {"--mode", "full_access"});
  EXPECT_THAT(gateway.Mutate("INSERT INTO t VALUES (1)"),
              FailsWith("lost. Nothing was changed"));
  EXPECT_THAT(gateway.Mutate("INSERT INTO t VALUES (2)"),
              FailsWith("lost. Nothing was changed"));
  EXPECT_EQ(gateway.ReadAuditRecords().back()["outcome"], "failed");
  EXPECT_EQ(database.Run("SELECT last_value FROM runs"), "2");
  EXPECT_THAT(gateway.Mutate("INSERT INTO t VALUES (3), (3)"),
              FailsWith("23505"));
  EXPECT_THAT(gateway.Mutate("INSERT INTO t VALUES (3)"), Succeeds());
}

constexpr char kEntitiesJson[] = R"({
  "acct": {"source": "acct", "permissions": [{"role": "anonymous", "actions": ["*"]}]},
  "busy": {"source": "busy", "permissions": [{"role": "anonymous", "actions": ["*"]}]}})";

// Runs 20 concurrent readers and writers, and checks that each receives the
// rows for its own id.
void ExpectIsolatedResults(const Gateway& gateway) {
  std::vector<std::future<void>> callers(20);
  int id = 0;
  for (auto& caller : callers) {
    caller = std::async(std::launch::async, [&gateway, id = ++id] {
      const std::string where_clause = absl::StrCat(" WHERE id = ", id);
      for (int iteration = 0; iteration < 10; ++iteration) {
        EXPECT_EQ(gateway.Select("SELECT id FROM acct" + where_clause).value(),
                  id);
        // Large statements expose responses that a pooler routes to the wrong
        // client.
        EXPECT_EQ(
            gateway
                .Select(absl::StrCat("SELECT id /* ", std::string(30000, 'x'),
                                     " */ FROM acct", where_clause))
                .value(),
            id);
        EXPECT_THAT(gateway.Select("SELECT nope FROM acct" + where_clause),
                    FailsWith("42703"));
        EXPECT_EQ(gateway
                      .Mutate("UPDATE acct SET note = ''" + where_clause +
                              " RETURNING id")
                      .value(),
                  id);
      }
    });
  }
}

TEST(DatabaseTest, ServesOtherCallsWhileKeyLookupIsBlocked) {
  Database database(std::string(kAccountsSql) +
                    "CREATE TABLE busy (id int PRIMARY KEY)");
  const Gateway gateway(BuildConfigJson(
      database, R"({"mcp": {"sql-tools": true, "mode": "full_access"}})",
      kEntitiesJson));
  database.Run("BEGIN; LOCK busy");
  auto blocked_read = std::async(std::launch::async, [&] {
    return gateway.Select("SELECT * FROM busy WHERE id = 1");
  });
  ExpectIsolatedResults(gateway);
  EXPECT_EQ(database.CountRunningStatements("busy"), 1);
  database.Run("COMMIT");
  EXPECT_THAT(blocked_read.get(), Succeeds());
}

TEST(DatabaseTest, EnforcesStatementTimeoutBehindPgBouncer) {
  Database database(std::string(kAccountsSql) +
                    "CREATE TABLE busy (id int PRIMARY KEY)");
  const PgBouncer pooler(3);
  const Gateway gateway(pooler.ReplacePort(BuildConfigJson(
      database,
      R"({"limits": {"statement-timeout-ms": 2000}, "mcp": {"sql-tools": true,
        "mode": "full_access", "allowed-functions": ["pg_sleep"]}})",
      kEntitiesJson)));
  ExpectIsolatedResults(gateway);
  EXPECT_THAT(gateway.Select("SELECT pg_sleep(60)"),
              FailsWith("statement-timeout-ms (2000 ms"));
  EXPECT_TRUE(WaitUntil(
      [&] { return database.CountRunningStatements("pg_sleep") == 0; }));
}

}  // namespace
}  // namespace postern::test
