#include "common/rpc/completion_thread.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "common/telemetry/log.h"
#include "grpc/support/log.h"
#include "grpcpp/completion_queue.h"

namespace postern::rpc {

CompletionThread::CompletionThread(EventLoop& loop,
                                   std::unique_ptr<grpc::CompletionQueue> queue)
    : loop_(loop), queue_(std::move(queue)), thread_([this] {
        loop_.DispatchEvents(
            [this] { return HandleNextEvent(/*wait=*/true); },
            [this] { return HandleNextEvent(/*wait=*/false); });
      }) {
  // Debian builds Abseil with this on, which makes each of gRPC's many locks
  // record a stack trace in a global graph.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  gpr_set_log_function([](gpr_log_func_args* line) {
    Log(LogLevel::kDebug, absl::StrCat("gRPC: ", line->message));
  });
}

CompletionThread::~CompletionThread() {
  queue_->Shutdown();
  thread_.join();
}

void* CompletionThread::MakeTag(Continuation continuation) {
  return new Continuation(std::move(continuation));
}

bool CompletionThread::HandleNextEvent(bool wait) {
  void* tag = nullptr;
  bool ok = false;
  const gpr_timespec deadline = wait ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                                     : gpr_inf_past(GPR_CLOCK_MONOTONIC);
  if (queue_->AsyncNext(&tag, &ok, deadline) !=
      grpc::CompletionQueue::GOT_EVENT) {
    return false;
  }
  std::unique_ptr<Continuation> continuation(static_cast<Continuation*>(tag));
  loop_.RunUnderLock([&] { (*std::exchange(continuation, nullptr))(ok); });
  return true;
}

}  // namespace postern::rpc

// Debian's gRPC is not instrumented, so TSan cannot see that its queue orders
// an operation's start before its end.
extern "C" const char* __tsan_default_suppressions() {
  return "race:grpc::CompletionQueue::AsyncNextInternal\n";
}
