#ifndef POSTERN_COMMON_RPC_COMPLETION_THREAD_H_
#define POSTERN_COMMON_RPC_COMPLETION_THREAD_H_

#include <memory>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "common/async/event_loop.h"

namespace grpc {
class CompletionQueue;
}  // namespace grpc

namespace postern::rpc {

// Dispatches the events of a gRPC completion queue to an event loop, on a
// dedicated thread.
class CompletionThread {
 public:
  using Continuation = absl::AnyInvocable<void(bool ok)>;

  CompletionThread(EventLoop& loop,
                   std::unique_ptr<grpc::CompletionQueue> queue);
  // The loop must have stopped, and the queue's operations been cancelled.
  ~CompletionThread();

  // Returns a tag for one operation. `continuation` runs as a loop task when
  // the operation completes.
  static void* MakeTag(Continuation continuation);

  grpc::CompletionQueue* queue() const { return queue_.get(); }

 private:
  bool HandleNextEvent(bool wait);

  EventLoop& loop_;
  const std::unique_ptr<grpc::CompletionQueue> queue_;
  std::thread thread_;
};

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_COMPLETION_THREAD_H_
