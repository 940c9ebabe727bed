#include "edge/approval/approval_state_machine.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/auth/identifiers.h"
#include "common/auth/seal_label.h"
#include "common/crypto/crypto.h"
#include "common/crypto/prompt_encryption.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/audit_names.h"
#include "edge/approval/approval_prompt.h"
#include "edge/call/failures.h"
#include "edge/call/state_machine.h"
#include "proto/edge/v1/seals.pb.h"

namespace postern::edge {
namespace {

using enum ApprovalStateMachine::State;

constexpr Transition<ApprovalStateMachine::State> kLegalTransitions[] = {
    {kCreated, kFindingApproval},
    {kCreated, kCountingRows},
    {kCreated, kRecordingRequest},
    {kCreated, kRecordingResponse},  // A retry that has the response.
    {kCreated, kNotApproved},
    {kFindingApproval, kCountingRows},
    {kFindingApproval, kRecordingRequest},
    {kFindingApproval, kApproved},
    {kFindingApproval, kNotApproved},
    {kCountingRows, kRecordingRequest},
    {kCountingRows, kNotApproved},
    {kRecordingRequest, kAwaitingResponse},
    {kRecordingRequest, kRecordingResponse},  // The call was cancelled.
    {kRecordingRequest, kNotApproved},
    {kAwaitingResponse, kRecordingResponse},
    {kRecordingResponse, kApproved},
    {kRecordingResponse, kNotApproved},
    {kApproved, kNotApproved},  // The plan changed.
};

constexpr size_t kApprovalIdBytes = 16;

audit::v1::CallDecision ToCallDecision(ApprovalResponse response) {
  if (response == ApprovalResponse::kApproved)
    return audit::v1::CALL_DECISION_NEEDS_APPROVAL_ACCEPTED;
  return response == ApprovalResponse::kDeclined
             ? audit::v1::CALL_DECISION_NEEDS_APPROVAL_DECLINED
             : audit::v1::CALL_DECISION_NEEDS_APPROVAL_CANCELLED;
}

}  // namespace

void ApprovalStateMachine::TransitionTo(State next_state) {
  ApplyTransition<State>("ApprovalStateMachine::State", kLegalTransitions,
                         next_state, state_);
}

void ApprovalStateMachine::Start() {
  prompt().channel() == audit::v1::APPROVAL_CHANNEL_CLIENT
      ? StartOnClientChannel()
      : FindApproval();
}

void ApprovalStateMachine::StartOnClientChannel() {
  const CallRequest& request = call_.request();
  audit::v1::Record& record = call_.record();
  if (request.approval_state.has_value()) {
    v1::ApprovalToken token;
    if (!call_.dependencies().sealer.Open(kApprovalLabel,
                                          *request.approval_state,
                                          {ComputeCallDigest()}, token) ||
        call_.dependencies().clock.Now() >=
            absl::FromUnixSeconds(token.expires_unix_seconds()))
      return Refuse(MarkApprovalInvalid(call_.record()));
    record.set_approval_id(token.id());
    record.set_approved_rows(token.approved_row_count());
    sealed_effect_ = token.sealed_effect();
    if (request.approval_response.has_value())
      return RecordResponse(*request.approval_response);
  }
  if (request.elicitation_mode != ElicitationMode::kUnsupported)
    return CountRows();
  record.set_decision(audit::v1::CALL_DECISION_NEEDS_APPROVAL_UNAVAILABLE);
  Refuse(MakeElicitationUnsupportedFailure(),
         CallReply::Kind::kElicitationUnsupported);
}

void ApprovalStateMachine::FindApproval() {
  if (prompt().channel() == audit::v1::APPROVAL_CHANNEL_SECOND_PERSON &&
      call_.caller().is_shared_principal()) {
    call_.record().set_decision(
        audit::v1::CALL_DECISION_NEEDS_APPROVAL_UNAVAILABLE);
    return Refuse(MakeSharedPrincipalFailure());
  }
  TransitionTo(kFindingApproval);
  audit::v1::FindApprovalRequest request;
  request.set_principal(call_.caller().principal());
  request.set_call_digest(ComputeCallDigest());
  call_.FindApproval(request, [this](const auto& response) {
    response.ok() ? OnApprovalFound(*response)
                  : Refuse(MakeAuditUnavailableFailure());
  });
}

void ApprovalStateMachine::OnApprovalFound(
    const audit::v1::FindApprovalResponse& response) {
  console_url_ = response.console_url();
  if (response.state() == audit::v1::APPROVAL_STATE_UNSPECIFIED) {
    const int64_t limit = call_.GetLimits().max_pending_approvals;
    return response.pending_count() < limit
               ? CountRows()
               : Refuse(MakePendingApprovalLimitFailure(limit));
  }
  audit::v1::Record& record = call_.record();
  record.set_approval_id(response.approval_id());
  record.set_approved_rows(response.approved_rows());
  sealed_effect_ = response.sealed_effect();
  if (response.state() == audit::v1::APPROVAL_STATE_PENDING)
    return RefuseAsPending();
  record.set_approver(response.approver());
  record.set_approval_channel(response.channel());
  const bool is_approved =
      response.state() == audit::v1::APPROVAL_STATE_APPROVED;
  record.set_decision(ToCallDecision(
      is_approved ? ApprovalResponse::kApproved : ApprovalResponse::kDeclined));
  is_approved ? Approve() : Refuse(MakeApprovalDeclinedFailure());
}

void ApprovalStateMachine::CountRows() {
  if (!prompt().row_count().has_plan()) return RecordRequest({});
  if (!call_.dependencies().audit.is_available())
    return Refuse(MakeAuditUnavailableFailure());
  TransitionTo(kCountingRows);
  policy::v1::RowCount& count_spec =
      *call_.decision().mutable_approval_prompt()->mutable_row_count();
  call_.Execute(*count_spec.mutable_plan(),
                [this](const auto& result) { OnRowsCounted(result); });
}

void ApprovalStateMachine::OnRowsCounted(
    const absl::StatusOr<executor::v1::Result>& result) {
  if (!call_.is_cancelled() && result.ok() && !result->is_catalog_stale()) {
    policy::v1::ApprovedEffect effect;
    *effect.mutable_counts() = result->counts();
    *effect.mutable_key_hashes() = result->key_hashes();
    return RecordRequest(effect);
  }
  TransitionTo(kNotApproved);
  if (call_.is_cancelled()) {
    delegate_.OnApprovalFailed(audit::v1::OUTCOME_CANCELLED,
                               MakeCallCancelledFailure());
  } else if (!result.ok()) {
    delegate_.OnApprovalFailed(audit::v1::OUTCOME_FAILED,
                               MakeExecutorUnavailableFailure());
  } else {
    delegate_.OnCatalogStale(result->failure());
  }
}

void ApprovalStateMachine::RecordRequest(
    const policy::v1::ApprovedEffect& effect) {
  const RenderedPrompt rendered =
      RenderApprovalPrompt(prompt(), effect.counts());
  if (rendered.failure.has_value()) return Refuse(*rendered.failure);
  TransitionTo(kRecordingRequest);
  std::string text =
      rendered.prefix +
      FormatPromptRequest(prompt().sql(), prompt().arguments_json());
  const int64_t expires_unix_seconds =
      absl::ToUnixSeconds(call_.dependencies().clock.Now()) +
      call_.GetLimits().approval_seconds;
  audit::v1::Record& record = call_.record();
  record.set_decision(audit::v1::CALL_DECISION_NEEDS_APPROVAL);
  record.set_approval_id(GenerateRandomHex(kApprovalIdBytes));
  record.set_approved_rows(rendered.approved_rows);
  sealed_effect_ = call_.dependencies().sealer.Seal(
      kApprovedEffectLabel, effect, {record.approval_id()});

  audit::v1::Record request = record;
  const audit::v1::Analysis& analysis = record.analysis();
  request.set_approval_prompt(
      analysis.has_hashed_values()
          ? rendered.prefix +
                FormatPromptRequest(analysis.sql(), analysis.arguments_json())
          : text);
  request.set_expires_unix_seconds(expires_unix_seconds);
  request.set_approval_channel(prompt().channel());
  if (prompt().channel() != audit::v1::APPROVAL_CHANNEL_CLIENT)
    AddReviewFields(text, request);
  call_.AppendAuditRecord(audit::v1::PHASE_APPROVAL_REQUEST, request,
                          [this, text = std::move(text),
                           expires_unix_seconds](const absl::Status& status) {
                            status.ok() ? SendPrompt(text, expires_unix_seconds)
                                        : Refuse(MakeAuditUnavailableFailure());
                          });
}

void ApprovalStateMachine::AddReviewFields(const std::string& text,
                                           audit::v1::Record& record) const {
  record.set_call_digest(ComputeCallDigest());
  record.set_sealed_effect(sealed_effect_);
  const Json claims = ParseJson(call_.caller().claims_json()).value_or(Json());
  record.set_object_id(
      std::string(GetStringOrEmpty(GetMemberOrNull(claims, "oid"))));
  for (const std::string& identifier : ExtractIdentifiers(claims))
    record.add_principal_identifiers(identifier);
  if (!record.analysis().has_hashed_values()) return;
  const std::string& hash_key = call_.dependencies().config.audit.hash_key;
  if (hash_key.empty()) {
    record.set_plaintext_prompt(text);
  } else {
    record.set_encrypted_prompt(
        SealPrompt(hash_key, record.approval_id(), text));
  }
}

void ApprovalStateMachine::SendPrompt(const std::string& text,
                                      int64_t expires_unix_seconds) {
  if (prompt().channel() != audit::v1::APPROVAL_CHANNEL_CLIENT)
    return RefuseAsPending();
  if (call_.request().elicitation_mode == ElicitationMode::kDuringCall) {
    if (call_.is_cancelled())
      return RecordResponse(ApprovalResponse::kCancelled);
    TransitionTo(kAwaitingResponse);
    Clock& clock = call_.dependencies().clock;
    response_timer_ = clock.CreateTimer();
    response_timer_->Start(
        absl::FromUnixSeconds(expires_unix_seconds) - clock.Now(),
        [this] { OnResponse(ApprovalResponse::kCancelled); });
    return call_.request().send_prompt(text);
  }
  v1::ApprovalToken token;
  token.set_id(call_.record().approval_id());
  token.set_expires_unix_seconds(expires_unix_seconds);
  token.set_approved_row_count(call_.record().approved_rows());
  token.set_sealed_effect(sealed_effect_);
  TransitionTo(kNotApproved);
  delegate_.OnPromptReply({.kind = CallReply::Kind::kApprovalPrompt,
                           .escaped_text = EscapeJson(text),
                           .approval_state = call_.dependencies().sealer.Seal(
                               kApprovalLabel, token, {ComputeCallDigest()})});
}

void ApprovalStateMachine::OnResponse(ApprovalResponse response) {
  if (state_ != kAwaitingResponse) return;
  response_timer_.reset();
  RecordResponse(response);
}

void ApprovalStateMachine::RecordResponse(ApprovalResponse response) {
  TransitionTo(kRecordingResponse);
  audit::v1::Record& record = call_.record();
  record.set_decision(ToCallDecision(response));
  record.set_approval_channel(audit::v1::APPROVAL_CHANNEL_CLIENT);
  if (response != ApprovalResponse::kCancelled)
    record.set_approver(record.principal());
  call_.AppendAuditRecord(
      audit::v1::PHASE_APPROVAL_RESPONSE, record,
      [this, response](const absl::Status& status) {
        if (absl::IsAlreadyExists(status))
          return Refuse(MarkApprovalInvalid(call_.record()));
        if (!status.ok()) return Refuse(MakeAuditUnavailableFailure());
        if (response == ApprovalResponse::kApproved) return Approve();
        Refuse(response == ApprovalResponse::kDeclined
                   ? MakeApprovalDeclinedFailure()
                   : MakeApprovalCancelledFailure());
      });
}

void ApprovalStateMachine::Approve() {
  if (!call_.dependencies().sealer.Open(
          kApprovedEffectLabel, sealed_effect_, {call_.record().approval_id()},
          *call_.request().call.mutable_approved_effect()))
    return Refuse(MarkApprovalInvalid(call_.record()));
  approved_digest_ = ComputeCallDigest();
  TransitionTo(kApproved);
  delegate_.OnApproved();
}

absl::Status ApprovalStateMachine::ApplyToDecision() {
  policy::v1::Decision& decision = call_.decision();
  if (decision.verdict() == policy::v1::VERDICT_REQUIRE_APPROVAL &&
      approved_digest_ != ComputeCallDigest()) {
    TransitionTo(kNotApproved);
    return ToStatus(MarkApprovalInvalid(call_.record()));
  }
  const uint64_t approved_rows = call_.record().approved_rows();
  if (decision.plan().commit_guards().has_row_limit_error() &&
      decision.plan().commit_guards().max_changed_rows() > approved_rows) {
    executor::v1::CommitGuards& guards =
        *decision.mutable_plan()->mutable_commit_guards();
    guards.set_max_changed_rows(approved_rows);
    *guards.mutable_row_limit_error() =
        MakeApprovedRowLimitFailure(approved_rows);
  }
  return absl::OkStatus();
}

void ApprovalStateMachine::Refuse(const Failure& failure,
                                  CallReply::Kind kind) {
  TransitionTo(kNotApproved);
  delegate_.OnApprovalRefused(failure, kind);
}

void ApprovalStateMachine::RefuseAsPending() {
  call_.record().set_decision(audit::v1::CALL_DECISION_NEEDS_APPROVAL);
  Refuse(MakeApprovalPendingFailure(
      console_url_.empty() ? ""
                           : absl::StrCat(console_url_, "/?approval=",
                                          call_.record().approval_id()),
      prompt().channel() == audit::v1::APPROVAL_CHANNEL_SECOND_PERSON));
}

std::string ApprovalStateMachine::ComputeCallDigest() const {
  const policy::v1::Call& call = call_.request().call;
  const absl::string_view parts[] = {call.caller().principal(),
                                     call.caller().role(),
                                     call.tool(),
                                     call.arguments_json(),
                                     prompt().plan_digest(),
                                     GetAuditName(prompt().channel())};
  std::string digest_input;
  for (const absl::string_view part : parts)
    absl::StrAppend(&digest_input, part.size(), ":", part);
  // Keyed, because the audit log stores the digest and must not allow
  // brute-forcing the arguments.
  return call_.dependencies().sealer.ComputeDigest(digest_input);
}

Failure MarkApprovalInvalid(audit::v1::Record& record) {
  record.set_decision(audit::v1::CALL_DECISION_NEEDS_APPROVAL_INVALID);
  record.clear_approver();
  return MakeApprovalInvalidFailure();
}

}  // namespace postern::edge
