#include "edge/pipeline/rejection_recorder.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "common/crypto/call_id.h"
#include "common/results/audit_names.h"
#include "common/telemetry/metrics.h"

namespace postern::edge {
namespace {

constexpr uint64_t kMaxRecordsPerSecond = 10;

audit::v1::Record MakeRecord(absl::Time now, audit::v1::CallDecision decision,
                             absl::string_view error) {
  audit::v1::Record record;
  record.set_call_id(GenerateCallId(now));
  record.set_start_unix_micros(absl::ToUnixMicros(now));
  record.set_decision(decision);
  record.set_error(std::string(error));
  return record;
}

}  // namespace

void RejectionRecorder::RecordAuthenticationFailure(absl::string_view reason,
                                                    Task on_done) {
  RecordRejection(
      MakeRecord(clock_.Now(), audit::v1::CALL_DECISION_SIGN_IN_FAILED, reason),
      std::move(on_done));
}

void RejectionRecorder::RecordRejection(audit::v1::Record record,
                                        Task on_done) {
  static Metric& rejection_metric = Metric::CreateCounter(
      "postern_turned_away_total", "Failed sign-ins, and calls over a limit.",
      {"decision"});
  rejection_metric.Add(1, {GetAuditName(record.decision())});
  if (window_counters_.empty())
    flush_timer_->Start(absl::Seconds(1), [this] { Flush(); });
  RejectionCounter& counter = window_counters_[record.decision()];
  if (++counter.rejection_count <= kMaxRecordsPerSecond)
    return AppendAuditRecord(std::move(record), std::move(on_done));
  ++counter.suppressed_counts[record.principal()];
  clock_.Defer(std::move(on_done));
}

void RejectionRecorder::Flush() {
  for (const auto& [decision, counter] : std::exchange(window_counters_, {})) {
    for (const auto& [principal, count] : counter.suppressed_counts) {
      audit::v1::Record record =
          MakeRecord(clock_.Now(), decision,
                     "Further refusals of this kind within one second.");
      record.set_principal(principal);
      record.set_repeat_count(count);
      AppendAuditRecord(std::move(record), [] {});
    }
  }
}

void RejectionRecorder::AppendAuditRecord(audit::v1::Record record,
                                          Task on_done) {
  record.set_phase(audit::v1::PHASE_OUTCOME);
  record.set_outcome(audit::v1::OUTCOME_REFUSED);
  ++pending_append_count_;
  rpc::v1::CallContext context;
  context.set_call_id(record.call_id());
  context.set_timeout_ms(absl::ToInt64Milliseconds(kServiceTimeout));
  audit_.Append(record, context,
                [this, on_done = std::move(on_done)](const auto&) mutable {
                  --pending_append_count_;
                  on_done();
                });
}

}  // namespace postern::edge
