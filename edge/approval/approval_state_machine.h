#ifndef POSTERN_EDGE_APPROVAL_APPROVAL_STATE_MACHINE_H_
#define POSTERN_EDGE_APPROVAL_APPROVAL_STATE_MACHINE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/async/clock.h"
#include "common/results/failure.h"
#include "edge/call/call_scope.h"
#include "edge/call/messages.h"

namespace postern::edge {

// Obtains the approval that a call's decision requires, on the decision's
// channel. It executes only the read-only plan that counts rows for the prompt.
// Not thread-safe. Call on the event loop.
class ApprovalStateMachine {
 public:
  // The legal transitions are listed in approval_state_machine.cc.
  enum class State : uint8_t {
    kCreated,
    kFindingApproval,  // In the audit log, unless the channel is the client.
    kCountingRows,
    kRecordingRequest,
    kAwaitingResponse,  // Only for ElicitationMode::kDuringCall.
    kRecordingResponse,
    kApproved,
    kNotApproved,
  };

  // Receives the result. Exactly one method is called after Start(), possibly
  // synchronously. It may destroy the state machine.
  class Delegate {
   public:
    virtual ~Delegate() = default;

    // The call must now be decided again and pass ApplyToDecision(): an
    // approval grants no privileges, and the policy may have changed.
    virtual void OnApproved() = 0;
    virtual void OnApprovalRefused(const Failure& failure,
                                   CallReply::Kind kind) = 0;
    virtual void OnApprovalFailed(audit::v1::Outcome outcome,
                                  const Failure& failure) = 0;
    // The rows could not be counted until the call is planned again.
    virtual void OnCatalogStale(const Failure& failure) = 0;
    // `reply` is the prompt, and the client responds by retrying the call.
    virtual void OnPromptReply(CallReply reply) = 0;
  };

  // Both arguments must outlive this object.
  ApprovalStateMachine(CallScope& call, Delegate& delegate)
      : call_(call), delegate_(delegate) {}

  State state() const { return state_; }

  void Start();

  // Does nothing unless the state is kAwaitingResponse.
  void OnResponse(ApprovalResponse response);

  // Limits the call's new decision to the approved rows. Fails if that decision
  // requires the approval of another plan. The state must be kApproved.
  absl::Status ApplyToDecision();

 private:
  void TransitionTo(State next_state);

  void StartOnClientChannel();
  void FindApproval();
  void OnApprovalFound(const audit::v1::FindApprovalResponse& response);
  void CountRows();
  void OnRowsCounted(const absl::StatusOr<executor::v1::Result>& result);
  void RecordRequest(const policy::v1::ApprovedEffect& effect);
  // Adds what an approver outside the client needs to `record`. `text` is the
  // prompt with its real values.
  void AddReviewFields(const std::string& text,
                       audit::v1::Record& record) const;
  void SendPrompt(const std::string& text, int64_t expires_unix_seconds);
  void RecordResponse(ApprovalResponse response);
  void Approve();

  void Refuse(const Failure& failure,
              CallReply::Kind kind = CallReply::Kind::kFailure);
  void RefuseAsPending();

  // Returns the digest that binds an approval to one caller, tool, argument
  // list, plan and channel.
  std::string ComputeCallDigest() const;
  const policy::v1::ApprovalPrompt& prompt() const {
    return call_.decision().approval_prompt();
  }

  CallScope& call_;
  Delegate& delegate_;
  State state_ = State::kCreated;
  std::string console_url_;
  std::string sealed_effect_;    // The prompt's sealed ApprovedEffect.
  std::string approved_digest_;  // Set in kApproved.
  std::unique_ptr<Clock::Timer> response_timer_;
};

// Notes in `record` that its approval is expired, used or for another call.
// Returns the failure to report.
Failure MarkApprovalInvalid(audit::v1::Record& record);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_APPROVAL_APPROVAL_STATE_MACHINE_H_
