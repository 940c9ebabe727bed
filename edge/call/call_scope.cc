#include "edge/call/call_scope.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "common/base/suggestions.h"
#include "common/crypto/call_id.h"

namespace postern::edge {
namespace {

constexpr size_t kMaxToolNameBytes = 128;

}  // namespace

CallScope::CallScope(const CallDependencies& dependencies,
                     AuditLogState& log_state, CallRequest request)
    : dependencies_(dependencies),
      log_state_(log_state),
      request_(std::move(request)) {
  const absl::Time now = dependencies_.clock.Now();
  record_.set_call_id(GenerateCallId(now));
  record_.set_start_unix_micros(absl::ToUnixMicros(now));
  record_.set_principal(caller().principal());
  record_.set_client(std::move(request_.client));
  record_.set_trace_id(std::move(request_.trace_id));
  record_.set_tool(
      std::string(TruncateUtf8(request_.call.tool(), kMaxToolNameBytes)));
  record_.set_decision(audit::v1::CALL_DECISION_REFUSE_IMMEDIATE);
  record_.mutable_analysis()->set_role(caller().role());
  context_.set_call_id(record_.call_id());
  if (!request_.trace_parent.empty())
    context_.set_trace_parent(std::move(request_.trace_parent));
}

const config::Limits& CallScope::GetLimits() const {
  return dependencies_.config.GetRoleLimits(caller().role());
}

void CallScope::Cancel() {
  is_cancelled_ = true;
  dependencies_.executor.Cancel(execution_id_);
}

void CallScope::Decide(ResponseCallback<policy::v1::Decision> on_done) {
  if (const uint64_t generation = dependencies_.audit.generation();
      std::exchange(log_state_.audit_generation, generation) != generation)
    log_state_.stored_policy_digest.clear();
  policy::v1::Call& call = request_.call;
  call.set_config_version(dependencies_.config.version);
  call.set_default_hash_key(log_state_.default_hash_key);
  call.set_stored_policy_digest(log_state_.stored_policy_digest);
  dependencies_.policy.Decide(call, PrepareContext(kServiceTimeout),
                              std::move(on_done));
}

void CallScope::SetDecision(policy::v1::Decision decision) {
  decision_ = std::move(decision);
  record_.mutable_analysis()->Swap(decision_.mutable_analysis());
}

void CallScope::Execute(executor::v1::Plan& plan,
                        ResponseCallback<executor::v1::Result> on_done) {
  plan.mutable_session()->set_principal(record_.principal());
  const absl::Duration timeout =
      absl::Milliseconds(plan.limits().timeout_ms()) + kServiceTimeout;
  execution_id_ = dependencies_.executor.Execute(plan, PrepareContext(timeout),
                                                 std::move(on_done));
}

void CallScope::ReloadCredentials(
    ResponseCallback<executor::v1::ReloadCredentialsResponse> on_done) {
  const absl::Duration timeout =
      absl::Milliseconds(GetLimits().statement_timeout_ms) + kServiceTimeout;
  dependencies_.executor.ReloadCredentials(
      decision_.credentials_reload().request(), PrepareContext(timeout),
      std::move(on_done));
}

void CallScope::AppendAuditRecord(audit::v1::Phase phase,
                                  audit::v1::Record& record,
                                  StatusCallback on_done) {
  record.set_phase(phase);
  record.set_duration_micros(
      std::max<int64_t>(0, absl::ToUnixMicros(dependencies_.clock.Now()) -
                               record.start_unix_micros()));
  dependencies_.audit.Append(
      record, PrepareContext(kServiceTimeout),
      [this, on_done = std::move(on_done)](const auto& receipt) mutable {
        if (receipt.ok() && !record_.analysis().rules_json().empty()) {
          log_state_.stored_policy_digest = record_.analysis().policy_digest();
          record_.mutable_analysis()->clear_rules_json();
        }
        on_done(receipt.status());
      });
}

void CallScope::FindApproval(
    const audit::v1::FindApprovalRequest& request,
    ResponseCallback<audit::v1::FindApprovalResponse> on_done) {
  dependencies_.audit.FindApproval(request, PrepareContext(kServiceTimeout),
                                   std::move(on_done));
}

const rpc::v1::CallContext& CallScope::PrepareContext(absl::Duration timeout) {
  context_.set_timeout_ms(static_cast<uint32_t>(
      std::min<int64_t>(absl::ToInt64Milliseconds(timeout),
                        std::numeric_limits<uint32_t>::max())));
  return context_;
}

}  // namespace postern::edge
