#ifndef POSTERN_COMMON_ASYNC_CLOCK_H_
#define POSTERN_COMMON_ASYNC_CLOCK_H_

#include <memory>

#include "absl/time/time.h"
#include "common/async/event_loop.h"

namespace postern {

// The current time and delayed tasks, behind an interface so that tests can
// control both. Not thread-safe. Call on the event loop.
class Clock {
 public:
  // Runs a task after a delay, unless cancelled or destroyed first. The task
  // may restart or destroy its timer.
  class Timer {
   public:
    virtual ~Timer() = default;

    // Schedules `task` after `delay`, replacing any pending task.
    virtual void Start(absl::Duration delay, Task task) = 0;
    virtual void Cancel() = 0;
  };

  virtual ~Clock() = default;

  virtual absl::Time Now() const = 0;

  // The timer must not outlive the clock.
  virtual std::unique_ptr<Timer> CreateTimer() = 0;

  // Runs `task` after the current task has returned, with no delay.
  virtual void Defer(Task task) = 0;
};

// The system clock, whose tasks run on an EventLoop.
class EventLoopClock final : public Clock {
 public:
  // `loop` must outlive this object.
  explicit EventLoopClock(EventLoop& loop) : loop_(loop) {}

  absl::Time Now() const override;
  std::unique_ptr<Timer> CreateTimer() override;
  void Defer(Task task) override;

 private:
  EventLoop& loop_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_ASYNC_CLOCK_H_
