#ifndef POSTERN_COMMON_RPC_CLIENT_H_
#define POSTERN_COMMON_RPC_CLIENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/rpc/dialer.h"
#include "common/rpc/discovery.h"
#include "common/rpc/method.h"

namespace postern::rpc {

namespace v1 {
class CallContext;
}  // namespace v1

// Adapts a `callback` that takes a Response to take serialized bytes.
template <typename Response>
Callback<std::string> MakeParsingCallback(Callback<Response> callback) {
  return [callback =
              std::move(callback)](absl::StatusOr<std::string> bytes) mutable {
    if (!bytes.ok()) return callback(std::move(bytes).status());
    absl::StatusOr<Response> response(absl::in_place);
    if (!response->ParseFromString(*bytes))
      response = absl::InternalError("Cannot parse the RPC response message.");
    callback(std::move(response));
  };
}

// Maintains a batch stream to each replica of a service, reopens broken
// streams, and sends each call to the least loaded replica that is not
// draining. Use through BatchClient. Must be destroyed before its Dialer.
class BatchStreams {
 public:
  BatchStreams(Dialer& dialer, const std::vector<std::string>& addresses,
               const Method& method);
  ~BatchStreams();

  // Returns true if any replica is connected and not draining.
  bool is_available() const;
  // Incremented whenever a replica connects, since it may be a new process.
  uint64_t generation() const { return generation_; }
  // Returns the connected replicas in order of preference, for a unary call.
  std::vector<std::string> replicas() const;

  // While a hold is acquired, the stream to the last draining replica stays
  // open for a call that has not been sent yet.
  void AcquireDrainHold() { ++drain_hold_count_; }
  void ReleaseDrainHold() { --drain_hold_count_; }

  // Asks the service to stop a call, which is then never resent to another
  // replica. Its callback still runs.
  void Cancel(uint64_t call_id);

 protected:
  uint64_t CallWithBytes(std::string payload, const v1::CallContext& context,
                         Callback<std::string> callback);

 private:
  class Replica;
  struct PendingCall;

  // Sends `call` to a replica that has not been attempted. Returns false if
  // there is none.
  bool Send(uint64_t id, std::string payload, const v1::CallContext& context,
            PendingCall& call);
  void OnFailure(uint64_t id, PendingCall& call, const absl::Status& status);
  void ReconcileReplicas();
  void CheckPeriodically();

  Dialer& dialer_;
  const Method method_;
  Discovery discovery_;
  std::vector<std::shared_ptr<Replica>> replicas_;
  uint64_t last_call_id_ = 0;
  uint64_t generation_ = 0;
  int drain_hold_count_ = 0;
  Timer timer_;
};

// Calls one batch method.
template <typename Request, typename Response>
class BatchClient : public BatchStreams {
 public:
  BatchClient(Dialer& dialer, const std::vector<std::string>& addresses,
              BatchMethod<Request, Response> method)
      : BatchStreams(dialer, addresses, method) {}

  // Sends `context` with `request`; `context.timeout_ms` is the timeout of each
  // attempt. Returns an id for Cancel(). These errors are first retried on each
  // other replica, Aborted only if the method is idempotent. Unavailable: no
  // replica is connected or can serve the call. It did not run. Aborted: the
  // stream broke, or was cancelled because a call exceeded its timeout. The
  // call may have run.
  uint64_t Call(const Request& request, const v1::CallContext& context,
                Callback<Response> callback) {
    return CallWithBytes(request.SerializeAsString(), context,
                         MakeParsingCallback(std::move(callback)));
  }
};

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_CLIENT_H_
