#ifndef POSTERN_AUDIT_SERVICE_CONSOLE_BACKGROUND_VERIFIER_H_
#define POSTERN_AUDIT_SERVICE_CONSOLE_BACKGROUND_VERIFIER_H_

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/integrity/verifier.h"
#include "audit-service/query/query_service.h"
#include "common/async/event_loop.h"

namespace postern::audit {

// Verifies the hash chain for the console, one page per loop task so that HTTP
// requests are not blocked. Not thread-safe. Call on the event loop.
class BackgroundVerifier {
 public:
  // `loop` and `query_service` must outlive this object.
  BackgroundVerifier(EventLoop& loop, AuditQueryService& query_service,
                     std::string public_key)
      : query_service_(query_service),
        public_key_(std::move(public_key)),
        timer_(loop) {}

  // Sets the checkpoint to verify against. This process must have signed it.
  void SetCheckpoint(Checkpoint checkpoint) {
    checkpoint_ = std::move(checkpoint);
  }

  // Returns a JSON object whose "state" is "checking" until a pass has finished
  // that started no earlier than the first poll with `request_id`. The next
  // poll returns that pass's result and start time. A later poll, or a poll
  // after a ten-second pause, starts a new request. Concurrent requests share a
  // pass.
  std::string PollResult(const std::string& request_id);

 private:
  struct PollRequest {
    absl::Time last_poll_time;
    // True if the request arrived before the active pass started.
    bool is_in_pass = false;
    std::string result_json;  // Empty until the request's pass has finished.
  };

  void EraseAbandonedRequests();
  void StartPass();
  void VerifyNextPage();
  void PublishResult(const absl::StatusOr<std::string>& result);

  AuditQueryService& query_service_;
  const std::string public_key_;
  std::optional<Checkpoint> checkpoint_;
  std::optional<Verifier> active_verifier_;
  absl::Time pass_start_time_;
  std::map<std::string, PollRequest> requests_;  // By request id.
  Timer timer_;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_CONSOLE_BACKGROUND_VERIFIER_H_
