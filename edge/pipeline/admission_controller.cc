#include "edge/pipeline/admission_controller.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/results/failure.h"

namespace postern::edge {
namespace {

absl::Status MakeLimitExceededError(absl::string_view message_prefix,
                                    absl::string_view limit_name,
                                    int64_t limit) {
  return ToStatus(
      MakeFailure("TooManyRequests",
                  absl::StrCat(message_prefix, " over the limit ", limit_name,
                               " (", limit, "). Nothing ran. Retry later.")));
}

}  // namespace

absl::Status AdmissionController::AdmitCall(const std::string& principal,
                                            int64_t weight,
                                            const config::Limits& limits,
                                            int64_t max_open_calls,
                                            absl::Time now) {
  if (usage_by_principal_.size() >= eviction_threshold_)
    EvictIdlePrincipals(now);
  Usage& usage = usage_by_principal_[principal];
  const bool has_in_flight_call = usage.in_flight_weight > 0;
  if (has_in_flight_call &&
      usage.in_flight_weight + weight > limits.concurrent_calls)
    return MakeLimitExceededError("You are", "concurrent-calls",
                                  limits.concurrent_calls);
  // Reserves a quarter of the capacity for principals with no call in flight.
  if (in_flight_call_count_ >=
      max_open_calls - (has_in_flight_call ? max_open_calls / 4 : 0))
    return MakeLimitExceededError("The gateway is", "max-open-calls",
                                  max_open_calls);
  // The upper bound handles a backward jump of the system clock.
  usage.theoretical_arrival_time =
      std::clamp(usage.theoretical_arrival_time, now, now + absl::Seconds(1));
  const absl::Time theoretical_arrival_time =
      usage.theoretical_arrival_time +
      absl::Seconds(1) / limits.calls_per_second;
  if (theoretical_arrival_time > now + absl::Seconds(1))
    return MakeLimitExceededError("You are", "calls-per-second",
                                  limits.calls_per_second);
  usage.theoretical_arrival_time = theoretical_arrival_time;
  usage.in_flight_weight += weight;
  ++in_flight_call_count_;
  return absl::OkStatus();
}

void AdmissionController::ReleaseCall(const std::string& principal,
                                      int64_t weight) {
  usage_by_principal_[principal].in_flight_weight -= weight;
  --in_flight_call_count_;
}

void AdmissionController::EvictIdlePrincipals(absl::Time now) {
  absl::erase_if(usage_by_principal_, [&](const auto& entry) {
    return entry.second.in_flight_weight == 0 &&
           entry.second.theoretical_arrival_time <= now;
  });
  eviction_threshold_ =
      std::max(eviction_threshold_, 2 * usage_by_principal_.size());
}

}  // namespace postern::edge
