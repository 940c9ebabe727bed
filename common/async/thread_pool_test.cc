#include "common/async/thread_pool.h"

#include <atomic>
#include <latch>

#include "absl/time/time.h"
#include "gtest/gtest.h"

namespace postern {
namespace {

TEST(ThreadPoolTest, RunsATaskWhileAllOthersBlock) {
  constexpr int kTaskCount = 20;
  std::latch all_started(kTaskCount);
  ThreadPool pool;
  for (int i = 0; i < kTaskCount; ++i)
    pool.Post([&] { all_started.arrive_and_wait(); });
  EXPECT_TRUE(pool.Join(absl::Minutes(1)));
}

TEST(ThreadPoolTest, JoinFailsUntilABlockedTaskEnds) {
  std::latch release(1);
  ThreadPool pool;
  pool.Post([&] { release.wait(); });
  EXPECT_FALSE(pool.Join(absl::ZeroDuration()));
  release.count_down();
  EXPECT_TRUE(pool.Join(absl::Minutes(1)));
}

TEST(ThreadPoolTest, RunsTasksThatArePostedAfterJoin) {
  std::atomic<int> run_count = 0;
  ThreadPool pool;
  for (int round = 1; round <= 3; ++round) {
    pool.Post([&] { ++run_count; });
    ASSERT_TRUE(pool.Join(absl::Minutes(1)));
    EXPECT_EQ(run_count, round);
  }
}

}  // namespace
}  // namespace postern
