// The RPC client. Not thread-safe. Call on the event loop. Each callback runs
// once, on that loop, and never synchronously. Stop the loop before destroying
// these objects.

#ifndef POSTERN_COMMON_RPC_DIALER_H_
#define POSTERN_COMMON_RPC_DIALER_H_

#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/flags/grpc_server_options.h"
#include "common/rpc/method.h"
#include "google/protobuf/message_lite.h"

namespace grpc {
class Channel;
class CompletionQueue;
}  // namespace grpc

namespace postern::rpc {

template <typename Response>
using Callback = absl::AnyInvocable<void(absl::StatusOr<Response>)>;

// Connects to services, and makes unary calls.
class Dialer {
 public:
  explicit Dialer(EventLoop& loop, const TlsOptions& tls_options = {});
  ~Dialer();

  // Tries `replicas` in order until one returns a status other than
  // Unavailable. Each is "unix:PATH" or "HOST:PORT", and `timeout` applies per
  // attempt. Error messages are intended for operators.
  template <typename Request, typename Response>
  void Call(std::vector<std::string> replicas,
            UnaryMethod<Request, Response> method, const Request& request,
            absl::Duration timeout,
            std::type_identity_t<Callback<Response>> callback) {
    CallUnary(std::move(replicas), method, std::make_shared<Request>(request),
              timeout,
              [callback = std::move(callback)](
                  absl::StatusOr<Message*> response) mutable {
                if (!response.ok())
                  return callback(std::move(response).status());
                callback(std::move(static_cast<Response&>(**response)));
              });
  }

  EventLoop& loop() const { return loop_; }

  // For the batch streams.
  grpc::CompletionQueue* queue() const;
  std::shared_ptr<grpc::Channel> GetChannel(const std::string& address,
                                            ServiceIdentity service);
  void RemoveChannel(const std::string& address);

 private:
  struct State;

  using Message = google::protobuf::MessageLite;

  // The response is valid until `callback` returns.
  void CallUnary(std::vector<std::string> replicas, const Method& method,
                 std::shared_ptr<const Message> request, absl::Duration timeout,
                 Callback<Message*> callback);

  EventLoop& loop_;
  std::unique_ptr<State> state_;
};

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_DIALER_H_
