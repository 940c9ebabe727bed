#ifndef POSTERN_AUDIT_SERVICE_MAINTENANCE_CLOCK_GUARD_H_
#define POSTERN_AUDIT_SERVICE_MAINTENANCE_CLOCK_GUARD_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/store/store.h"

// Suspends retention after a forward jump of the wall clock. The state is in
// the store, so it is shared by replicas and survives restarts.
namespace postern::audit {

struct ClockJump {
  absl::Time from;
  absl::Time to;
};

// Compares `now` with the last clock reading, or with the newest record if
// there is no reading, and stores `now`. Returns the jump that suspends
// retention, if any. A suspension ends when the clock is corrected, when
// `retention` has elapsed since the jump, or on ConfirmClock(). `retention` is
// zero if retention is disabled.
absl::StatusOr<std::optional<ClockJump>> CheckClock(Store& store,
                                                    absl::Duration retention,
                                                    absl::Time now);

// Records that `principal` confirmed `now` as correct, which ends any
// suspension.
absl::Status ConfirmClock(Store& store, const std::string& principal,
                          absl::Time now);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_MAINTENANCE_CLOCK_GUARD_H_
