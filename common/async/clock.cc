#include "common/async/clock.h"

#include <memory>
#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"

namespace postern {
namespace {

class EventLoopTimer final : public Clock::Timer {
 public:
  explicit EventLoopTimer(EventLoop& loop) : timer_(loop) {}

  void Start(absl::Duration delay, Task task) override {
    timer_.Start(delay, std::move(task));
  }
  void Cancel() override { timer_.Cancel(); }

 private:
  postern::Timer timer_;
};

}  // namespace

absl::Time EventLoopClock::Now() const { return absl::Now(); }

std::unique_ptr<Clock::Timer> EventLoopClock::CreateTimer() {
  return std::make_unique<EventLoopTimer>(loop_);
}

void EventLoopClock::Defer(Task task) { loop_.Defer(std::move(task)); }

}  // namespace postern
