#ifndef POSTERN_COMMON_RPC_SERVER_H_
#define POSTERN_COMMON_RPC_SERVER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/async/event_loop.h"
#include "common/flags/grpc_server_options.h"
#include "common/rpc/method.h"
#include "google/protobuf/message_lite.h"

namespace postern::rpc {

namespace v1 {
class CallContext;
}  // namespace v1

// Responds to one call. Call exactly one of Send() and Fail(), in any later
// loop task. The response is discarded if the client has disconnected.
class Responder {
 public:
  // The destination of responses.
  class Sink {
   public:
    virtual ~Sink() = default;
    // `response` is null unless `status` is OK.
    virtual void SendResponse(
        uint64_t id, const absl::Status& status,
        const google::protobuf::MessageLite* response) = 0;
    virtual void SetCancelCallback(uint64_t id, Task on_cancel) = 0;
  };

  Responder(std::shared_ptr<Sink> sink, uint64_t id,
            std::shared_ptr<const v1::CallContext> context = nullptr)
      : sink_(std::move(sink)), id_(id), context_(std::move(context)) {}

  // The context of the batch item, valid for the lifetime of this object. Empty
  // for a unary call, or if the client sent none.
  const v1::CallContext& context() const;

  void Send(const google::protobuf::MessageLite& response) const {
    sink_->SendResponse(id_, absl::OkStatus(), &response);
  }
  void Fail(const absl::Status& status) const {
    sink_->SendResponse(id_, status, nullptr);
  }

  // Runs `on_cancel` if the client of a batch stream cancels the call or
  // disconnects before the response is sent.
  void OnCancel(Task on_cancel) const {
    sink_->SetCancelCallback(id_, std::move(on_cancel));
  }

 private:
  std::shared_ptr<Sink> sink_;
  uint64_t id_;
  std::shared_ptr<const v1::CallContext> context_;
};

// A gRPC server whose handlers run on an event loop. A handler receives one
// call at a time, unary or from a batch. Call Shutdown() and stop the loop
// before destroying the server.
class Server {
 public:
  // `check_health` runs on the loop, every 250 ms and in GetHealthStatus().
  // gRPC's health service reports its last result, or NOT_SERVING while
  // draining.
  explicit Server(EventLoop& loop,
                  std::function<absl::Status()> check_health = absl::OkStatus);
  ~Server();

  // `handler` takes (Request, Responder). Add all handlers before Listen().
  template <typename Request, typename Response, typename Handler>
  void Handle(UnaryMethod<Request, Response> method, Handler handler) {
    AddMethod(method, MakeParsingHandler<Request>(handler));
  }
  template <typename Request, typename Response, typename Handler>
  void Handle(BatchMethod<Request, Response> method, Handler handler) {
    AddMethod(method, MakeParsingHandler<Request>(handler));
  }

  // The methods below require the loop to be running on another thread.

  // Starts listening. With mutual TLS, each method accepts only its allowed
  // callers. Plaintext accepts any caller, so it requires loopback or a service
  // mesh.
  absl::Status Listen(const GrpcServerOptions& options);

  absl::Status GetHealthStatus();

  // Signals draining to the clients and waits up to `drain_seconds` for
  // in-flight calls. Then cancels all calls, and waits until their responders
  // are destroyed.
  void Shutdown();

 private:
  using BytesHandler =
      std::function<void(const std::string&, const Responder&)>;
  class Call;
  struct State;

  template <typename Request, typename Handler>
  static BytesHandler MakeParsingHandler(Handler handler) {
    return [handler](const std::string& bytes, const Responder& responder) {
      Request request;
      if (request.ParseFromString(bytes)) {
        handler(std::move(request), responder);
      } else {
        responder.Fail(absl::InvalidArgumentError(
            "Cannot parse the RPC request message."));
      }
    };
  }

  void AddMethod(const Method& method, BytesHandler handler);

  std::unique_ptr<State> state_;
};

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_SERVER_H_
