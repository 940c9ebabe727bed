// Tests the commit guards, the catalog check and the result limits.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/json/json_text.h"
#include "common/results/error_markers.h"
#include "common/results/failure.h"
#include "executor-service/execution/errors.h"
#include "executor-service/execution/fake_database.h"
#include "executor-service/execution/transaction_fixture.h"
#include "gtest/gtest.h"

namespace postern::executor {
namespace {

class TransactionTest : public testing::Test, public TransactionFixture {
 protected:
  // Expects that `plan` is rolled back with a failure of `type`.
  void ExpectRollback(const v1::Plan& plan, const std::string& type) {
    EXPECT_EQ(RunPlan(plan).failure().type(), type);
    EXPECT_EQ(database.CountSent("COMMIT"), 0);
    EXPECT_EQ(database.CountSent("ROLLBACK"), 1);
  }

  // Inserts an internal statement that returns `value` before the others.
  void PrependCount(v1::StatementPurpose purpose, int value, v1::Plan& plan) {
    v1::Statement& statement = *plan.add_statements();
    statement.set_sql("SELECT internal_count");
    statement.set_purpose(purpose);
    plan.mutable_statements()->SwapElements(0, 1);
    database.responses["internal_count"] = {{{"n"}, {{absl::StrCat(value)}}}};
  }

  void SetChangedRowCounts(int direct_count, int total_count) {
    database.responses[kWriteSql] = {
        {.command_tag = absl::StrCat("UPDATE ", direct_count)}};
    database.responses[kCountersKey] = {MakeCountersResponse(0),
                                        MakeCountersResponse(total_count)};
  }
};

v1::Plan MakePagePlan(uint64_t page_size) {
  v1::Plan plan = MakeReadPlan();
  plan.mutable_limits()->set_row_limit(page_size);
  plan.mutable_statements(0)->set_sort_key_column_count(1);
  plan.mutable_result_spec()->set_format(v1::RESULT_FORMAT_RECORDS);
  plan.mutable_result_spec()->mutable_records()->set_layout(
      v1::RECORDS_LAYOUT_LIST);
  *plan.mutable_commit_guards()->mutable_check_violation_error() =
      MakeFailure("CheckViolation", "");
  return plan;
}

TEST_F(TransactionTest, ReadRunsInOneFlushWithoutTransactionBlock) {
  const v1::Result result = RunPlan(MakeReadPlan());
  EXPECT_EQ(result.structured_json(),
            R"({"rows":[{"name":"a"},{"name":"b"}]})");
  EXPECT_EQ(result.escaped_text(), R"(| name |\n|---|\n| a |\n| b |\n)");
  // ACQUIRE, the settings, the statement and SYNC.
  EXPECT_EQ(database.history().steps.size(), 4U);
}

TEST_F(TransactionTest, CommitsWriteAndReportsIndirectChanges) {
  const v1::Result result = RunPlan(MakeTrackedWritePlan());
  EXPECT_EQ(database.history().commit_count, 1);
  EXPECT_EQ(result.row_count(), 2U);
  EXPECT_EQ(result.indirect_changes().row_count(), 3U);
  ASSERT_EQ(result.indirect_changes().tables_size(), 1);
  EXPECT_EQ(result.indirect_changes().tables(0).name(), "public.item");
  EXPECT_EQ(result.indirect_changes().tables(0).operation(), "update");
}

TEST_F(TransactionTest, RollsBackIfNoRowMatched) {
  v1::Plan plan = MakeWritePlan();
  *plan.mutable_commit_guards()->mutable_no_rows_changed_error() =
      MakeFailure("NoRows", "");
  SetChangedRowCounts(0, 0);
  ExpectRollback(plan, "NoRows");
}

TEST(CommitGuardsTest, RollsBackOnlyAboveMaxChangedRows) {
  for (const auto& [limit, expected_type] :
       {std::pair(1, "RowLimit"), {2, ""}}) {
    v1::Plan plan = MakeWritePlan();
    plan.mutable_commit_guards()->set_max_changed_rows(limit);
    *plan.mutable_commit_guards()->mutable_row_limit_error() =
        MakeFailure("RowLimit", "");
    TransactionFixture fixture;
    EXPECT_EQ(fixture.RunPlan(plan).failure().type(), expected_type);
    EXPECT_EQ(fixture.database.history().commit_count, limit == 2 ? 1 : 0);
  }
}

TEST_F(TransactionTest, AddsRowCountStatementToChangedRows) {
  v1::Plan plan = MakeWritePlan();
  PrependCount(v1::STATEMENT_PURPOSE_ROW_COUNT, 5, plan);
  const v1::Result result = RunPlan(plan);
  EXPECT_EQ(result.row_count(), 7U);
  ASSERT_EQ(result.counts_size(), 1);
  EXPECT_EQ(result.counts(0), 5U);
}

TEST_F(TransactionTest, RollsBackAboveTotalRowLimit) {
  SetChangedRowCounts(2, 11);
  ExpectRollback(MakeTrackedWritePlan(), "TotalRowLimit");
}

TEST_F(TransactionTest, RollsBackIfAssertionFails) {
  v1::Plan plan = MakeWritePlan();
  *plan.mutable_commit_guards()->mutable_check_violation_error() =
      MakeFailure("CheckViolation", "");
  InjectFault(plan, kWriteSql, Fault::kSqlError);
  database.sql_error.primary_message = kRowPolicyViolationMarker;
  ExpectRollback(plan, "CheckViolation");
}

TEST_F(TransactionTest, BoundedWriteCommitsInOneFlush) {
  EXPECT_EQ(RunPlan(MakeBoundedWritePlan()).row_count(), 2U);
  EXPECT_EQ(database.history().commit_count, 1);
  EXPECT_EQ(std::ranges::count(database.history().steps, "SYNC"), 1);
}

TEST_F(TransactionTest, BoundedWriteReportsThatNoRowMatched) {
  v1::Plan plan = MakeBoundedWritePlan();
  *plan.mutable_commit_guards()->mutable_no_rows_changed_error() =
      MakeFailure("NoRows", "");
  SetChangedRowCounts(0, 0);
  EXPECT_EQ(RunPlan(plan).failure().type(), "NoRows");
}

TEST_F(TransactionTest, RollsBackIfTriggersDiscardedRow) {
  v1::Plan plan = MakeTrackedWritePlan();
  *plan.mutable_commit_guards()->mutable_discarded_failure() =
      MakeFailure("Discarded", "");
  SetChangedRowCounts(0, 0);
  ExpectRollback(plan, "Discarded");
}

TEST_F(TransactionTest, RollsBackIfSkippedRowMayBypassRowPolicy) {
  v1::Plan plan = MakeTrackedWritePlan();
  *plan.mutable_statements(0)->mutable_skipped_row_failure() =
      MakeFailure("SkippedRow", "");
  PrependCount(v1::STATEMENT_PURPOSE_ATTEMPTED_ROW_COUNT, 3, plan);
  ExpectRollback(plan, "SkippedRow");
}

TEST_F(TransactionTest, ReportsRedirectedRecord) {
  v1::Plan plan = MakeTrackedWritePlan();
  plan.mutable_result_spec()->set_format(v1::RESULT_FORMAT_RECORDS);
  PrependCount(v1::STATEMENT_PURPOSE_ATTEMPTED_ROW_COUNT, 1, plan);
  SetChangedRowCounts(0, 1);
  const v1::Records records = RunPlan(plan).records();
  EXPECT_TRUE(records.is_redirected());
  EXPECT_EQ(records.escaped_rows(), "[]");
}

TEST_F(TransactionTest, RollsBackIfTrackCountsIsOff) {
  database.responses[kCountersKey].front().rows = {{"0", "0", "0", "0"}};
  ExpectRollback(MakeTrackedWritePlan(), MakeCountersDisabledFailure().type());
}

TEST_F(TransactionTest, RollsBackUncountedTruncate) {
  database.responses["pg_lock_status"] = {
      {{"relation", "is_truncated"}, {{"20000", "t"}}}};
  ExpectRollback(MakeTrackedWritePlan(), MakeUncountedTruncateFailure().type());
}

TEST_F(TransactionTest, SendsNothingIfCatalogIsStale) {
  EXPECT_TRUE(
      RunPlan(MakeWritePlan(), /*is_catalog_stale=*/true).is_catalog_stale());
  EXPECT_EQ(database.history().steps, std::vector<std::string>{"ACQUIRE"});
}

TEST_F(TransactionTest, RollsBackAsStaleIfTriggersChanged) {
  InjectFault(MakeWritePlan(), "SELECT pg_catalog.pg_current_xact_id",
              Fault::kSqlError);
  database.sql_error.primary_message = "postern: the schema has changed";
  EXPECT_TRUE(RunPlan(MakeWritePlan()).is_catalog_stale());
  EXPECT_EQ(database.CountSent("COMMIT"), 0);
}

TEST_F(TransactionTest, TruncatesAtRowLimit) {
  v1::Plan plan = MakeReadPlan();
  plan.mutable_limits()->set_row_limit(1);
  EXPECT_EQ(RunPlan(plan).structured_json(),
            R"({"rows":[{"name":"a"}],"truncated":true,"truncation_reason":)"
            R"("row_limit is 1, and there are more rows."})");
}

TEST_F(TransactionTest, TruncatesAtByteLimit) {
  v1::Plan plan = MakeReadPlan();
  plan.mutable_limits()->set_byte_limit(1024);
  database.responses[kReadSql].front().rows = {
      {"a"}, {std::string(100, 'x')}, {"c"}};
  const v1::Result result = RunPlan(plan);
  EXPECT_EQ(result.row_count(), 1U);
  EXPECT_EQ(
      result.escaped_text(),
      R"(| name |\n|---|\n| a |\n\ntruncated: true. The reply would )"
      R"(exceed max-response-kb (1 KB). Request fewer rows or columns.\n)");
}

TEST_F(TransactionTest, RowLimitDoesNotShortenWrite) {
  v1::Plan plan = MakeWritePlan();
  plan.mutable_statements(0)->set_returns_rows(true);
  plan.mutable_limits()->set_row_limit(1);
  database.responses[kWriteSql] = {{{"name"}, {{"a"}, {"b"}}, "UPDATE 2"}};
  EXPECT_EQ(RunPlan(plan).row_count(), 2U);
  EXPECT_EQ(database.history().commit_count, 1);
}

TEST_F(TransactionTest, OmitsRowWhoseVisibilityColumnIsFalse) {
  v1::Plan plan = MakeReadPlan();
  plan.mutable_statements(0)->set_has_visibility_column(true);
  database.responses[kReadSql] = {
      {{"name", "visible"}, {{"a", "f"}, {"b", "t"}}}};
  EXPECT_EQ(RunPlan(plan).structured_json(), R"({"rows":[{"name":"b"}]})");
}

TEST_F(TransactionTest, EndsPageWithSortKeyOfLastRow) {
  database.responses[kReadSql] = {{{"name", "key"}, {{"a", "1"}, {"b", "2"}}}};
  const v1::Records records = RunPlan(MakePagePlan(1)).records();
  EXPECT_EQ(records.escaped_rows(), EscapeJson(R"([{"name":"a"}])"));
  EXPECT_EQ(records.truncation_reason(), "");
  EXPECT_TRUE(records.has_next_page());
  ASSERT_EQ(records.last_sort_key_size(), 1);
  EXPECT_EQ(records.last_sort_key(0).text(), "1");
}

TEST_F(TransactionTest, LastPageHasNoNextPage) {
  database.responses[kReadSql] = {{{"name", "key"}, {{"a", "1"}, {"b", "2"}}}};
  const v1::Records records = RunPlan(MakePagePlan(2)).records();
  EXPECT_FALSE(records.has_next_page());
  EXPECT_EQ(records.last_sort_key_size(), 0);
}

TEST_F(TransactionTest, FailsIfPageEndsBetweenEqualSortKeys) {
  database.responses[kReadSql] = {{{"name", "key"}, {{"a", "1"}, {"b", "1"}}}};
  EXPECT_EQ(RunPlan(MakePagePlan(1)).failure().type(), "CheckViolation");
}

TEST_F(TransactionTest, CountsRecordsSpecTowardByteLimit) {
  v1::Plan plan = MakePagePlan(2);
  plan.mutable_limits()->set_byte_limit(2048);
  plan.mutable_result_spec()->mutable_records()->set_message(
      std::string(2048, 'x'));
  database.responses[kReadSql] = {{{"name", "key"}, {{"a", "1"}}}};
  const v1::Records records = RunPlan(plan).records();
  EXPECT_EQ(records.escaped_rows(), "[]");
  EXPECT_EQ(records.truncation_reason(),
            "The reply would exceed max-response-kb (2 KB). The first row "
            "alone exceeds it: omit or shorten its large columns.");
}

TEST_F(TransactionTest, RetriesReadWithServerEncodingForUnknownType) {
  const FakeResponse encoded_response = database.responses[kReadSql].front();
  database.responses[kReadSql].front().column_type_oid = 99999;
  database.responses["(SELECT name"] = {encoded_response};
  EXPECT_EQ(RunPlan(MakeReadPlan()).row_count(), 2U);
  EXPECT_EQ(database.history().sent_sql.back(),
            "WITH q (c0) AS (SELECT name FROM item\n) SELECT "
            "pg_catalog.to_jsonb(c0) AS \"name\" FROM q");
}

}  // namespace
}  // namespace postern::executor
