#include "common/async/event_loop.h"

#include <chrono>
#include <cstdint>
#include <future>
#include <utility>

#include "boost/asio/executor_work_guard.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/posix/basic_stream_descriptor.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/steady_timer.hpp"

namespace postern {
namespace {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Descriptor = asio::posix::basic_stream_descriptor<Executor>;

// How long ready events may delay the deferred tasks. A longer time would make
// larger batches, which then keep only one service busy at a time.
constexpr std::chrono::microseconds kMaxIterationTime(250);

}  // namespace

Mailbox::Mailbox(EventLoop& loop, std::shared_ptr<asio::io_context> context)
    : loop_(loop), context_(std::move(context)) {}

void Mailbox::Post(Task task) const {
  asio::post(*context_, [&loop = loop_, task = std::move(task)]() mutable {
    loop.RunUnderLock([&] { std::exchange(task, nullptr)(); });
  });
}

EventLoop::EventLoop()
    : mailbox_(*this,
               std::make_shared<asio::io_context>(/*concurrency_hint=*/1)) {}

EventLoop::~EventLoop() { Stop(); }

void EventLoop::Start() {
  started_ = true;
  started_.notify_all();
  thread_ = std::thread([this, &events = context()] {
    const auto work_guard = asio::make_work_guard(events);
    DispatchEvents([&] { return events.run_one() > 0; },
                   [&] { return events.poll_one() > 0; });
  });
}

void EventLoop::Stop() {
  RunUnderLock([this] { stopped_ = true; });
  started_ = true;
  started_.notify_all();
  context().stop();
  if (thread_.joinable()) thread_.join();
}

void EventLoop::RunUnderLock(absl::FunctionRef<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (!stopped_) task();
}

void EventLoop::DispatchEvents(absl::FunctionRef<bool()> wait_for_one,
                               absl::FunctionRef<bool()> poll_for_one) {
  started_.wait(false);
  while (wait_for_one()) {
    const auto deadline = std::chrono::steady_clock::now() + kMaxIterationTime;
    while (poll_for_one() && std::chrono::steady_clock::now() < deadline) {
    }
    RunUnderLock([this] { RunDeferred(); });
  }
}

void EventLoop::Defer(Task task) { deferred_tasks_.push_back(std::move(task)); }

void EventLoop::DeferToEnd(Task task) {
  final_tasks_.push_back(std::move(task));
}

void EventLoop::Await(absl::FunctionRef<void(Task on_done)> task) {
  std::promise<void> promise;
  const std::future<void> completion = promise.get_future();
  mailbox_.Post([&] {
    task([promise = std::move(promise)]() mutable { promise.set_value(); });
  });
  completion.wait();
}

void EventLoop::Run(absl::FunctionRef<void()> task) {
  Await([&](Task on_done) {
    task();
    on_done();
  });
}

void EventLoop::RunDeferred() {
  while (!deferred_tasks_.empty() || !final_tasks_.empty()) {
    for (Task& task : std::exchange(
             deferred_tasks_.empty() ? final_tasks_ : deferred_tasks_, {}))
      task();
  }
}

struct Timer::State {
  EventLoop& loop;
  asio::basic_waitable_timer<std::chrono::steady_clock,
                             asio::wait_traits<std::chrono::steady_clock>,
                             Executor>
      timer;
  // Identifies stale waits, since Asio cannot cancel a wait that has expired.
  uint64_t generation = 0;
};

Timer::Timer(EventLoop& loop)
    : state_(std::make_shared<State>(
          loop, decltype(State::timer)(loop.context().get_executor()))) {}

Timer::~Timer() = default;

void Timer::Start(absl::Duration delay, Task task) {
  state_->timer.expires_after(absl::ToChronoNanoseconds(delay));
  state_->timer.async_wait(
      [&loop = state_->loop, weak_state = std::weak_ptr(state_),
       generation = ++state_->generation,
       task = std::move(task)](boost::system::error_code wait_error) mutable {
        if (wait_error) return;
        loop.RunUnderLock([&] {
          const std::shared_ptr<State> state = weak_state.lock();
          if (state != nullptr && state->generation == generation) task();
        });
      });
}

void Timer::Cancel() {
  ++state_->generation;
  state_->timer.cancel();
}

struct SocketWatcher::State : std::enable_shared_from_this<State> {
  State(EventLoop& event_loop, int socket)
      : loop(event_loop), descriptor(loop.context().get_executor(), socket) {}

  void Wait(Descriptor::wait_type event, Task task) {
    descriptor.async_wait(
        event, [&loop = loop, weak_state = weak_from_this(),
                task = std::move(task)](boost::system::error_code) mutable {
          loop.RunUnderLock([&] {
            if (!weak_state.expired()) task();
          });
        });
  }

  EventLoop& loop;
  Descriptor descriptor;
};

SocketWatcher::SocketWatcher(EventLoop& loop, int socket)
    : state_(std::make_shared<State>(loop, socket)) {}

SocketWatcher::~SocketWatcher() { state_->descriptor.release(); }

void SocketWatcher::OnReadable(Task task) {
  state_->Wait(Descriptor::wait_read, std::move(task));
}

void SocketWatcher::OnWritable(Task task) {
  state_->Wait(Descriptor::wait_write, std::move(task));
}

}  // namespace postern
