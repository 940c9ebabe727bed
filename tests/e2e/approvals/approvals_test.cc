// Tests approval prompts and approvals given outside the MCP client.

#include <array>
#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

constexpr char kIncrementSql[] =
    "UPDATE acct SET tenant = tenant + 1 WHERE id = 2";
constexpr char kReadCounterSql[] = "SELECT tenant FROM acct WHERE id = 2";

std::string ExtractRowsLine(const ToolReply& approval_prompt) {
  const std::string text = approval_prompt.text();
  const size_t start = text.find("Rows: ");
  return start == std::string::npos
             ? text
             : text.substr(start + 6, text.find('\n', start) - start - 6);
}

// Runs `postern approve` with `responses` on stdin and returns its output.
std::string RunApproveCommand(const std::string& state_dir,
                              const std::string& responses,
                              StringList flags = {}) {
  flags.insert(flags.begin(),
               {kPosternPath, "approve", "--state-dir", state_dir});
  Process approver(flags);
  approver.Write(responses);
  approver.Wait();
  return approver.output() + approver.errors();
}

class ApprovalPromptTest : public testing::Test {
 protected:
  Database database_{absl::StrCat(kAccountsSql, R"(
    CREATE TABLE line (id serial PRIMARY KEY, acct_id bigint REFERENCES acct ON DELETE CASCADE);
    INSERT INTO line (acct_id) VALUES (2), (2), (3);
    CREATE SEQUENCE fired;
    CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM nextval('fired'); RETURN NULL; END$$;
    CREATE TRIGGER fire AFTER INSERT OR DELETE ON line EXECUTE FUNCTION fire();
    CREATE PROCEDURE tidy() LANGUAGE sql AS 'DELETE FROM line')")};
};

TEST_F(ApprovalPromptTest, ReportsRowCountWithoutExecutingWrite) {
  const Gateway gateway(database_);
  for (const auto& [sql, expected_rows] :
       std::vector<std::pair<const char*, const char*>>{
           {"UPDATE acct SET note = (SELECT 'x' WHERE true)",
            "500, which is the whole table"},
           {"DELETE FROM ONLY acct a WHERE id > 0 RETURNING * -- all",
            "500, which is the whole table"},
           {"UPDATE acct SET note = (due IS DISTINCT FROM NULL) || "
            "gen_random_uuid()::text WHERE id < 4;",
            "3"},
           {"UPDATE acct a SET note = '' FROM line l WHERE l.acct_id = a.id",
            "2"},
           {"WITH few AS (SELECT 2 AS id) DELETE FROM acct USING few WHERE "
            "few.id = acct.id",
            "1"},
           {"DELETE FROM acct WHERE id < 0", "0"},
           {"INSERT INTO line (acct_id) VALUES (1), (1); INSERT INTO line "
            "DEFAULT VALUES",
            "3"},
           {"INSERT INTO line (acct_id) SELECT id FROM acct WHERE id <= 7 ON "
            "CONFLICT DO NOTHING",
            "at most 7"},
           {"TRUNCATE line", "3"}})
    EXPECT_EQ(ExtractRowsLine(gateway.Mutate(sql)), expected_rows) << sql;
  for (const char* sql :
       {"DELETE FROM acct WHERE random() < 2",
        "DELETE FROM line; DELETE FROM acct",
        "WITH d AS (DELETE FROM line RETURNING id) TABLE d", "CALL tidy()",
        "DELETE FROM acct WHERE 1 / (id - 2) = 0"})
    EXPECT_THAT(ExtractRowsLine(gateway.Mutate(sql)),
                AllOf(HasSubstr("unknown, as"), HasSubstr("more than 10000")))
        << sql;
  EXPECT_EQ(
      ExtractRowsLine(gateway.CallToolWithRawJson(
          "update_record",
          R"({"entity": "acct", "keys": {"id": 2}, "fields": {"note": "", "due": "2026-01-01"}})")),
      "1");
  EXPECT_EQ(
      ExtractRowsLine(gateway.CallToolWithRawJson(
          "create_record", R"({"entity": "line", "data": {"acct_id": 1}})")),
      "1");
  EXPECT_THAT(
      gateway.Mutate("DELETE FROM acct").text(),
      AllOf(HasSubstr("Cascade: delete in public.line, rows: 3"),
            HasSubstr("Triggers or rules may"), HasSubstr("has no WHERE")));
  EXPECT_THAT(gateway.Mutate(kIncrementSql).text(), Not(HasSubstr("Note:")));
  EXPECT_THAT(gateway.Mutate(
                  "INSERT INTO acct (id) SELECT generate_series(1000, 20000)"),
              FailsWith("nobody was asked"));
  EXPECT_EQ(
      database_.Run("SELECT concat(is_called, (SELECT last_value FROM "
                    "line_id_seq), (SELECT count(*) FROM line)) FROM fired"),
      "f33");
}

TEST_F(ApprovalPromptTest, CountsOnlyRowsReadableByRole) {
  const GatewayWithPolicy client(
      database_,
      {{"acct",
        R"({"action": "*", "policy": {"database": "tenant eq @claims.tenant"}})"},
       {"line", R"("delete")"}},
      {{"mcp", {{"mode", "safe"}}}});
  EXPECT_EQ(ExtractRowsLine(client.Mutate("UPDATE acct SET note = ''")),
            "250, which is all of the table that the role sees");
  EXPECT_EQ(ExtractRowsLine(client.Mutate(
                "DELETE FROM acct WHERE id < 5 AND 1 / (tenant - 2) < 0")),
            "2");
  EXPECT_EQ(ExtractRowsLine(client.CallToolWithRawJson(
                "delete_record", R"({"entity": "acct", "keys": {"id": 1}})")),
            "0");
  EXPECT_THAT(ExtractRowsLine(client.Mutate("DELETE FROM line")),
              HasSubstr("unknown"));
  EXPECT_THAT(ExtractRowsLine(client.CallToolWithRawJson(
                  "delete_record", R"({"entity": "line", "keys": {"id": 1}})")),
              HasSubstr("unknown"));
}

TEST_F(ApprovalPromptTest, RejectsTruncateUnderRowSecurity) {
  database_.Run("ALTER TABLE line ENABLE ROW LEVEL SECURITY");
  EXPECT_THAT(Gateway(database_).Mutate("TRUNCATE line"),
              FailsWith("Use DELETE"));
}

TEST_F(ApprovalPromptTest, RollsBackWriteOverApprovedRowCount) {
  const Gateway gateway(database_);
  const std::string sql = "DELETE FROM line WHERE acct_id = 2";
  const ToolReply approval_prompt = gateway.Mutate(sql);
  database_.Run("INSERT INTO line (acct_id) VALUES (2)");
  EXPECT_THAT(gateway.RespondToSqlApproval(sql, approval_prompt, "accept"),
              FailsWith("than the 2 that were approved"));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM line"), "4");
}

// Simulates replicas with two servers that share a key and an audit database.
class ReplicasTest : public testing::Test {
 protected:
  void StartReplicas(const std::string& approval,
                     const std::string& extra_runtime_members = "") {
    config_ = BuildConfigJson(
        database_,
        absl::StrCat("{", issuer_.BuildHostConfig(),
                     R"(, "mcp": {"sql-tools": true, "approval": ")", approval,
                     R"("}, "audit": {"connection-string": ")",
                     database_.GetDsn(), R"("})", extra_runtime_members, "}"),
        R"({"acct": {"source": "acct", "permissions": [{"role": "authenticated", "actions": ["*"]}]}, "log": {"source": "postern_audit.records", "permissions": [{"role": "authenticated", "actions": ["*"]}]}})");
    for (size_t i = 0; i < replicas_.size(); ++i) RestartReplica(i);
  }
  void RestartReplica(size_t i) {
    replicas_[i].emplace("", StringList{"-c", WriteConfigFile()},
                         state_directory_.path());
  }
  std::string WriteConfigFile() const {
    return state_directory_.Write("dab-config.json", config_);
  }
  McpClient MakeReplicaClient(size_t i, const char* user = "ann") const {
    return replicas_[i % 2]->CloneWithToken(
        issuer_.IssueToken({{"sub", user}}));
  }
  std::string RespondAtTerminal(const std::string& responses) const {
    return RunApproveCommand(state_directory_.path(), responses,
                             {"-c", WriteConfigFile()});
  }

  // Runs `call` on 8 threads across both replicas and returns the success
  // count.
  int CountConcurrentSuccesses(
      absl::FunctionRef<ToolReply(const McpClient&)> call) const {
    std::atomic<int> success_count = 0;
    std::vector<std::jthread> threads(8);
    for (size_t i = 0; i < threads.size(); ++i)
      threads[i] = std::jthread([&, client = MakeReplicaClient(i)] {
        success_count += call(client).ok() ? 1 : 0;
      });
    threads.clear();
    return success_count;
  }

  Database database_{kAccountsSql};
  Issuer issuer_;
  TempDirectory state_directory_;
  std::string config_;
  std::array<std::optional<Gateway>, 2> replicas_;
};

TEST_F(ReplicasTest, ConsumesClientApprovalOnceAcrossReplicasAndRestarts) {
  StartReplicas("client");
  const ToolReply approval_prompt = MakeReplicaClient(0).Mutate(kIncrementSql);
  RestartReplica(0);
  EXPECT_THAT(MakeReplicaClient(1, "bob").RespondToSqlApproval(
                  kIncrementSql, approval_prompt, "accept"),
              FailsWith("not valid"));
  EXPECT_EQ(CountConcurrentSuccesses([&](const McpClient& client) {
              return client.RespondToSqlApproval(kIncrementSql, approval_prompt,
                                                 "accept");
            }),
            1);
  RestartReplica(1);
  EXPECT_THAT(MakeReplicaClient(1).RespondToSqlApproval(
                  kIncrementSql, approval_prompt, "accept"),
              FailsWith("not valid"));
  EXPECT_EQ(database_.Run(kReadCounterSql), "2");
  for (const char* table : {"postern_audit.records", "postern_audit.rules"})
    EXPECT_THAT(MakeReplicaClient(0).Select(absl::StrCat("TABLE ", table)),
                FailsWith("does not exist"));
}

TEST_F(ReplicasTest, ConsumesTerminalApprovalOnceForIdenticalCall) {
  StartReplicas("console", R"(, "limits": {"waiting-approvals": 12})");
  EXPECT_THAT(MakeReplicaClient(0).Mutate(kIncrementSql),
              FailsWith("/?approval="));
  EXPECT_THAT(MakeReplicaClient(1).Mutate(kIncrementSql),
              FailsWith("must approve"));
  EXPECT_THAT(RespondAtTerminal("yes\n"),
              AllOf(HasSubstr("Call 1 of 1"), HasSubstr("Rows: 1\n"),
                    HasSubstr(kIncrementSql), HasSubstr("Approved.")));
  RestartReplica(0);
  EXPECT_THAT(MakeReplicaClient(0, "bob").Mutate(kIncrementSql),
              FailsWith("must approve"));
  EXPECT_THAT(MakeReplicaClient(0).Mutate(absl::StrCat(kIncrementSql, " + 0")),
              FailsWith("must approve"));
  EXPECT_THAT(RespondAtTerminal("n\n\n"),
              AllOf(HasSubstr("Declined."), HasSubstr("Skipped.")));
  EXPECT_THAT(MakeReplicaClient(0, "bob").Mutate(kIncrementSql),
              FailsWith("declined"));
  EXPECT_EQ(CountConcurrentSuccesses([](const McpClient& client) {
              return client.Mutate(kIncrementSql);
            }),
            1);
  EXPECT_THAT(MakeReplicaClient(1).Mutate(kIncrementSql),
              FailsWith("must approve"));
  EXPECT_EQ(database_.Run(kReadCounterSql), "2");
  const std::vector<Json> write_records = ExportAuditRecords(
      {"-c", WriteConfigFile(), "--table", "acct", "--outcome", "ok"});
  ASSERT_EQ(write_records.size(), 1);
  EXPECT_THAT(
      write_records[0],
      HasMembers(
          R"({"approval_channel": "terminal", "approved_rows": 1, "row_count": 1})"));
  EXPECT_THAT(write_records[0]["approver"], testing::StartsWith("os:"));
  for (int i = 0; i < 12; ++i)
    MakeReplicaClient(i).Mutate(
        absl::StrCat("DELETE FROM acct WHERE id = ", i));
  EXPECT_THAT(MakeReplicaClient(0).Mutate("DELETE FROM acct"),
              FailsWith("waiting-approvals (12)"));
}

TEST_F(ReplicasTest, RejectsExpiredApproval) {
  constexpr char kShortExpiryLimits[] =
      R"(, "limits": {"approval-seconds": 3})";
  StartReplicas("client", kShortExpiryLimits);
  const ToolReply approval_prompt = MakeReplicaClient(0).Mutate(kIncrementSql);
  absl::SleepFor(absl::Seconds(3));
  EXPECT_THAT(MakeReplicaClient(0).RespondToSqlApproval(
                  kIncrementSql, approval_prompt, "accept"),
              FailsWith("not valid"));
  StartReplicas("console", kShortExpiryLimits);
  MakeReplicaClient(0).Mutate(kIncrementSql);
  RespondAtTerminal("y\n");
  absl::SleepFor(absl::Seconds(3));
  EXPECT_THAT(MakeReplicaClient(0).Mutate(kIncrementSql),
              FailsWith("must approve"));
  EXPECT_EQ(database_.Run(kReadCounterSql), "1");
}

TEST(SecondPersonTest, RejectsSelfApprovalAndSharedPrincipal) {
  Database database(kAccountsSql);
  const StringList flags = {"--dsn", database.GetDsn(), "--approval",
                            "second-person"};
  StdioSession session(flags);
  EXPECT_THAT(session.Call("run_mutation_query", {{"sql", kIncrementSql}}),
              FailsWith("Someone other than the user"));
  EXPECT_THAT(RunApproveCommand(session.state_dir(), "y\n"),
              HasSubstr("is your own"));
  EXPECT_THAT(session.Call("run_mutation_query", {{"sql", kIncrementSql}}),
              FailsWith("must approve"));
  EXPECT_THAT(Gateway("", flags).Mutate(kIncrementSql),
              FailsWith("cannot tell who the first is"));
  EXPECT_EQ(database.Run(kReadCounterSql), "1");
}

TEST(HashedValuesTest, HashesValuesInLogButNotInApprovalPrompt) {
  const Database database(kAccountsSql);
  GatewayWithPolicy client(
      database, {{"acct", R"("*")"}},
      R"({"mcp": {"mode": "safe", "approval": "console"}, "audit": {"hash-key": "sixteen characters"}})"_json);
  const std::string sql =
      "UPDATE acct SET note = 'CANARY' /* CANARY */ WHERE id = 2";
  client.Mutate(sql);
  EXPECT_THAT(RunApproveCommand(client.gateway().state_dir(), "y\n"),
              HasSubstr("Give the server's config"));
  EXPECT_THAT(RunApproveCommand(client.gateway().state_dir(), "y\n",
                                {"-c", client.config_path()}),
              HasSubstr(sql));
  EXPECT_THAT(client.Mutate(sql), Succeeds());
  client.CallToolWithRawJson(
      "read_records", R"({"entity": "acct", "filter": "id eq 'CANARY'"})");
  client.CallToolWithRawJson(
      "create_record",
      R"({"entity": "acct", "data": {"id": 0, "note": "CANARY", "doc": {"CANARY": 1}}})");
  const std::vector<Json> audit_records = client.gateway().ReadAuditRecords();
  EXPECT_THAT(Json(audit_records).dump(), Not(HasSubstr("CANARY")));
  EXPECT_THAT(audit_records[0]["sql"],
              testing::StartsWith(
                  "UPDATE acct SET note = " +
                  ToText(audit_records.back()["args"]["data"]["note"])));
}

}  // namespace
}  // namespace postern::test
