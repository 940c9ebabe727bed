#ifndef POSTERN_EDGE_CALL_CLIENTS_H_
#define POSTERN_EDGE_CALL_CLIENTS_H_

#include <cstdint>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/audit/v1/audit.pb.h"
#include "proto/executor/v1/executor.pb.h"
#include "proto/policy/v1/policy.pb.h"
#include "proto/rpc/v1/batch.pb.h"

// The services that a tool call uses. Not thread-safe. Call on the event loop.
//
// No method retains a reference to an argument. Each `on_done` runs exactly
// once, and never synchronously. An Unavailable status means that the request
// did not run; after any other error it may have run.
namespace postern::edge {

// Timeout of an RPC to the policy or audit service.
inline constexpr absl::Duration kServiceTimeout = absl::Seconds(10);

template <typename Response>
using ResponseCallback = absl::AnyInvocable<void(absl::StatusOr<Response>)>;

class PolicyClient {
 public:
  virtual ~PolicyClient() = default;

  virtual void Decide(const policy::v1::Call& call,
                      const rpc::v1::CallContext& context,
                      ResponseCallback<policy::v1::Decision> on_done) = 0;
};

class ExecutorClient {
 public:
  virtual ~ExecutorClient() = default;

  // Returns a nonzero id for Cancel().
  virtual uint64_t Execute(const executor::v1::Plan& plan,
                           const rpc::v1::CallContext& context,
                           ResponseCallback<executor::v1::Result> on_done) = 0;

  // Requests that an execution stop; its callback still runs. Ignores an
  // `execution_id` that is not in flight.
  virtual void Cancel(uint64_t execution_id) = 0;

  virtual void ReloadCredentials(
      const executor::v1::ReloadCredentialsRequest& request,
      const rpc::v1::CallContext& context,
      ResponseCallback<executor::v1::ReloadCredentialsResponse> on_done) = 0;
};

class AuditClient {
 public:
  virtual ~AuditClient() = default;

  // An OK response means that `record` is durable. AlreadyExists means that its
  // approval has been used.
  virtual void Append(const audit::v1::Record& record,
                      const rpc::v1::CallContext& context,
                      ResponseCallback<audit::v1::Receipt> on_done) = 0;

  virtual void FindApproval(
      const audit::v1::FindApprovalRequest& request,
      const rpc::v1::CallContext& context,
      ResponseCallback<audit::v1::FindApprovalResponse> on_done) = 0;

  // Returns true if any replica is connected and not draining.
  virtual bool is_available() const = 0;
  // Changes whenever a replica connects, since it may have another store.
  virtual uint64_t generation() const = 0;

  // While a hold is acquired, a draining replica still accepts Append().
  virtual void AcquireDrainHold() = 0;
  virtual void ReleaseDrainHold() = 0;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_CALL_CLIENTS_H_
