#include "common/async/thread_pool.h"

#include <cstddef>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"

namespace postern {

ThreadPool& ThreadPool::GetShared() {
  static auto& pool = *new ThreadPool();
  return pool;
}

ThreadPool::~ThreadPool() {
  while (!Join(absl::Hours(1))) {
  }
}

void ThreadPool::Post(absl::AnyInvocable<void()> task) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(task));
  if (++unfinished_task_count_ > threads_.size())
    threads_.emplace_back(&ThreadPool::RunTasks, this, generation_);
  task_posted_.notify_one();
}

bool ThreadPool::Join(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  if (!task_ended_.wait_for(lock, absl::ToChronoNanoseconds(timeout),
                            [this] { return unfinished_task_count_ == 0; }))
    return false;
  ++generation_;
  task_posted_.notify_all();
  std::vector<std::thread> threads = std::exchange(threads_, {});
  lock.unlock();
  for (std::thread& thread : threads) thread.join();
  return true;
}

void ThreadPool::RunTasks(size_t generation) {
  std::unique_lock lock(mutex_);
  while (true) {
    task_posted_.wait(
        lock, [&] { return generation != generation_ || !queue_.empty(); });
    if (generation != generation_) return;
    absl::AnyInvocable<void()> task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    --unfinished_task_count_;
    task_ended_.notify_all();
  }
}

}  // namespace postern
