#ifndef POSTERN_COMMON_ASYNC_FAKE_CLOCK_H_
#define POSTERN_COMMON_ASYNC_FAKE_CLOCK_H_

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <utility>

#include "absl/time/time.h"
#include "common/async/clock.h"
#include "common/async/event_loop.h"

namespace postern {

// A Clock for tests. Time passes, and tasks run, only in Advance().
class FakeClock final : public Clock {
 public:
  explicit FakeClock(absl::Time now = absl::FromUnixSeconds(1'700'000'000))
      : now_(now) {}

  absl::Time Now() const override { return now_; }
  std::unique_ptr<Timer> CreateTimer() override {
    return std::make_unique<FakeTimer>(*this);
  }
  void Defer(Task task) override {
    tasks_.emplace(now_, PendingTask{nullptr, std::move(task)});
  }

  // Adds `duration` to the time, and runs each task that becomes due at its
  // deadline. Tasks with equal deadlines run in the order of scheduling.
  void Advance(absl::Duration duration) {
    const absl::Time end = now_ + duration;
    while (!tasks_.empty() && tasks_.begin()->first <= end) {
      auto node = tasks_.extract(tasks_.begin());
      now_ = std::max(now_, node.key());
      node.mapped().task();
    }
    now_ = end;
  }

  size_t pending_task_count() const { return tasks_.size(); }

 private:
  struct PendingTask {
    const Timer* timer;  // Null for a deferred task.
    Task task;
  };

  class FakeTimer final : public Timer {
   public:
    explicit FakeTimer(FakeClock& clock) : clock_(clock) {}
    ~FakeTimer() override { clock_.RemoveTask(this); }

    void Start(absl::Duration delay, Task task) override {
      clock_.RemoveTask(this);
      clock_.tasks_.emplace(clock_.now_ + delay,
                            PendingTask{this, std::move(task)});
    }
    void Cancel() override { clock_.RemoveTask(this); }

   private:
    FakeClock& clock_;
  };

  void RemoveTask(const Timer* timer) {
    const auto entry = std::ranges::find(
        tasks_, timer, [](const auto& pair) { return pair.second.timer; });
    // The task is destroyed after its removal, since it may own a timer.
    if (entry != tasks_.end()) tasks_.extract(entry);
  }

  absl::Time now_;
  std::multimap<absl::Time, PendingTask> tasks_;  // Keyed by deadline.
};

}  // namespace postern

#endif  // POSTERN_COMMON_ASYNC_FAKE_CLOCK_H_
