#ifndef POSTERN_EDGE_PIPELINE_PIPELINE_H_
#define POSTERN_EDGE_PIPELINE_PIPELINE_H_

#include <memory>

#include "absl/container/flat_hash_set.h"
#include "edge/call/call_scope.h"
#include "edge/call/messages.h"
#include "edge/pipeline/call_state_machine.h"
#include "edge/pipeline/rejection_recorder.h"

namespace postern::edge {

// Owns the in-flight tool calls, each of which is a CallStateMachine. Not
// thread-safe. Call on the event loop.
class CallPipeline {
 public:
  // `rejections` and the referents of `dependencies` must outlive this object.
  CallPipeline(const CallDependencies& dependencies,
               RejectionRecorder& rejections);
  CallPipeline(const CallPipeline&) = delete;
  CallPipeline& operator=(const CallPipeline&) = delete;

  // Starts a call. `on_done` runs exactly once, asynchronously, even if the
  // call is cancelled.
  std::shared_ptr<CallStateMachine> Start(
      CallRequest request, CallStateMachine::DoneCallback on_done);

  void CancelAll();
  bool idle() const { return in_flight_calls_.empty(); }

 private:
  CallStateMachine::SharedState shared_;
  absl::flat_hash_set<std::shared_ptr<CallStateMachine>> in_flight_calls_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_PIPELINE_H_
