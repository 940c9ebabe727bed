// Tests audit log redaction, audit service outages and `postern audit`.

#include <csignal>
#include <filesystem>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/base/files.h"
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

constexpr char kIncrementSql[] =
    "UPDATE acct SET tenant = tenant + 1 WHERE id = 2";
constexpr char kReadCounterSql[] = "SELECT tenant FROM acct WHERE id = 2";

TEST(PrivacyTest, OmitsRowValuesAndSecretsFromLogs) {
  const Database database(R"(
    CREATE TABLE person (name text PRIMARY KEY, age int CHECK (age > 0));
    INSERT INTO person VALUES ('CANARY one', 1), ('CANARY two', 2);
    CREATE FUNCTION shout() RETURNS int STABLE LANGUAGE plpgsql AS $$
      DECLARE n text := (SELECT min(name) FROM person);
      BEGIN
        RAISE WARNING '%', n;
        RAISE '%', n USING SCHEMA = 'public', TABLE = 'person', COLUMN = n, CONSTRAINT = n;
      END $$)");
  Gateway gateway(database, {"--split", "--mode", "full_access"});
  EXPECT_THAT(gateway.Select("TABLE person").text(), HasSubstr("CANARY"));
  EXPECT_THAT(gateway.Mutate("UPDATE person SET age = 3 RETURNING *").text(),
              HasSubstr("CANARY"));
  EXPECT_THAT(gateway.Select("SELECT name::int FROM person"),
              FailsWith("CANARY"));
  EXPECT_THAT(gateway.Select("SELECT shout()"), FailsWith("CANARY"));
  const Json cursor =
      gateway.Call("read_records", {{"entity", "person"}, {"first", 1}})
          .data()["result"]["after"];
  EXPECT_THAT(
      gateway.Call("read_records", {{"entity", "person"}, {"after", cursor}}),
      Succeeds());

  // The canary in these statements must not appear in the response either.
  for (const char* sql :
       {"UPDATE person SET age = 0", "ALTER ROLE app PASSWORD 'CANARY'",
        "ALTER ROLE app PASSWORD CANARY", "ALTER ROLE app PASSWORD \"CANARY\"",
        "ALTER ROLE app PASSWORD 'CANARY",
        "SELECT 'CANARY'; DO $x$ CANARY $x$ -- CANARY", "SELECT 1 'CANARY'",
        "CREATE USER app IDENTIFIED BY CANARY"}) {
    const ToolReply reply = gateway.Mutate(sql);
    EXPECT_FALSE(reply.ok());
    EXPECT_THAT(reply.text(), Not(HasSubstr("CANARY")));
  }
  gateway.Call("run_mutation_query",
               {{"query", "ALTER ROLE app PASSWORD 'CANARY'"}});
  gateway.Call("execute_sql", {{"sql", "ALTER ROLE app PASSWORD 'CANARY'"}});
  gateway.Post(MakeModernRequest("tools/list"),
               {{"Authorization", "Bearer CANARY"}});

  const std::vector<Json> audit_records = gateway.ReadAuditRecords();
  // Two of the calls also have an intent record.
  EXPECT_EQ(audit_records.size(), 19);
  std::string log_contents = Json(audit_records).dump() +
                             gateway.process().errors() +
                             gateway.process().output();
  EXPECT_THAT(
      log_contents,
      HasSubstr(
          "SQLSTATE 23514, table public.person, constraint person_age_check"));
  EXPECT_THAT(log_contents, HasSubstr("ALTER ROLE ? ? ?"));
  for (const auto& file :
       std::filesystem::directory_iterator(gateway.state_dir())) {
    log_contents += ReadFile(file.path()).value();
    EXPECT_EQ(static_cast<int>(file.status().permissions()), 0600)
        << file.path();
  }
  for (const std::string& secret :
       {std::string("CANARY"), std::string(kPassword), std::string(kToken),
        cursor.get<std::string>()}) {
    EXPECT_EQ(log_contents.find(secret), std::string::npos) << secret;
  }
  EXPECT_EQ(static_cast<int>(
                std::filesystem::status(gateway.state_dir()).permissions()),
            0700);
}

TEST(CheckpointTest, LogsCheckpointAtEveryLogLevel) {
  const Database database;
  for (const char* level : {"warning", "error"}) {
    Gateway gateway(database, {"--log-level", level});
    EXPECT_THAT(gateway.Select("SELECT 1"), Succeeds());
    gateway.process().Signal(SIGTERM);
    ASSERT_EQ(gateway.process().Wait(), 0);
    EXPECT_THAT(gateway.process().errors(), HasSubstr("postern-checkpoint:"));
  }
}

TEST(AuthenticationTest, AggregatesRepeatedFailureRecords) {
  const Database database;
  Gateway gateway(database);
  constexpr int kAttemptCount = 300;
  for (int i = 0; i < kAttemptCount; ++i) SendHttpRequest("POST", gateway.url);
  gateway.process().Signal(SIGTERM);
  ASSERT_EQ(gateway.process().Wait(), 0);
  int failure_count = 0;
  for (const Json& record : gateway.ReadAuditRecords()) {
    EXPECT_EQ(record["decision"], "sign_in_failed");
    failure_count += record.value("repeat_count", 1);
  }
  EXPECT_EQ(failure_count, kAttemptCount);
  EXPECT_LT(gateway.ReadAuditRecords().size(), kAttemptCount);
}

TEST(AuditOutageTest, RejectsCallsUntilAuditServiceRecovers) {
  Database database(std::string(kAccountsSql) + R"(
    CREATE VIEW watched AS SELECT 1 AS n FROM pg_advisory_xact_lock(1))");
  SeparateServices gateway(database, "full_access");
  EXPECT_THAT(gateway.Select("TABLE watched"), Succeeds());
  EXPECT_EQ(
      ExportAuditRecords({"--address", gateway.GetAddress("audit")}).size(), 1);

  gateway.Kill("audit");
  ASSERT_TRUE(WaitUntil([&] { return gateway.GetReadinessStatus() == 503; }));
  // Hold the advisory lock, so that a read that reaches the database blocks.
  database.Run("SELECT pg_advisory_lock(1)");
  for (const ToolReply& reply :
       {gateway.Select("TABLE watched"),
        gateway.Call("read_records", {{"entity", "watched"}}),
        gateway.Mutate(kIncrementSql),
        gateway.Call("describe_entities", Json::object())}) {
    EXPECT_THAT(reply, FailsWith("audit service"));
  }
  EXPECT_EQ(database.CountRunningStatements("watched"), 0);
  EXPECT_EQ(database.Run(kReadCounterSql), "1");

  gateway.Start("audit");
  ASSERT_TRUE(WaitUntil([&] { return gateway.GetReadinessStatus() == 200; }));
  EXPECT_THAT(gateway.Mutate(kIncrementSql), Succeeds());
  EXPECT_EQ(ExportAuditRecords({"--state-dir", gateway.state_dir()}).size(), 3);
}

TEST(AuditOutageTest, FailsInFlightReadAndReportsCommittedWrite) {
  Database database(kAccountsSql);
  SeparateServices gateway(database, "full_access");
  database.Run("BEGIN; LOCK acct");
  auto read_future = std::async(std::launch::async,
                                [&] { return gateway.Select("TABLE acct"); });
  auto write_future = std::async(std::launch::async,
                                 [&] { return gateway.Mutate(kIncrementSql); });
  ASSERT_TRUE(
      WaitUntil([&] { return database.CountRunningStatements("acct") == 2; }));
  gateway.Kill("audit");
  database.Run("COMMIT");
  EXPECT_THAT(read_future.get(), FailsWith("audit service"));
  EXPECT_THAT(write_future.get().text(), HasSubstr("The write committed"));
  EXPECT_EQ(database.Run(kReadCounterSql), "2");
  EXPECT_EQ(
      ExportAuditRecords({"--state-dir", gateway.state_dir()}).back()["phase"],
      "intent");
}

TEST(AuditSearchTest, FindsAuditRecordsByPartitionOrParentTable) {
  const Database database(
      "CREATE TABLE whole (n int) PARTITION BY LIST (n); CREATE TABLE part "
      "PARTITION OF whole DEFAULT");
  const Gateway gateway(database, {"--mode", "full_access"});
  for (const std::string table : {"whole", "part"})
    EXPECT_THAT(gateway.Mutate("DELETE FROM " + table), Succeeds());
  for (const char* table : {"whole", "part"})
    EXPECT_EQ(ExportAuditRecords({"--state-dir", gateway.state_dir(), "--phase",
                                  "outcome", "--table", table})
                  .size(),
              2);
}

class AuditCommandsTest : public testing::Test {
 protected:
  StringList MakeAuditCommand(StringList arguments) const {
    arguments.insert(arguments.begin(), {kPosternPath, "audit"});
    arguments.insert(arguments.end(), {"--state-dir", gateway_.state_dir()});
    return arguments;
  }

  // Runs `postern audit` and returns its stdout followed by its stderr.
  std::string RunAuditCommand(StringList arguments) const {
    Process process(MakeAuditCommand(std::move(arguments)));
    process.Wait();
    return process.output() + process.errors();
  }

  // Logs two successful calls and a refused call that has unsafe characters.
  void MakeSampleCalls() const {
    gateway_.Select("SELECT 1");
    gateway_.Select("=cmd|\"x\"\x1b");
    gateway_.Select("SELECT count(*) FROM acct");
  }

  Database database_{kAccountsSql};
  Gateway gateway_{database_, {"--mode", "delete_safe"}};
};

TEST_F(AuditCommandsTest, SearchesAndFollowsLog) {
  gateway_.Select("SELECT 1");
  Process follower(
      MakeAuditCommand({"search", "--table", "public.acct", "--follow"}));
  gateway_.Select("=cmd|\"x\"\x1b");
  gateway_.Select("SELECT count(*) FROM acct");
  EXPECT_TRUE(WaitUntil(
      [&] { return absl::StrContains(follower.output(), "count(*)"); }));
  follower.Signal(SIGKILL);
  EXPECT_THAT(
      RunAuditCommand({"search", "--outcome", "refused", "--since", "1h"}),
      AllOf(HasSubstr("=cmd"), Not(HasSubstr("\x1b")),
            Not(HasSubstr("SELECT"))));
  EXPECT_THAT(RunAuditCommand({"search", "--since", "last week"}),
              HasSubstr("is not a time"));
  EXPECT_THAT(RunAuditCommand({"search", "--phase", "review"}),
              HasSubstr(R"({"table":"public.acct"})"));
}

TEST_F(AuditCommandsTest, EscapesFormulaInCsvExport) {
  MakeSampleCalls();
  EXPECT_THAT(RunAuditCommand({"export", "--format", "csv"}),
              HasSubstr(",\"'=cmd|"));
}

TEST_F(AuditCommandsTest, PrintsRulesByPolicyDigest) {
  MakeSampleCalls();
  EXPECT_THAT(RunAuditCommand(
                  {"rules", gateway_.ReadAuditRecords()[0]["policy_digest"]}),
              HasSubstr("delete_safe"));
}

TEST_F(AuditCommandsTest, VerifiesLogAndExportsOffline) {
  MakeSampleCalls();
  const TempDirectory temp_directory;
  const std::string full_export = RunAuditCommand({"export"});
  const std::string resumed_export =
      RunAuditCommand({"export", "--after", "2"});
  gateway_.process().Signal(SIGTERM);
  gateway_.process().Wait();
  const StringList checkpoint_flags = {
      "--public-key",
      temp_directory.Write("key", RunAuditCommand({"public-key"})),
      "--checkpoints",
      temp_directory.Write("log", gateway_.process().errors())};
  const auto verify_log = [&](StringList arguments) {
    arguments.insert(arguments.begin(), checkpoint_flags.begin(),
                     checkpoint_flags.end());
    arguments.insert(arguments.begin(), "verify");
    return RunAuditCommand(arguments);
  };
  EXPECT_THAT(verify_log({}), HasSubstr("Signed checkpoints vouch"));
  EXPECT_THAT(verify_log({"--file", temp_directory.Write("cut", full_export)}),
              HasSubstr("the log ends before it"));
  EXPECT_THAT(
      verify_log({"--file", temp_directory.Write("resumed", resumed_export),
                  "--after", "2"}),
      HasSubstr("Signed checkpoints vouch"));
  EXPECT_THAT(
      RunAuditCommand(
          {"verify", "--file",
           temp_directory.Write(
               "edited",
               absl::StrReplaceAll(full_export, {{"SELECT 1", "SELECT 2"}}))}),
      HasSubstr("Record 1 was altered"));
}

}  // namespace
}  // namespace postern::test
