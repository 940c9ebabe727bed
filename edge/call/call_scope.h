#ifndef POSTERN_EDGE_CALL_CALL_SCOPE_H_
#define POSTERN_EDGE_CALL_CALL_SCOPE_H_

#include <cstdint>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "common/auth/sealer.h"
#include "common/config/config.h"
#include "edge/call/clients.h"
#include "edge/call/messages.h"

namespace postern::edge {

// The dependencies of every call. Each must outlive the calls.
struct CallDependencies {
  Clock& clock;
  // A reload replaces the content between two tasks.
  const config::Config& config;
  const Sealer& sealer;
  PolicyClient& policy;
  ExecutorClient& executor;
  AuditClient& audit;
};

// What calls tell the policy service about the audit log.
struct AuditLogState {
  std::string default_hash_key;
  // Digest of the policy whose rules are stored in the log. Valid only for
  // `audit_generation`.
  std::string stored_policy_digest;
  uint64_t audit_generation = 0;
};

// The data of one call, and the RPCs made on its behalf. The state machines of
// the call and of its approval share it. Must outlive its pending RPCs.
class CallScope {
 public:
  using StatusCallback = absl::AnyInvocable<void(const absl::Status&)>;

  // Assigns the call id and initializes record() from `request`. Reference
  // arguments must outlive this object.
  CallScope(const CallDependencies& dependencies, AuditLogState& log_state,
            CallRequest request);

  const CallDependencies& dependencies() const { return dependencies_; }
  CallRequest& request() { return request_; }
  const policy::v1::Caller& caller() const { return request_.call.caller(); }
  // The latest decision, whose analysis has been moved to record().
  policy::v1::Decision& decision() { return decision_; }
  const policy::v1::Decision& decision() const { return decision_; }
  // The fields common to the call's audit records.
  audit::v1::Record& record() { return record_; }
  const audit::v1::Record& record() const { return record_; }
  bool is_cancelled() const { return is_cancelled_; }

  // Returns the limits of the caller's role in the current config.
  const config::Limits& GetLimits() const;

  // Sets is_cancelled(), and requests that a pending Execute() stop.
  void Cancel();

  // Requests a decision under the current config.
  void Decide(ResponseCallback<policy::v1::Decision> on_done);
  void SetDecision(policy::v1::Decision decision);

  // Runs `plan` as the caller.
  void Execute(executor::v1::Plan& plan,
               ResponseCallback<executor::v1::Result> on_done);

  // Sends the credentials reload of decision().
  void ReloadCredentials(
      ResponseCallback<executor::v1::ReloadCredentialsResponse> on_done);

  // Sets `phase` and the duration in `record`, which is record() or an extended
  // copy of it, and appends it to the audit log.
  void AppendAuditRecord(audit::v1::Phase phase, audit::v1::Record& record,
                         StatusCallback on_done);

  void FindApproval(const audit::v1::FindApprovalRequest& request,
                    ResponseCallback<audit::v1::FindApprovalResponse> on_done);

 private:
  const rpc::v1::CallContext& PrepareContext(absl::Duration timeout);

  const CallDependencies& dependencies_;
  AuditLogState& log_state_;
  CallRequest request_;
  policy::v1::Decision decision_;
  audit::v1::Record record_;
  rpc::v1::CallContext context_;
  uint64_t execution_id_ = 0;
  bool is_cancelled_ = false;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_CALL_CALL_SCOPE_H_
