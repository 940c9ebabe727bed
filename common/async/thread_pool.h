#ifndef POSTERN_COMMON_ASYNC_THREAD_POOL_H_
#define POSTERN_COMMON_ASYNC_THREAD_POOL_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"

namespace postern {

// Runs blocking calls, such as DNS look-ups and libpq connects. It adds a
// thread whenever all are busy, so a task that blocks on an unresponsive peer
// delays no other task. Callers bound their own concurrency. Thread-safe.
class ThreadPool {
 public:
  // Returns the pool of the process, which is never destroyed.
  static ThreadPool& GetShared();

  // Waits for all tasks, and joins the threads.
  ~ThreadPool();

  void Post(absl::AnyInvocable<void()> task);

  // Waits up to `timeout` for all tasks. If they end, joins the threads and
  // returns true. Post() may be called again afterwards.
  bool Join(absl::Duration timeout);

 private:
  void RunTasks(size_t generation);

  std::mutex mutex_;
  std::condition_variable task_posted_;
  std::condition_variable task_ended_;
  std::deque<absl::AnyInvocable<void()>> queue_;
  size_t unfinished_task_count_ = 0;
  // Incremented by Join(), to stop the threads that it is about to join.
  size_t generation_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_ASYNC_THREAD_POOL_H_
