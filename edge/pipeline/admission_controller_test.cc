#include "edge/pipeline/admission_controller.h"

#include <cstdint>

#include "absl/time/time.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace postern::edge {
namespace {

using ::testing::HasSubstr;

TEST(AdmissionTest, LimitsConcurrentCallsPerPrincipal) {
  const config::Limits limits{.concurrent_calls = 1};
  const absl::Time now = absl::UnixEpoch();
  AdmissionController admission;
  EXPECT_TRUE(admission.AdmitCall("a", 1, limits, 100, now).ok());
  EXPECT_THAT(admission.AdmitCall("a", 1, limits, 100, now).ToString(),
              HasSubstr("concurrent-calls"));
  EXPECT_TRUE(admission.AdmitCall("b", 1, limits, 100, now).ok());
  admission.ReleaseCall("a", 1);
  EXPECT_TRUE(admission.AdmitCall("a", 1, limits, 100, now).ok());
}

TEST(AdmissionTest, AllowsOneSecondBurstAtRateLimit) {
  const config::Limits limits{.calls_per_second = 4};
  const absl::Time now = absl::UnixEpoch();
  AdmissionController admission;
  for (int i = 0; i < 4; ++i)
    EXPECT_TRUE(admission.AdmitCall("a", 1, limits, 100, now).ok());
  EXPECT_THAT(admission.AdmitCall("a", 1, limits, 100, now).ToString(),
              HasSubstr("calls-per-second"));
  EXPECT_TRUE(
      admission.AdmitCall("a", 1, limits, 100, now + absl::Milliseconds(250))
          .ok());
  EXPECT_FALSE(
      admission.AdmitCall("a", 1, limits, 100, now + absl::Milliseconds(250))
          .ok());
}

TEST(AdmissionTest, WeightsCallsAndReservesCapacityForIdlePrincipals) {
  const config::Limits limits{.concurrent_calls = 10};
  const absl::Time now = absl::UnixEpoch();
  AdmissionController admission;
  const auto admit_call = [&](const char* principal, int64_t weight) {
    return admission.AdmitCall(principal, weight, limits, 4, now).ToString();
  };
  EXPECT_EQ(admit_call("long", AdmissionController::ComputeCallWeight(1 << 20)),
            "OK");
  EXPECT_THAT(admit_call("long", 1), HasSubstr("concurrent-calls"));
  EXPECT_EQ(admit_call("busy", 1), "OK");
  EXPECT_EQ(admit_call("busy", 1), "OK");
  EXPECT_THAT(admit_call("busy", 1), HasSubstr("max-open-calls"));
  EXPECT_EQ(admit_call("new", 1), "OK");
  EXPECT_THAT(admit_call("late", 1), HasSubstr("max-open-calls"));
}

}  // namespace
}  // namespace postern::edge
