#include "common/results/audit_names.h"

#include <type_traits>

#include "absl/types/span.h"

namespace postern {

absl::Span<const AuditName<audit::v1::Phase>> GetAuditNameTable(
    std::type_identity<audit::v1::Phase> /*type*/) {
  static constexpr AuditName<audit::v1::Phase> kNames[] = {
      {audit::v1::PHASE_APPROVAL_REQUEST, "question"},
      {audit::v1::PHASE_APPROVAL_RESPONSE, "answer"},
      {audit::v1::PHASE_INTENT, "intent"},
      {audit::v1::PHASE_OUTCOME, "outcome"},
      {audit::v1::PHASE_ADMIN_EVENT, "review"},
  };
  return kNames;
}

absl::Span<const AuditName<audit::v1::CallDecision>> GetAuditNameTable(
    std::type_identity<audit::v1::CallDecision> /*type*/) {
  static constexpr AuditName<audit::v1::CallDecision> kNames[] = {
      {audit::v1::CALL_DECISION_ALLOW, "allow"},
      {audit::v1::CALL_DECISION_REFUSE_IMMEDIATE, "refuse_immediate"},
      {audit::v1::CALL_DECISION_SIGN_IN_FAILED, "sign_in_failed"},
      {audit::v1::CALL_DECISION_NEEDS_APPROVAL, "needs_approval"},
      {audit::v1::CALL_DECISION_NEEDS_APPROVAL_ACCEPTED,
       "needs_approval_accepted"},
      {audit::v1::CALL_DECISION_NEEDS_APPROVAL_DECLINED,
       "needs_approval_declined"},
      {audit::v1::CALL_DECISION_NEEDS_APPROVAL_CANCELLED,
       "needs_approval_cancelled"},
      {audit::v1::CALL_DECISION_NEEDS_APPROVAL_EXPIRED,
       "needs_approval_expired"},
      {audit::v1::CALL_DECISION_NEEDS_APPROVAL_INVALID,
       "needs_approval_invalid"},
      {audit::v1::CALL_DECISION_NEEDS_APPROVAL_UNAVAILABLE,
       "needs_approval_unavailable"},
  };
  return kNames;
}

absl::Span<const AuditName<audit::v1::Outcome>> GetAuditNameTable(
    std::type_identity<audit::v1::Outcome> /*type*/) {
  static constexpr AuditName<audit::v1::Outcome> kNames[] = {
      {audit::v1::OUTCOME_OK, "ok"},
      {audit::v1::OUTCOME_REFUSED, "refused"},
      {audit::v1::OUTCOME_FAILED, "failed"},
      {audit::v1::OUTCOME_CANCELLED, "cancelled"},
      {audit::v1::OUTCOME_UNKNOWN, "unknown"},
  };
  return kNames;
}

absl::Span<const AuditName<audit::v1::ApprovalChannel>> GetAuditNameTable(
    std::type_identity<audit::v1::ApprovalChannel> /*type*/) {
  static constexpr AuditName<audit::v1::ApprovalChannel> kNames[] = {
      {audit::v1::APPROVAL_CHANNEL_CLIENT, "client"},
      {audit::v1::APPROVAL_CHANNEL_CONSOLE, "console"},
      {audit::v1::APPROVAL_CHANNEL_SECOND_PERSON, "second-person"},
      {audit::v1::APPROVAL_CHANNEL_TERMINAL, "terminal"},
  };
  return kNames;
}

}  // namespace postern
