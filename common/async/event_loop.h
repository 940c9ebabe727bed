#ifndef POSTERN_COMMON_ASYNC_EVENT_LOOP_H_
#define POSTERN_COMMON_ASYNC_EVENT_LOOP_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace postern {

using Task = absl::AnyInvocable<void()>;

class EventLoop;

// Posts tasks to an EventLoop from any thread. May outlive the loop, and then
// discards the tasks.
class Mailbox {
 public:
  void Post(Task task) const;

 private:
  friend class EventLoop;
  Mailbox(EventLoop& loop, std::shared_ptr<boost::asio::io_context> context);

  EventLoop& loop_;
  std::shared_ptr<boost::asio::io_context> context_;
};

// Runs a service's tasks serially, so that they need no locks. Wraps Asio to
// keep its headers out of most files.
//
// The loop's thread waits for sockets and timers. A second thread waits for
// gRPC events and runs their tasks itself under the loop mutex, since a thread
// wakeup per message would cost more than handling the message.
//
// Construct objects that use a loop before Start() or in a loop task, and
// destroy them in a loop task or after Stop().
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  // Do not call Start, Stop, Await, Run or RunUnderLock from a loop task: they
  // block on the loop.
  void Start();
  // Waits for the running task to finish, and runs no further tasks.
  void Stop();
  // Runs `task` on the started loop, and blocks until it calls `on_done`.
  void Await(absl::FunctionRef<void(Task on_done)> task);
  // Runs `task` on the started loop, and blocks until it returns.
  void Run(absl::FunctionRef<void()> task);
  // Runs `task` on the calling thread while holding the loop mutex. Does
  // nothing after Stop(). Only for event handlers called from DispatchEvents().
  void RunUnderLock(absl::FunctionRef<void()> task);

  // Dispatches events from an event source until `wait_for_one` returns false.
  // Each callback handles at most one event and returns true if it did. Neither
  // is called before Start().
  void DispatchEvents(absl::FunctionRef<bool()> wait_for_one,
                      absl::FunctionRef<bool()> poll_for_one);

  // Runs `task` after the currently ready events have been handled, which
  // allows batching without a timer. Not thread-safe. Call on the event loop.
  void Defer(Task task);

  // Like Defer(), but runs `task` after all other deferred tasks.
  void DeferToEnd(Task task);

  const Mailbox& mailbox() const { return mailbox_; }
  // Handlers submitted to this context must use RunUnderLock().
  boost::asio::io_context& context() const { return *mailbox_.context_; }

 private:
  void RunDeferred();

  Mailbox mailbox_;
  std::atomic<bool> started_ = false;
  std::mutex mutex_;
  bool stopped_ = false;
  std::vector<Task> deferred_tasks_;
  std::vector<Task> final_tasks_;
  std::thread thread_;
};

// Runs a task on a loop after a delay, unless cancelled or destroyed first.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();

  // Schedules `task` after `delay`, replacing any pending task.
  void Start(absl::Duration delay, Task task);
  void Cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Runs a loop task when a socket is ready. Does not own the socket, and must be
// destroyed before the socket is closed. The destructor discards pending tasks.
class SocketWatcher {
 public:
  SocketWatcher(EventLoop& loop, int socket);
  ~SocketWatcher();

  // Each runs `task` once.
  void OnReadable(Task task);
  void OnWritable(Task task);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_ASYNC_EVENT_LOOP_H_
