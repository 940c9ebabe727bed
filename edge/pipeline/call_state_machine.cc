#include "edge/pipeline/call_state_machine.h"

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/base/suggestions.h"
#include "common/results/audit_names.h"
#include "common/telemetry/log.h"
#include "edge/call/failures.h"
#include "edge/call/state_machine.h"
#include "edge/pipeline/call_report.h"
#include "edge/pipeline/call_results.h"
#include "edge/pipeline/credentials_report.h"

namespace postern::edge {
namespace {

using enum CallStateMachine::State;
using Kind = CallReply::Kind;

constexpr Transition<CallStateMachine::State> kLegalTransitions[] = {
    {kCreated, kDeciding},
    {kCreated, kRecordingRejection},
    {kRecordingRejection, kFinished},
    {kDeciding, kObtainingApproval},
    {kDeciding, kRecordingIntent},
    {kDeciding, kExecuting},  // A read.
    {kDeciding, kRecordingOutcome},
    {kObtainingApproval, kDeciding},  // Approved.
    {kObtainingApproval, kAwaitingCatalog},
    {kObtainingApproval, kRecordingOutcome},
    {kObtainingApproval, kFinished},  // The reply is the prompt.
    {kRecordingIntent, kExecuting},
    {kRecordingIntent, kRecordingOutcome},
    {kExecuting, kAwaitingCatalog},
    {kExecuting, kRecordingOutcome},
    {kAwaitingCatalog, kDeciding},
    {kRecordingOutcome, kFinished},
};

// The total retry time exceeds the polling delay with which a schema change
// propagates to all services.
constexpr absl::Duration kStaleCatalogDelay = absl::Milliseconds(100);
constexpr int kMaxStaleCatalogRetries = 25;

// Returns the failure for an audit error. Only a DataLoss `status` has a
// message that callers may see.
Failure DescribeAuditFailure(const absl::Status& status) {
  Failure failure = MakeAuditUnavailableFailure();
  if (absl::IsDataLoss(status))
    absl::StrAppend(failure.mutable_message(), " ", status.message());
  return failure;
}

}  // namespace

CallStateMachine::CallStateMachine(SharedState& shared, CallRequest request,
                                   DoneCallback on_done)
    : shared_(shared),
      call_(shared.dependencies, shared.log_state, std::move(request)),
      on_done_(std::move(on_done)) {}

void CallStateMachine::TransitionTo(State next_state) {
  ApplyTransition<State>("CallStateMachine::State", kLegalTransitions,
                         next_state, state_);
}

void CallStateMachine::Start() {
  // Until the outcome is recorded.
  shared_.dependencies.audit.AcquireDrainHold();
  const int64_t weight = AdmissionController::ComputeCallWeight(
      call_.request().call.arguments_json().size());
  const absl::Status admission_status = shared_.admission.AdmitCall(
      call_.caller().principal(), weight, call_.GetLimits(),
      shared_.dependencies.config.server_limits.max_open_calls,
      absl::FromUnixMicros(call_.record().start_unix_micros()));
  if (!admission_status.ok()) return RejectCall(ToFailure(admission_status));
  admitted_weight_ = weight;
  UnsealCursor(call_);
  RequestDecision();
}

void CallStateMachine::Cancel() {
  if (call_.is_cancelled()) return;
  call_.Cancel();
  OnApprovalResponse(ApprovalResponse::kCancelled);
}

void CallStateMachine::OnApprovalResponse(ApprovalResponse response) {
  if (state_ == kObtainingApproval) approval_->OnResponse(response);
}

void CallStateMachine::RejectCall(const Failure& failure) {
  TransitionTo(kRecordingRejection);
  call_.record().set_error(failure.log_message());
  shared_.rejections.RecordRejection(call_.record(), [this, failure] {
    Finish(MakeFailureReply(call_, failure, Kind::kFailure));
  });
}

void CallStateMachine::RequestDecision() {
  TransitionTo(kDeciding);
  call_.Decide([this](auto decision) { OnDecision(std::move(decision)); });
}

void CallStateMachine::OnDecision(
    absl::StatusOr<policy::v1::Decision> decision) {
  if (!decision.ok()) return RefuseCall(MakePolicyUnavailableFailure());
  const policy::v1::Verdict verdict = decision->verdict();
  call_.SetDecision(*std::move(decision));
  if (verdict != policy::v1::VERDICT_ALLOW &&
      verdict != policy::v1::VERDICT_REQUIRE_APPROVAL) {
    return RefuseCall(call_.decision().result().failure(),
                      verdict == policy::v1::VERDICT_UNKNOWN_TOOL
                          ? Kind::kUnknownTool
                          : Kind::kFailure);
  }
  if (approval_ != nullptr &&
      approval_->state() == ApprovalStateMachine::State::kApproved) {
    if (const absl::Status status = approval_->ApplyToDecision(); !status.ok())
      return RefuseCall(ToFailure(status));
  } else if (verdict == policy::v1::VERDICT_REQUIRE_APPROVAL) {
    return ObtainApproval();
  } else {
    call_.record().set_decision(audit::v1::CALL_DECISION_ALLOW);
  }
  if (!call_.decision().has_plan() &&
      !call_.decision().has_credentials_reload())
    return CompleteCall(std::move(*call_.decision().mutable_result()));
  is_write() ? RecordIntent() : Execute();
}

void CallStateMachine::ObtainApproval() {
  TransitionTo(kObtainingApproval);
  approval_ = std::make_unique<ApprovalStateMachine>(call_, *this);
  approval_->Start();
}

void CallStateMachine::RecordIntent() {
  TransitionTo(kRecordingIntent);
  audit::v1::Record& record = call_.record();
  // The intent expires after the timeouts of the three remaining RPCs: intent,
  // execution and outcome.
  record.set_expires_unix_seconds(absl::ToUnixSeconds(
      shared_.dependencies.clock.Now() +
      absl::Milliseconds(call_.decision().plan().limits().timeout_ms()) +
      (3 * kServiceTimeout)));
  call_.AppendAuditRecord(audit::v1::PHASE_INTENT, record,
                          [this](const absl::Status& status) {
                            if (status.ok()) return Execute();
                            RefuseCall(absl::IsAlreadyExists(status)
                                           ? MarkApprovalInvalid(call_.record())
                                           : MakeAuditUnavailableFailure());
                          });
  record.clear_expires_unix_seconds();
}

void CallStateMachine::Execute() {
  if (call_.is_cancelled())
    return FailCall(audit::v1::OUTCOME_CANCELLED, MakeCallCancelledFailure());
  if (!shared_.dependencies.audit.is_available())
    return RefuseCall(MakeAuditUnavailableFailure());
  TransitionTo(kExecuting);
  if (call_.decision().has_plan()) {
    return call_.Execute(*call_.decision().mutable_plan(),
                         [this](auto result) { OnResult(std::move(result)); });
  }
  call_.ReloadCredentials([this](const auto& response) {
    if (!response.ok()) return OnResult(response.status());
    OnResult(RenderCredentialsReport(call_.decision().credentials_reload(),
                                     *response));
  });
}

void CallStateMachine::OnResult(absl::StatusOr<executor::v1::Result> result) {
  const bool may_have_run = !absl::IsUnavailable(result.status());
  if (call_.is_cancelled() && !may_have_run)
    return FailCall(audit::v1::OUTCOME_CANCELLED, MakeCallCancelledFailure());
  if (!result.ok()) {
    return is_write() && may_have_run
               ? FailCall(audit::v1::OUTCOME_UNKNOWN,
                          MakeWriteOutcomeUnknownFailure())
               : FailCall(audit::v1::OUTCOME_FAILED,
                          MakeExecutorUnavailableFailure());
  }
  if (result->is_catalog_stale()) return OnCatalogStale(result->failure());
  if (result->commit_unknown())
    return FailCall(audit::v1::OUTCOME_UNKNOWN, result->failure());
  if (result->has_failure()) {
    return FailCall(call_.is_cancelled() ? audit::v1::OUTCOME_CANCELLED
                                         : audit::v1::OUTCOME_FAILED,
                    result->failure());
  }
  AddRowCounts(*result, call_.record());
  CompleteCall(*std::move(result));
}

void CallStateMachine::OnCatalogStale(const Failure& failure) {
  if (call_.is_cancelled())
    return FailCall(audit::v1::OUTCOME_CANCELLED, MakeCallCancelledFailure());
  if (++stale_catalog_count_ > kMaxStaleCatalogRetries)
    return FailCall(audit::v1::OUTCOME_FAILED, failure);
  TransitionTo(kAwaitingCatalog);
  retry_timer_ = shared_.dependencies.clock.CreateTimer();
  retry_timer_->Start(kStaleCatalogDelay, [this] { RequestDecision(); });
}

void CallStateMachine::CompleteCall(executor::v1::Result result) {
  RecordOutcome(audit::v1::OUTCOME_OK,
                MakeSuccessReply(call_, std::move(result)));
}

void CallStateMachine::RefuseCall(const Failure& failure, Kind kind) {
  Failure refusal = failure;
  if (!call_.decision().uses_typed_errors() && kind != Kind::kUnknownTool) {
    refusal.set_message(absl::StrCat("tool ", Quote(call_.record().tool()),
                                     " refused: ", failure.message()));
  }
  FailCall(audit::v1::OUTCOME_REFUSED, refusal, kind);
}

void CallStateMachine::FailCall(audit::v1::Outcome outcome,
                                const Failure& failure, Kind kind) {
  audit::v1::Record& record = call_.record();
  record.set_error(failure.may_quote_arguments() &&
                           record.analysis().has_hashed_values()
                       ? failure.type()
                       : failure.log_message());
  RecordOutcome(outcome, MakeFailureReply(call_, failure, kind));
}

void CallStateMachine::RecordOutcome(audit::v1::Outcome outcome,
                                     CallReply reply) {
  TransitionTo(kRecordingOutcome);
  call_.record().set_outcome(outcome);
  call_.AppendAuditRecord(
      audit::v1::PHASE_OUTCOME, call_.record(),
      [this, reply = std::move(reply)](const absl::Status& status) mutable {
        OnOutcomeRecorded(status, std::move(reply));
      });
}

void CallStateMachine::OnOutcomeRecorded(const absl::Status& status,
                                         CallReply reply) {
  const audit::v1::Record& record = call_.record();
  ReportCall(record);
  if (status.ok()) return Finish(std::move(reply));
  const bool is_committed =
      is_write() && record.outcome() == audit::v1::OUTCOME_OK;
  if (!is_committed && record.outcome() != audit::v1::OUTCOME_UNKNOWN) {
    return Finish(
        MakeFailureReply(call_, DescribeAuditFailure(status), Kind::kFailure));
  }
  // The reply must not cause the agent to retry the write.
  Log(LogLevel::kError,
      absl::StrCat("The audit log lacks the outcome of a write, which is: ",
                   GetAuditName(record.outcome())),
      record.call_id(), record.trace_id());
  if (is_committed) reply = {.escaped_text = kCommittedWithoutOutcomeMessage};
  Finish(std::move(reply));
}

void CallStateMachine::Finish(CallReply reply) {
  TransitionTo(kFinished);
  const std::shared_ptr<CallStateMachine> self = shared_.release_call(this);
  shared_.dependencies.audit.ReleaseDrainHold();
  if (admitted_weight_ > 0)
    shared_.admission.ReleaseCall(call_.caller().principal(), admitted_weight_);
  call_.request().send_prompt = nullptr;
  std::exchange(on_done_, nullptr)(std::move(reply));
}

}  // namespace postern::edge
