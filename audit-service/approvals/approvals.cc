#include "audit-service/approvals/approvals.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "audit-service/record/entry.h"
#include "common/auth/identifiers.h"
#include "common/base/limits.h"
#include "common/base/status_macros.h"
#include "common/crypto/call_id.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"
#include "common/results/audit_names.h"

namespace postern::audit {
namespace {

// Returns the requester's identifiers. If the stored record predates
// `principal_identifiers`, they are derived from `object_id` and from the
// principal "ISSUER#SUBJECT <EMAIL>".
std::vector<std::string> GetCallerIdentifiers(
    const v1::Record& approval_request) {
  if (!approval_request.principal_identifiers().empty())
    return {approval_request.principal_identifiers().begin(),
            approval_request.principal_identifiers().end()};
  using StringPair = std::pair<std::string, std::string>;
  const StringPair name_and_email =
      absl::StrSplit(absl::StripSuffix(approval_request.principal(), ">"),
                     absl::MaxSplits(" <", 1));
  const StringPair issuer_and_subject =
      absl::StrSplit(name_and_email.first, absl::MaxSplits('#', 1));
  return ExtractIdentifiers({{"sub", issuer_and_subject.second},
                             {"email", name_and_email.second},
                             {"oid", approval_request.object_id()}});
}

}  // namespace

absl::StatusOr<std::vector<v1::Record>> Approvals::FindUnexpired(
    v1::Filter filter, absl::Time now) {
  filter.set_phase(std::string(GetAuditName(v1::PHASE_APPROVAL_REQUEST)));
  // A record's timestamp is the arrival time of its call, which precedes the
  // approval request by the duration of the row count.
  filter.set_since_unix_seconds(absl::ToUnixSeconds(now) -
                                (2 * kMaxApprovalSeconds));
  // The upper bound excludes requests dated by a clock that was ahead, which
  // would otherwise stay pending until that date.
  filter.set_until_unix_seconds(absl::ToUnixSeconds(now) +
                                (2 * kMaxApprovalSeconds));
  v1::SearchRequest request;
  *request.mutable_filter() = std::move(filter);
  std::vector<v1::Record> approval_requests;
  do {
    ASSIGN_OR_RETURN(const v1::SearchResponse page, index_.Search(request));
    for (const absl::string_view line :
         absl::StrSplit(page.json_lines(), '\n', absl::SkipEmpty())) {
      v1::Record approval_request = ParseEntry(line);
      if (!approval_request.call_digest().empty() &&
          now < absl::FromUnixSeconds(approval_request.expires_unix_seconds()))
        approval_requests.push_back(std::move(approval_request));
    }
    request.set_after_seq(page.stop_seq());
  } while (request.after_seq() > 0);
  return approval_requests;
}

absl::StatusOr<std::vector<v1::Record>> Approvals::ListPending(absl::Time now) {
  ASSIGN_OR_RETURN(std::vector<v1::Record> approval_requests,
                   FindUnexpired({}, now));
  std::vector<v1::Record> pending_requests;
  for (v1::Record& approval_request : approval_requests) {
    ASSIGN_OR_RETURN(const std::string response_entry,
                     store_.FindByApproval(approval_request.approval_id(),
                                           v1::PHASE_APPROVAL_RESPONSE));
    if (response_entry.empty())
      pending_requests.push_back(std::move(approval_request));
  }
  return pending_requests;
}

absl::StatusOr<v1::FindApprovalResponse> Approvals::FindApproval(
    const v1::FindApprovalRequest& request, absl::Time now) {
  v1::Filter filter;
  filter.set_principal(request.principal());
  ASSIGN_OR_RETURN(const std::vector<v1::Record> approval_requests,
                   FindUnexpired(std::move(filter), now));
  v1::FindApprovalResponse response;
  for (const v1::Record& approval_request : approval_requests) {
    ASSIGN_OR_RETURN(const std::string response_entry,
                     store_.FindByApproval(approval_request.approval_id(),
                                           v1::PHASE_APPROVAL_RESPONSE));
    if (response_entry.empty())
      response.set_pending_count(response.pending_count() + 1);
    if (approval_request.call_digest() != request.call_digest() ||
        response.state() == v1::APPROVAL_STATE_APPROVED)
      continue;
    ASSIGN_OR_RETURN(const std::string intent_entry,
                     store_.FindByApproval(approval_request.approval_id(),
                                           v1::PHASE_INTENT));
    if (!intent_entry.empty()) continue;
    const v1::Record response_record = ParseEntry(response_entry);
    response.set_state(response_entry.empty() ? v1::APPROVAL_STATE_PENDING
                       : response_record.decision() ==
                               v1::CALL_DECISION_NEEDS_APPROVAL_ACCEPTED
                           ? v1::APPROVAL_STATE_APPROVED
                           : v1::APPROVAL_STATE_DECLINED);
    response.set_approval_id(approval_request.approval_id());
    response.set_approved_rows(approval_request.approved_rows());
    response.set_sealed_effect(approval_request.sealed_effect());
    response.set_approver(response_record.approver());
    response.set_channel(response_record.approval_channel());
  }
  return response;
}

absl::Status Approvals::RecordResponse(const std::string& approval_id,
                                       bool is_approved,
                                       const Approver& approver,
                                       v1::ApprovalChannel channel,
                                       absl::Time now) {
  absl::Status not_pending_error = absl::NotFoundError(
      "This approval request has expired, or is already answered.");
  v1::Filter filter;
  filter.set_id(approval_id);
  ASSIGN_OR_RETURN(const std::vector<v1::Record> approval_requests,
                   FindUnexpired(std::move(filter), now));
  const auto approval_request = std::ranges::find(
      approval_requests, approval_id, &v1::Record::approval_id);
  if (approval_request == approval_requests.end()) return not_pending_error;
  if (is_approved && IsSelfApproval(*approval_request, approver))
    return absl::PermissionDeniedError(
        "This call is your own, and needs a second person's approval.");
  v1::Record response_record = MakeResponseRecord(
      *approval_request,
      is_approved ? v1::CALL_DECISION_NEEDS_APPROVAL_ACCEPTED
                  : v1::CALL_DECISION_NEEDS_APPROVAL_DECLINED,
      now);
  response_record.set_approver(approver.principal);
  response_record.set_approval_channel(channel);
  const absl::Status append_status =
      store_.Append({&response_record, 1}).front();
  return absl::IsAlreadyExists(append_status) ? not_pending_error
                                              : append_status;
}

bool IsSelfApproval(const v1::Record& approval_request,
                    const Approver& approver) {
  return approval_request.approval_channel() ==
             v1::APPROVAL_CHANNEL_SECOND_PERSON &&
         (approval_request.principal() == approver.principal ||
          HaveCommonIdentifier(GetCallerIdentifiers(approval_request),
                               approver.identifiers));
}

// The response gets a new call id: the store reports a duplicate call id as
// success, regardless of the first response's decision.
v1::Record MakeResponseRecord(v1::Record approval_request,
                              v1::CallDecision decision, absl::Time now) {
  approval_request.set_call_id(GenerateCallId(now));
  approval_request.set_phase(v1::PHASE_APPROVAL_RESPONSE);
  approval_request.set_start_unix_micros(absl::ToUnixMicros(now));
  approval_request.set_decision(decision);
  approval_request.clear_approval_prompt();
  approval_request.clear_encrypted_prompt();
  approval_request.clear_expires_unix_seconds();
  return approval_request;
}

}  // namespace postern::audit
