#ifndef POSTERN_EDGE_PIPELINE_REJECTION_RECORDER_H_
#define POSTERN_EDGE_PIPELINE_REJECTION_RECORDER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "common/async/clock.h"
#include "edge/call/clients.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::edge {

// Records high-volume rejections: authentication failures and calls over a
// limit. Beyond kMaxRecordsPerSecond per decision, they are aggregated into one
// record per principal per second, which bounds audit log growth. Not
// thread-safe. Call on the event loop.
class RejectionRecorder {
 public:
  // Both arguments must outlive this object.
  RejectionRecorder(Clock& clock, AuditClient& audit)
      : clock_(clock), audit_(audit), flush_timer_(clock.CreateTimer()) {}

  // Both methods run `on_done` asynchronously, after the record is durable, has
  // failed to append, or has been aggregated.
  void RecordAuthenticationFailure(absl::string_view reason, Task on_done);
  void RecordRejection(audit::v1::Record record, Task on_done);

  // Appends the aggregated counts and starts a new one-second window.
  void Flush();
  bool idle() const { return pending_append_count_ == 0; }

 private:
  struct RejectionCounter {
    uint64_t rejection_count = 0;
    // Keyed by principal.
    std::map<std::string, uint64_t> suppressed_counts;
  };

  void AppendAuditRecord(audit::v1::Record record, Task on_done);

  Clock& clock_;
  AuditClient& audit_;
  const std::unique_ptr<Clock::Timer> flush_timer_;
  std::map<audit::v1::CallDecision, RejectionCounter> window_counters_;
  int pending_append_count_ = 0;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_REJECTION_RECORDER_H_
