// Tests the SQLite and PostgreSQL stores, and search, verification and
// maintenance on each.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/integrity/verifier.h"
#include "audit-service/maintenance/clock_guard.h"
#include "audit-service/maintenance/maintenance.h"
#include "audit-service/query/query_service.h"
#include "audit-service/record/entry.h"
#include "audit-service/search/block.h"
#include "audit-service/search/terms.h"
#include "audit-service/store/store.h"
#include "common/crypto/crypto.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/process.h"

namespace postern::audit {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int64_t kStartUnixSeconds = 1'800'000'000;

v1::Record MakeRecord(const std::string& call_id, v1::Phase phase,
                      const std::string& approval_id = "") {
  v1::Record record;
  record.set_call_id(call_id);
  record.set_phase(phase);
  record.set_approval_id(approval_id);
  return record;
}

// Returns a record whose fields are derived from `number`, dated `number`
// seconds after kStartUnixSeconds.
v1::Record MakeNumberedRecord(int number) {
  v1::Record record =
      MakeRecord(absl::StrCat("call", number), v1::PHASE_OUTCOME);
  record.set_start_unix_micros((kStartUnixSeconds + number) * 1'000'000);
  record.set_principal(
      absl::StrCat("https://id#u", number % 7, " <u", number % 7, "@x.org>"));
  record.set_outcome(number % 101 == 0 ? v1::OUTCOME_REFUSED : v1::OUTCOME_OK);
  v1::Analysis& analysis = *record.mutable_analysis();
  analysis.set_arguments_json(absl::StrCat(R"({"sql":"SELECT\nÜber )",
                                           number % 1000, R"(","n":1e999})"));
  analysis.add_entities("e");
  analysis.add_tables()->set_name(absl::StrCat("public.t", number % 5));
  return record;
}

std::vector<StatusCode> AppendRecords(Store& store,
                                      const std::vector<v1::Record>& records) {
  std::vector<StatusCode> codes;
  for (const absl::Status& status : store.Append(records))
    codes.push_back(status.code());
  return codes;
}

class StoreTest : public testing::TestWithParam<std::string> {
 protected:
  StoreTest() {
    if (GetParam() == "postgres")
      location_.connection_string = database_.emplace().GetDsn();
    query_service_ =
        AuditQueryService::Open(location_, /*create_if_missing=*/true).value();
  }

  Store& store() { return query_service_->store(); }

  void AppendNumberedRecords(int record_count) {
    std::vector<v1::Record> records;
    for (int number = 1; number <= record_count; ++number)
      records.push_back(MakeNumberedRecord(number));
    AppendRecords(store(), records);
  }

  std::vector<std::string> ReadLines(v1::SearchRequest request = {}) {
    std::vector<std::string> lines;
    while (true) {
      const v1::SearchResponse page =
          query_service_->index().Search(request).value();
      for (const absl::string_view line :
           absl::StrSplit(page.json_lines(), '\n', absl::SkipEmpty()))
        lines.emplace_back(line);
      if (page.stop_seq() == 0) return lines;
      request.newest_first() ? request.set_before_seq(page.stop_seq())
                             : request.set_after_seq(page.stop_seq());
    }
  }

  std::string VerifyLog(const std::vector<Checkpoint>& checkpoints = {}) {
    Verifier verifier({{signer_.GetPublicKey()}, checkpoints});
    absl::Status status = verifier.AddLines(absl::StrJoin(ReadLines(), "\r\n"));
    status.Update(verifier.Finish().status());
    status.Update(query_service_->VerifyDerivedData([](int64_t) {}));
    return status.ok() ? *verifier.Finish() : status.ToString();
  }

  void RunSql(const char* sql) {
    ASSERT_TRUE(store().database().Run(sql).ok()) << sql;
  }
  LogMaintenance MakeMaintenance() {
    return {store(), query_service_->index(), signer_};
  }

  const test::TempDirectory directory_;
  const CheckpointSigner signer_ =
      CheckpointSigner::Load(directory_.path()).value();
  std::optional<test::Database> database_;
  StoreLocation location_{directory_.path()};
  std::unique_ptr<AuditQueryService> query_service_;
  const absl::Time now_ = absl::FromUnixSeconds(kStartUnixSeconds);
};

INSTANTIATE_TEST_SUITE_P(Both, StoreTest, testing::Values("sqlite", "postgres"),
                         [](const auto& param_info) {
                           return param_info.param;
                         });

// Released versions write exactly these bytes. The expected hash is from
// sha256sum.
TEST_P(StoreTest, KeepsFormat1ByteIdentical) {
  v1::Record record = MakeRecord("c", v1::PHASE_OUTCOME);
  record.set_duration_micros(1005);
  record.set_row_count(0);
  record.mutable_analysis()->set_sql("é\n");
  AppendRecords(store(), {record});
  EXPECT_THAT(
      ReadLines(),
      ElementsAre(
          R"({"format":1,"seq":1,"timestamp":"1970-01-01T00:00:00.000000Z","call_id":"c",)"
          R"("phase":"outcome","sql":"é\n","row_count":0,"duration_ms":1.005,"prev_hash":")" +
          std::string(kGenesisHash) +
          R"(","hash":"43c3ac232e182b14fde1790fd77387816e8e6454cc058122b3fd9d9647723d95"})"));
}

TEST_P(StoreTest, AppendsToOneChainFromConcurrentReplicas) {
  {
    std::vector<std::jthread> replicas(3);
    for (std::jthread& replica : replicas)
      replica = std::jthread([this] {
        const std::unique_ptr<Store> replica_store =
            Store::Open(location_, /*create_if_missing=*/true).value();
        for (int number = 0; number < 30; ++number)
          EXPECT_THAT(AppendRecords(
                          *replica_store,
                          {MakeNumberedRecord(number),
                           MakeRecord(GenerateRandomHex(8), v1::PHASE_INTENT)}),
                      testing::Each(StatusCode::kOk));
      });
  }
  // Records with a duplicate call id and phase are stored once.
  EXPECT_THAT(
      VerifyLog(),
      HasSubstr(
          "Records 1 to 120 form an unbroken chain.\nNo signed checkpoint"));
}

TEST_P(StoreTest, AcceptsOneResponseAndOneIntentPerApproval) {
  for (const v1::Phase phase :
       {v1::PHASE_APPROVAL_RESPONSE, v1::PHASE_INTENT}) {
    EXPECT_THAT(
        AppendRecords(store(),
                      {MakeRecord("a", phase, "x"), MakeRecord("b", phase, "x"),
                       MakeRecord("a", phase, "x"), MakeRecord("", phase)}),
        ElementsAre(StatusCode::kOk, StatusCode::kAlreadyExists,
                    StatusCode::kOk, StatusCode::kInvalidArgument));
  }
  EXPECT_EQ(ReadLines().size(), 2);
}

TEST_P(StoreTest, RejectsNewerFormatVersion) {
  RunSql(database_.has_value() ? "UPDATE main.format SET version = 2"
                               : "PRAGMA user_version = 2");
  EXPECT_THAT(
      Store::Open(location_, /*create_if_missing=*/true).status().ToString(),
      HasSubstr("Upgrade Postern"));
}

TEST_P(StoreTest, ReportsFirstTamperedRecord) {
  for (const auto& [sql, expected] :
       std::vector<std::pair<const char*, const char*>>{
           {"UPDATE main.records SET entry = replace(entry, 'SELECT', "
            "'DELETE') WHERE seq IN (5, 7)",
            "Record 5 was altered"},
           {"DELETE FROM main.records WHERE seq = 5", "Record 5 is missing"},
           {"DELETE FROM main.records WHERE seq < 3", "Record 1 is missing"},
           {"UPDATE main.records SET seq = 99 WHERE seq = 5",
            "Record 5 is missing or out of order"},
           {"INSERT INTO main.records SELECT 11, 'new', phase, NULL, entry, "
            "hash FROM main.records WHERE seq = 5",
            "Record 11 is missing or out of order"},
           {"DELETE FROM main.records WHERE seq > 8",
            "Record 9 is missing: the log ends before it"},
           {"UPDATE main.records SET approval_id = 'other' WHERE seq = 4",
            "beside record 4 was altered"},
           {"UPDATE main.records SET phase = 'answer' WHERE seq = 4",
            "Record 4 was inserted, or its keys"},
           {"INSERT INTO main.records VALUES (0, 'new', 'answer', 'a', '{}', "
            "'x')",
            "Record 0 was inserted"},
           {"INSERT INTO main.rules VALUES ('abc', '{}')",
            "digest abc were altered"}}) {
    RunSql("DELETE FROM main.records");
    AppendNumberedRecords(10);
    const Checkpoint checkpoint = *MakeMaintenance().SignHead(now_).value();
    EXPECT_THAT(VerifyLog({checkpoint}),
                HasSubstr("vouch for them up to record 10"));
    RunSql(sql);
    EXPECT_THAT(VerifyLog({checkpoint}), HasSubstr(expected)) << sql;
  }
}

TEST_P(StoreTest, DetectsRewrittenChainOnlyWithCheckpoint) {
  AppendNumberedRecords(10);
  const std::vector<Checkpoint> checkpoints = Checkpoint::ParseAll(
      "log: " + MakeMaintenance().SignHead(now_).value()->ToString() + "\r\n");
  RunSql("DELETE FROM main.records");
  AppendRecords(store(), {MakeRecord("forged", v1::PHASE_OUTCOME)});
  AppendNumberedRecords(12);
  EXPECT_THAT(VerifyLog(), HasSubstr("nothing shows whether"));
  EXPECT_THAT(VerifyLog(checkpoints),
              HasSubstr("Record 10 does not match the checkpoint"));
  Checkpoint forged_checkpoint = checkpoints.at(0);
  EXPECT_TRUE(forged_checkpoint.IsSignedBy({signer_.GetPublicKey()}));
  forged_checkpoint.seq = 9;
  EXPECT_FALSE(forged_checkpoint.IsSignedBy({signer_.GetPublicKey()}));
}

TEST_P(StoreTest, ReturnsSameResultsAsFullScan) {
  constexpr int kRecordCount = (2 * kBlockSize) + 900;
  AppendNumberedRecords(kRecordCount);
  ASSERT_TRUE(MakeMaintenance()
                  .DeleteRecordsBefore(now_ + absl::Seconds(300), now_)
                  .ok());
  std::mt19937 random_generator(1);
  for (int iteration = 0; iteration < 40; ++iteration) {
    const auto generate_optional_int = [&](int upper_bound) {
      return random_generator() % 2 == 0
                 ? -1
                 : static_cast<int>(random_generator() % upper_bound);
    };
    const int user = generate_optional_int(7), table = generate_optional_int(5),
              word = generate_optional_int(1000),
              refused = generate_optional_int(1),
              since = generate_optional_int(kRecordCount),
              until = generate_optional_int(kRecordCount);
    v1::SearchRequest request;
    request.set_newest_first(iteration % 2 == 0);
    request.set_limit(100);
    v1::Filter& filter = *request.mutable_filter();
    filter.set_phase("outcome");
    if (user >= 0) filter.set_principal(absl::StrCat("U", user, "@x.org"));
    if (table >= 0)
      filter.set_table(
          absl::StrCat(iteration % 3 == 0 ? "public.t" : "t", table));
    if (word >= 0) filter.set_text(absl::StrCat("Über, ", word, " select"));
    if (refused >= 0) filter.set_outcome("refused");
    if (since >= 0) filter.set_since_unix_seconds(kStartUnixSeconds + since);
    if (until >= 0) filter.set_until_unix_seconds(kStartUnixSeconds + until);
    std::vector<std::string> expected;
    for (int n = std::max(300, since);
         n <= kRecordCount && (until < 0 || n < until); ++n) {
      if ((user < 0 || n % 7 == user) && (table < 0 || n % 5 == table) &&
          (word < 0 || n % 1000 == word) && (refused < 0 || n % 101 == 0))
        expected.push_back(absl::StrCat("call", n));
    }
    std::vector<std::string> actual;
    for (const std::string& line : ReadLines(request))
      actual.emplace_back(ExtractTerms(line).terms.at(0).text);
    if (request.newest_first()) std::ranges::reverse(actual);
    EXPECT_EQ(actual, expected) << filter.DebugString();
    size_t activity_count = 0;
    const ActivityHistogram activity =
        query_service_->index().CountActivity(filter).value();
    for (const auto& bucket : activity.buckets)
      activity_count += bucket[1] + bucket[2];
    EXPECT_EQ(activity_count, expected.size()) << filter.DebugString();
  }
  EXPECT_THAT(VerifyLog(), HasSubstr("Retention removed those before"));
  RunSql("DELETE FROM main.search_index WHERE part = 3");
  EXPECT_THAT(VerifyLog(),
              HasSubstr("search index does not match the records from 4097"));
}

TEST_P(StoreTest, VerifyRequiresSignedRetentionCheckpoint) {
  AppendNumberedRecords(10);
  const test::TempDirectory other_directory;
  const CheckpointSigner other_signer =
      CheckpointSigner::Load(other_directory.path()).value();
  ASSERT_TRUE(MakeMaintenance()
                  .DeleteRecordsBefore(now_ + absl::Seconds(4), now_)
                  .ok());
  EXPECT_THAT(VerifyLog(), HasSubstr("Records 4 to 11"));
  EXPECT_THAT(
      ReadLines().back(),
      HasSubstr(
          R"("tool":"audit_retention","args":{"first_seq":1,"last_seq":3})"));
  ASSERT_TRUE(LogMaintenance(store(), query_service_->index(), other_signer)
                  .DeleteRecordsBefore(now_ + absl::Seconds(6), now_)
                  .ok());
  EXPECT_THAT(VerifyLog(), HasSubstr("no valid record of retention"));
}

TEST_P(StoreTest, DeletesFutureDatedRecordsAcrossBatches) {
  constexpr int kFutureCount = 20'001;
  std::vector<v1::Record> records;
  for (int number = 1; number <= kFutureCount; ++number)
    records.push_back(MakeNumberedRecord(10'000'000 + number));
  records.push_back(MakeNumberedRecord(1));
  AppendRecords(store(), records);
  LogMaintenance maintenance = MakeMaintenance();
  const absl::Time one_hour_later = now_ + absl::Hours(1);
  EXPECT_FALSE(maintenance.DeleteRecordsBefore(now_, one_hour_later).value());
  EXPECT_EQ(store().GetExtent().value().first_seq, 1);
  EXPECT_TRUE(
      maintenance.DeleteRecordsBefore(one_hour_later, one_hour_later).value());
  EXPECT_FALSE(
      maintenance.DeleteRecordsBefore(one_hour_later, one_hour_later).value());
  EXPECT_EQ(store().GetExtent().value().first_seq, kFutureCount + 2);
}

TEST_P(StoreTest, SuspendsRetentionOnlyOnForwardClockJump) {
  const struct {
    int day;
    bool is_suspended;
  } readings[] = {{0, false},
                  {14, false},  // Ordinary downtime.
                  {379, true},
                  {380, true},
                  {16, false},  // Ahead, then corrected.
                  {-349, false},
                  {17, false},  // Behind, then corrected.
                  {747, true},
                  {382, true},  // Corrected only in part.
                  // The retention period has elapsed.
                  {396, true},
                  {410, true},
                  {412, false}};
  for (const auto& [day, is_suspended] : readings) {
    EXPECT_EQ(
        CheckClock(store(), absl::Hours(30 * 24), now_ + absl::Hours(24 * day))
            .value()
            .has_value(),
        is_suspended)
        << day;
  }
}

TEST_P(StoreTest, FinalizesExpiredApprovalsAndOrphanedIntents) {
  std::vector<v1::Record> records = {
      MakeRecord("a", v1::PHASE_APPROVAL_REQUEST, "x"),
      MakeRecord("b", v1::PHASE_APPROVAL_REQUEST, "y"),
      MakeRecord("c", v1::PHASE_APPROVAL_RESPONSE, "y"),
      MakeRecord("d", v1::PHASE_INTENT),
      MakeRecord("e", v1::PHASE_INTENT),
      MakeRecord("e", v1::PHASE_OUTCOME)};
  for (v1::Record& record : records)
    record.set_expires_unix_seconds(kStartUnixSeconds);
  AppendRecords(store(), records);
  LogMaintenance maintenance = MakeMaintenance();
  ASSERT_TRUE(maintenance.FinalizeExpiredRecords(now_).ok());
  EXPECT_EQ(ReadLines().size(), 6);
  for (int i = 0; i < 2; ++i)
    ASSERT_TRUE(
        maintenance.FinalizeExpiredRecords(now_ + absl::Minutes(1)).ok());
  const std::vector<std::string> lines = ReadLines();
  ASSERT_EQ(lines.size(), 8);
  EXPECT_THAT(
      lines[6],
      HasSubstr(R"("decision":"needs_approval_expired","approval_id":"x")"));
  EXPECT_THAT(
      lines[7],
      HasSubstr(R"("call_id":"d","phase":"outcome","outcome":"unknown")"));
}

}  // namespace
}  // namespace postern::audit
