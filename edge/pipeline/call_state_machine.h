#ifndef POSTERN_EDGE_PIPELINE_CALL_STATE_MACHINE_H_
#define POSTERN_EDGE_PIPELINE_CALL_STATE_MACHINE_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "common/async/clock.h"
#include "common/results/failure.h"
#include "edge/approval/approval_state_machine.h"
#include "edge/call/call_scope.h"
#include "edge/call/messages.h"
#include "edge/pipeline/admission_controller.h"
#include "edge/pipeline/rejection_recorder.h"

namespace postern::edge {

// Takes one tool call from admission to its reply. At most one RPC or timer is
// pending in each state. Not thread-safe. Call on the event loop.
class CallStateMachine final : public ApprovalStateMachine::Delegate {
 public:
  // The legal transitions are listed in call_state_machine.cc.
  enum class State : uint8_t {
    kCreated,
    kRecordingRejection,  // The call is over an admission limit.
    kDeciding,
    kObtainingApproval,
    kRecordingIntent,  // Only for a write.
    kExecuting,
    kAwaitingCatalog,  // The delay after a stale-catalog result.
    kRecordingOutcome,
    kFinished,
  };

  using DoneCallback = absl::AnyInvocable<void(CallReply)>;

  // The state that all calls share.
  struct SharedState {
    CallDependencies dependencies;
    RejectionRecorder& rejections;
    AuditLogState log_state;
    AdmissionController admission;
    // Runs immediately before the DoneCallback of `call`. Returns a reference
    // that keeps `call` alive until that callback has returned.
    absl::AnyInvocable<std::shared_ptr<CallStateMachine>(
        const CallStateMachine* call)>
        release_call;
  };

  // `shared` must outlive this object, and this object must live until
  // `on_done` runs. `on_done` runs exactly once after Start(), asynchronously.
  CallStateMachine(SharedState& shared, CallRequest request,
                   DoneCallback on_done);

  State state() const { return state_; }

  void Start();

  // Stops the call as soon as that is safe. A write may still commit.
  void Cancel();

  // Does nothing unless an approval prompt is pending.
  void OnApprovalResponse(ApprovalResponse response);

 private:
  void TransitionTo(State next_state);

  void RejectCall(const Failure& failure);
  void RequestDecision();
  void OnDecision(absl::StatusOr<policy::v1::Decision> decision);
  void ObtainApproval();
  void RecordIntent();
  void Execute();
  void OnResult(absl::StatusOr<executor::v1::Result> result);
  void CompleteCall(executor::v1::Result result);
  void RefuseCall(const Failure& failure,
                  CallReply::Kind kind = CallReply::Kind::kFailure);
  void FailCall(audit::v1::Outcome outcome, const Failure& failure,
                CallReply::Kind kind = CallReply::Kind::kFailure);
  void RecordOutcome(audit::v1::Outcome outcome, CallReply reply);
  void OnOutcomeRecorded(const absl::Status& status, CallReply reply);
  void Finish(CallReply reply);

  // ApprovalStateMachine::Delegate:
  void OnApproved() override { RequestDecision(); }
  void OnApprovalRefused(const Failure& failure,
                         CallReply::Kind kind) override {
    RefuseCall(failure, kind);
  }
  void OnApprovalFailed(audit::v1::Outcome outcome,
                        const Failure& failure) override {
    FailCall(outcome, failure);
  }
  // Plans the call again after a delay, or fails it after several attempts.
  void OnCatalogStale(const Failure& failure) override;
  void OnPromptReply(CallReply reply) override { Finish(std::move(reply)); }

  bool is_write() const { return call_.decision().plan().is_write(); }

  SharedState& shared_;
  CallScope call_;
  DoneCallback on_done_;
  State state_ = State::kCreated;
  int stale_catalog_count_ = 0;
  int64_t admitted_weight_ = 0;
  // Null until a decision requires approval.
  std::unique_ptr<ApprovalStateMachine> approval_;
  std::unique_ptr<Clock::Timer> retry_timer_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_CALL_STATE_MACHINE_H_
