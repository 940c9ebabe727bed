#include "edge/pipeline/pipeline.h"

#include <memory>
#include <utility>

namespace postern::edge {

CallPipeline::CallPipeline(const CallDependencies& dependencies,
                           RejectionRecorder& rejections)
    : shared_{.dependencies = dependencies, .rejections = rejections} {
  shared_.log_state.default_hash_key =
      dependencies.sealer.ComputeDigest("audit value hash key");
  shared_.release_call = [this](const CallStateMachine* call) {
    return std::move(in_flight_calls_.extract(call).value());
  };
}

std::shared_ptr<CallStateMachine> CallPipeline::Start(
    CallRequest request, CallStateMachine::DoneCallback on_done) {
  auto call = std::make_shared<CallStateMachine>(shared_, std::move(request),
                                                 std::move(on_done));
  in_flight_calls_.insert(call);  // Keeps `call` alive for its callbacks.
  call->Start();
  return call;
}

void CallPipeline::CancelAll() {
  for (const std::shared_ptr<CallStateMachine>& call : in_flight_calls_)
    call->Cancel();
}

}  // namespace postern::edge
