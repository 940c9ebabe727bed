#ifndef POSTERN_EDGE_PIPELINE_ADMISSION_CONTROLLER_H_
#define POSTERN_EDGE_PIPELINE_ADMISSION_CONTROLLER_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/config/config.h"

namespace postern::edge {

// Enforces calls-per-second and concurrent-calls per principal, and
// max-open-calls across all principals.
class AdmissionController {
 public:
  // Returns the call's weight against `concurrent_calls`: 1, plus 1 per 4 KiB
  // of `argument_bytes`. Large arguments occupy the policy service and delay
  // other callers.
  static int64_t ComputeCallWeight(size_t argument_bytes) {
    return 1 + static_cast<int64_t>(argument_bytes >> 12);
  }

  // Admits a call, or returns an error whose Failure payload names the exceeded
  // limit. Each admitted call must end with ReleaseCall().
  absl::Status AdmitCall(const std::string& principal, int64_t weight,
                         const config::Limits& limits, int64_t max_open_calls,
                         absl::Time now);
  void ReleaseCall(const std::string& principal, int64_t weight);

 private:
  struct Usage {
    int64_t in_flight_weight = 0;
    // Rate limiter state (GCRA): the time at which the admitted calls would end
    // at `calls_per_second`. At most one second ahead of the clock.
    absl::Time theoretical_arrival_time = absl::InfinitePast();
  };

  void EvictIdlePrincipals(absl::Time now);

  absl::flat_hash_map<std::string, Usage> usage_by_principal_;
  int64_t in_flight_call_count_ = 0;
  size_t eviction_threshold_ = 1024;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_ADMISSION_CONTROLLER_H_
