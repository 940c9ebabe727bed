// Fills an audit log with generated records, for the benchmark.

#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/query/query_service.h"
#include "common/base/status_macros.h"
#include "common/crypto/call_id.h"
#include "common/flags/command_line.h"
#include "common/json/json_text.h"

namespace postern::test {
namespace {

constexpr int kBatchSize = 5000;
constexpr int64_t kTimeSpanSeconds = int64_t{90} * 86400;

audit::v1::Record MakeRecord(absl::Time time, std::mt19937& rng) {
  audit::v1::Record record;
  record.set_call_id(GenerateCallId(time));
  record.set_phase(audit::v1::PHASE_OUTCOME);
  record.set_start_unix_micros(absl::ToUnixMicros(time));
  record.set_principal(
      absl::StrCat("https://id.example.com#user", rng() % 1000));
  record.set_tool("run_select_query");
  record.set_decision(audit::v1::CALL_DECISION_ALLOW);
  record.set_outcome(rng() % 100 == 0 ? audit::v1::OUTCOME_FAILED
                                      : audit::v1::OUTCOME_OK);
  audit::v1::Analysis& analysis = *record.mutable_analysis();
  const std::string table = absl::StrCat("t", rng() % 200);
  analysis.set_role(absl::StrCat("role", rng() % 10));
  analysis.set_sql(absl::StrCat("SELECT name, price FROM ", table,
                                " WHERE id = ", rng() % 1'000'000));
  analysis.set_arguments_json(
      JsonObjectWriter().AddString("sql", analysis.sql()).Finish());
  analysis.add_entities(table);
  analysis.add_tables()->set_name("public." + table);
  return record;
}

absl::Status FillAuditLog(const audit::StoreLocation& location,
                          int record_count) {
  ASSIGN_OR_RETURN(
      const std::unique_ptr<audit::AuditQueryService> log,
      audit::AuditQueryService::Open(location, /*create_if_missing=*/true));
  std::mt19937 rng(1);
  const absl::Time start_time = absl::Now() - absl::Seconds(kTimeSpanSeconds);
  std::vector<audit::v1::Record> records;
  for (int i = 1; i <= record_count; ++i) {
    records.push_back(MakeRecord(
        start_time + (absl::Seconds(kTimeSpanSeconds) * i / record_count),
        rng));
    if (i % kBatchSize != 0 && i < record_count) continue;
    RETURN_IF_ERROR(log->store().Append(std::exchange(records, {})).front());
    RETURN_IF_ERROR(log->index().IndexCompleteBlocks());
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace postern::test

int main(int argc, char** argv) {
  postern::Program program("fill_log",
                           "Fills an audit log with generated records.");
  postern::audit::StoreLocation location;
  int record_count = 0;
  program.AddOption("--state-dir", "DIR", location.state_dir,
                    "For the embedded store");
  program.AddOption("--dsn", "DSN", location.connection_string,
                    "For a store in PostgreSQL");
  program.AddIntegerOption("--records", record_count, 1,
                           std::numeric_limits<int>::max(),
                           "Number of records to generate");
  program.SetAction(
      [&] { return postern::test::FillAuditLog(location, record_count); });
  program.Run(argc, argv);
}
