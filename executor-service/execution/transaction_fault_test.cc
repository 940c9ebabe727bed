// Injects faults into the steps of a transaction.

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "executor-service/execution/errors.h"
#include "executor-service/execution/fake_database.h"
#include "executor-service/execution/read_batcher.h"
#include "executor-service/execution/transaction_fixture.h"
#include "gtest/gtest.h"

namespace postern::executor {
namespace {

using enum Fault;

constexpr std::pair<Fault, const char*> kFaults[] = {
    {kSqlError, "SQL error"},
    {kFatalError, "fatal error"},
    {kConnectionLoss, "connection loss"},
    {kResponseLoss, "response loss"},
    {kTimeout, "timeout"},
    {kCancel, "cancel"},
    {kOversizedRow, "oversized row"}};

void ExpectWriteInvariants(const v1::Plan& plan, const v1::Result& result,
                           const FakeDatabase& database) {
  const FakeDatabase::History& history = database.history();
  EXPECT_LE(database.CountSent(kWriteSql), 1);
  EXPECT_LE(database.CountSent("COMMIT"), 1);
  // A bounded write sends COMMIT with its statement.
  EXPECT_FALSE(history.is_commit_sent_after_fault &&
               !plan.commit_guards().is_row_count_bounded());
  if (result.commit_unknown()) {
    EXPECT_TRUE(result.has_failure());
    EXPECT_EQ(database.CountSent("COMMIT"), 1);
    EXPECT_FALSE(history.is_commit_confirmed);
  } else {
    EXPECT_EQ(history.commit_count, result.has_failure() ? 0 : 1);
  }
}

void ExpectInvariants(const v1::Plan& plan, const TransactionFixture& fixture) {
  const FakeDatabase& database = fixture.database;
  ASSERT_EQ(fixture.results.size(), 1U);
  EXPECT_EQ(database.history().leased_count, 0);
  EXPECT_EQ(database.history().abandoned_block_count, 0);
  EXPECT_EQ(database.pending_request_count(), 0U);
  EXPECT_EQ(fixture.clock.pending_task_count(), 0U);
  const v1::Result& result = fixture.results[0];
  if (!result.has_failure()) {
    // Only an oversized row truncates these results.
    const bool is_truncated =
        result.structured_json().find("truncated") != std::string::npos;
    EXPECT_TRUE(result.row_count() == 2 || is_truncated) << result.row_count();
  }
  if (plan.is_write()) return ExpectWriteInvariants(plan, result, database);
  EXPECT_LE(database.CountSent(kReadSql), 2);
  EXPECT_EQ(database.CountSent("COMMIT"), 0);
  EXPECT_FALSE(result.commit_unknown());
}

// Runs `plan` with `faults`. Then adds each fault at each later step, up to
// `depth` times. Later faults reach the steps of a retry, a rollback and a
// commit check. Stops at the first violation.
void ExploreFaults(const v1::Plan& plan, const std::map<size_t, Fault>& faults,
                   int depth) {
  TransactionFixture fixture;
  fixture.database.faults = faults;
  fixture.RunPlan(plan);
  ExpectInvariants(plan, fixture);
  if (depth == 0) return;
  const std::vector<std::string>& steps = fixture.database.history().steps;
  for (size_t i = faults.empty() ? 0 : faults.rbegin()->first + 1;
       i < steps.size(); ++i) {
    for (const auto& [fault, name] : kFaults) {
      if (testing::Test::HasFailure()) return;
      SCOPED_TRACE(absl::StrCat(name, " at step ", i, ": ", steps[i]));
      std::map<size_t, Fault> extended_faults = faults;
      extended_faults[i] = fault;
      ExploreFaults(plan, extended_faults, depth - 1);
    }
  }
}

TEST(FaultInjectionTest, ReadKeepsInvariants) {
  ExploreFaults(MakeReadPlan(), {}, 3);
}

TEST(FaultInjectionTest, ReadWithUserCodeKeepsInvariants) {
  v1::Plan plan = MakeReadPlan();
  plan.set_runs_user_code(true);
  ExploreFaults(plan, {}, 2);
}

TEST(FaultInjectionTest, WriteKeepsInvariants) {
  ExploreFaults(MakeWritePlan(), {}, 3);
}

TEST(FaultInjectionTest, BoundedWriteKeepsInvariants) {
  ExploreFaults(MakeBoundedWritePlan(), {}, 3);
}

TEST(FaultInjectionTest, DescribedWriteKeepsInvariants) {
  v1::Plan plan = MakeWritePlan();
  plan.mutable_statements(0)->set_returns_rows(true);
  ExploreFaults(plan, {}, 2);
}

TEST(FaultInjectionTest, TrackedWriteKeepsInvariants) {
  ExploreFaults(MakeTrackedWritePlan(), {}, 2);
}

struct FaultCase {
  std::vector<std::pair<const char*, Fault>> faults;  // By step prefix.
  std::string expected_message;                       // Empty for success.
};

void ExpectMessages(const v1::Plan& plan, const std::vector<FaultCase>& cases) {
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(absl::StrCat("case ", i));
    TransactionFixture fixture;
    for (const auto& [prefix, fault] : cases[i].faults)
      fixture.InjectFault(plan, prefix, fault);
    const v1::Result result = fixture.RunPlan(plan);
    EXPECT_EQ(result.failure().message(), cases[i].expected_message);
    EXPECT_EQ(
        result.commit_unknown(),
        cases[i].expected_message == MakeCommitUnknownFailure().message());
  }
}

TEST(FaultInjectionTest, ReadReportsCauseOfFailure) {
  const v1::Plan plan = MakeReadPlan();
  ExpectMessages(
      plan,
      {{{{"ACQUIRE", kSqlError}},
        "Cannot connect to the database: it has no free connections. Nothing "
        "ran. Try again later, or tell the operator."},
       {{{"ACQUIRE", kTimeout}},
        "Timed out after 1000 ms waiting for a pooled connection (Maximum Pool "
        "Size=4). Nothing ran. Try again later."},
       {{{kReadSql, kTimeout}}, MakePlanTimeoutFailure(plan).message()},
       {{{kReadSql, kCancel}}, MakeCancelledFailure().message()},
       {{{kReadSql, kConnectionLoss}}, ""},
       {{{kReadSql, kFatalError}}, ""},
       {{{kReadSql, kConnectionLoss}, {kReadSql, kConnectionLoss}},
        MakeConnectionLostFailure().message()}});
}

TEST(FaultInjectionTest, WriteReportsCauseOfFailure) {
  const v1::Plan plan = MakeWritePlan();
  const std::string lost = MakeConnectionLostFailure().message();
  const std::string unknown = MakeCommitUnknownFailure().message();
  const std::string duplicate =
      "The change violates a unique constraint (SQLSTATE 23505). Nothing was "
      "changed.";
  ExpectMessages(
      plan,
      {{{{kWriteSql, kSqlError}}, duplicate},
       {{{kWriteSql, kConnectionLoss}}, lost},
       {{{kWriteSql, kTimeout}}, MakePlanTimeoutFailure(plan).message()},
       {{{kWriteSql, kCancel}}, MakeCancelledFailure().message()},
       {{{kWriteSql, kOversizedRow}}, MakeRowTooLargeFailure(plan).message()},
       {{{"COMMIT", kSqlError}}, duplicate},
       {{{"COMMIT", kCancel}}, ""},
       {{{"COMMIT", kConnectionLoss}}, lost},
       {{{"COMMIT", kTimeout}}, lost},
       {{{"COMMIT", kResponseLoss}}, ""},
       {{{"COMMIT", kResponseLoss}, {"ACQUIRE", kConnectionLoss}}, ""},
       {{{"COMMIT", kResponseLoss}, {"SELECT CASE", kSqlError}}, ""},
       {{{"COMMIT", kResponseLoss}, {"ACQUIRE", kTimeout}}, unknown},
       {{{"COMMIT", kResponseLoss}, {"SELECT CASE", kTimeout}}, unknown},
       {{{"DISCARD SEQUENCES", kSqlError}}, ""},
       {{{"DISCARD SEQUENCES", kTimeout}}, ""}});
}

TEST(CommitCheckTest, ReportsUnknownUnlessStatusIsFinal) {
  // The status is null after a server crash.
  for (const char* status : {"", "in progress"}) {
    TransactionFixture fixture;
    fixture.database.responses[kCommitStatusKey] = {{{"status"}, {{status}}}};
    fixture.InjectFault(MakeWritePlan(), "COMMIT", kResponseLoss);
    EXPECT_TRUE(fixture.RunPlan(MakeWritePlan()).commit_unknown()) << status;
  }
}

TEST(CommitCheckTest, PollsWhileTransactionIsInProgress) {
  TransactionFixture fixture;
  fixture.database.responses[kCommitStatusKey] = {
      {{"status"}, {{"in progress"}}}, {{"status"}, {{"committed"}}}};
  fixture.InjectFault(MakeWritePlan(), "COMMIT", kResponseLoss);
  EXPECT_FALSE(fixture.RunPlan(MakeWritePlan()).has_failure());
  EXPECT_EQ(fixture.database.CountSent("SELECT CASE"), 2);
}

TEST(FaultInjectionTest, RetriesReadAfterStalePreparedStatement) {
  TransactionFixture fixture;
  fixture.InjectFault(MakeReadPlan(), kReadSql, kSqlError);
  fixture.database.sql_error.source_function = "RevalidateCachedQuery";
  EXPECT_EQ(fixture.RunPlan(MakeReadPlan()).row_count(), 2U);
  EXPECT_EQ(fixture.database.history().retire_count, 1);
}

TEST(FaultInjectionTest, LogMessageOmitsServerMessage) {
  v1::Plan plan = MakeReadPlan();
  plan.mutable_error_disclosure()->set_text(v1::ERROR_TEXT_FULL);
  TransactionFixture fixture;
  fixture.InjectFault(plan, kReadSql, kSqlError);
  fixture.database.sql_error.schema_name = "public";
  fixture.database.sql_error.table_name = "item";
  fixture.database.sql_error.constraint_name = "not_in_catalog";
  const v1::Failure failure = fixture.RunPlan(plan).failure();
  EXPECT_EQ(failure.message(), "duplicate key secret (SQLSTATE 23505).");
  EXPECT_EQ(failure.log_message(), "SQLSTATE 23505, table public.item");
}

void RunTwoBatchedReads(TransactionFixture& fixture) {
  ReadBatcher batcher(fixture.clock, fixture.database);
  v1::Plan plan = MakeReadPlan();
  plan.set_is_key_read(true);
  batcher.Add(fixture.CreateTransaction(plan));
  batcher.Add(fixture.CreateTransaction(plan));
  fixture.clock.Advance(absl::Minutes(1));
}

TEST(ReadBatcherTest, SendsPendingReadsInOneFlush) {
  TransactionFixture fixture;
  RunTwoBatchedReads(fixture);
  const std::vector<std::string>& steps = fixture.database.history().steps;
  ASSERT_EQ(steps.size(), 6U);  // ACQUIRE and two settings come first.
  EXPECT_EQ(std::vector(steps.begin() + 3, steps.end()),
            (std::vector<std::string>{kReadSql, kReadSql, "SYNC"}));
}

TEST(ReadBatcherTest, BatchesOtherReadsOnceTheyHaveBeenFast) {
  TransactionFixture fixture;
  ReadBatcher batcher(fixture.clock, fixture.database);
  for (const int expected_flush_count : {2, 3, 4}) {
    batcher.Add(fixture.CreateTransaction(MakeReadPlan()));
    batcher.Add(fixture.CreateTransaction(MakeReadPlan()));
    fixture.clock.Advance(absl::Minutes(1));
    EXPECT_EQ(std::ranges::count(fixture.database.history().steps, "SYNC"),
              expected_flush_count);
  }
}

TEST(ReadBatcherTest, RunsIncompleteReadsIndividuallyAfterError) {
  for (size_t step = 0; step < 6; ++step) {
    for (const Fault fault : {kSqlError, kFatalError, kConnectionLoss}) {
      SCOPED_TRACE(step);
      TransactionFixture fixture;
      fixture.database.faults[step] = fault;
      RunTwoBatchedReads(fixture);
      ASSERT_EQ(fixture.results.size(), 2U);
      for (const v1::Result& result : fixture.results)
        EXPECT_EQ(result.row_count(), 2U);
      EXPECT_EQ(fixture.database.history().leased_count, 0);
    }
  }
}

TEST(ReadBatcherTest, RunsReadsIndividuallyIfBatchStalls) {
  TransactionFixture fixture;
  fixture.database.faults[3] = kTimeout;
  RunTwoBatchedReads(fixture);
  ASSERT_EQ(fixture.results.size(), 2U);
  for (const v1::Result& result : fixture.results)
    EXPECT_EQ(result.row_count(), 2U);
  EXPECT_EQ(fixture.database.history().leased_count, 0);
}

}  // namespace
}  // namespace postern::executor
