#include "common/rpc/server.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/base/address.h"
#include "common/base/status_macros.h"
#include "common/rpc/binding.h"
#include "common/rpc/completion_thread.h"
#include "common/rpc/credentials.h"
#include "common/rpc/methods.h"
#include "common/rpc/wire.h"
#include "google/protobuf/descriptor.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/health/v1/health.pb.h"

namespace postern::rpc {

namespace {

grpc::Status MakeUnimplementedError() {
  return {grpc::StatusCode::UNIMPLEMENTED,
          "The service at this address does not implement the method."};
}

// Rejects each call of a method that no registered service declares.
void RejectUnknownMethods(grpc::AsyncGenericService& service,
                          grpc::ServerCompletionQueue* queue) {
  struct UnknownCall {
    grpc::GenericServerContext context;
    RawStream stream{&context};
  };
  auto call = std::make_shared<UnknownCall>();
  service.RequestCall(
      &call->context, &call->stream, queue, queue,
      CompletionThread::MakeTag([&service, queue, call](bool ok) {
        if (!ok) return;
        RejectUnknownMethods(service, queue);
        call->context.AddTrailingMetadata(kServiceResponseKey, "1");
        call->stream.Finish(MakeUnimplementedError(),
                            CompletionThread::MakeTag([call](bool) {}));
      }));
}

}  // namespace

const v1::CallContext& Responder::context() const {
  return context_ != nullptr ? *context_ : v1::CallContext::default_instance();
}

struct Server::State {
  struct Method {
    RawService* service = nullptr;
    int index = 0;
    bool is_batched = false;
    int allowed_callers = 0;
    BytesHandler handler;  // Null if the server does not implement the method.
  };

  EventLoop& loop;
  std::function<absl::Status()> check_health;
  GrpcServerOptions options;
  // Every method of `services`, by path.
  std::map<std::string, Method> methods;
  // By full name.
  std::map<std::string, std::unique_ptr<RawService>> services;
  // Open streams, and unary calls without a response yet.
  absl::flat_hash_set<std::shared_ptr<Call>> in_flight_calls;
  bool draining = false;
  grpc::AsyncGenericService unknown_method_service;
  grpc::ServerCompletionQueue* queue = nullptr;
  std::optional<CompletionThread> completions;
  std::unique_ptr<grpc::Server> server;
};

// One unary call or one batch stream.
class Server::Call : public Responder::Sink,
                     public std::enable_shared_from_this<Call> {
 public:
  Call(State& state, const std::string& path, const State::Method& method)
      : state_(state), path_(path), method_(method) {}

  static void AcceptNext(State& state, const std::string& path,
                         const State::Method& method) {
    auto call = std::make_shared<Call>(state, path, method);
    void* const tag = CompletionThread::MakeTag([call](bool ok) {
      if (!ok) return;
      AcceptNext(call->state_, call->path_, call->method_);
      call->Begin();
    });
    if (method.is_batched) {
      method.service->RequestStream(method.index, call->context_, call->stream_,
                                    state.queue, tag);
    } else {
      method.service->RequestUnary(method.index, call->context_, call->input_,
                                   call->response_writer_, state.queue, tag);
    }
  }

  void SendResponse(uint64_t id, const absl::Status& status,
                    const google::protobuf::MessageLite* response) override {
    if (!method_.is_batched) return SendUnaryResponse(status, response);
    cancellers_.erase(id);
    if (batch_writer_ == nullptr) return;
    v1::Batch::Item& item = *batch_writer_->GetPendingBatch().add_items();
    item.set_id(id);
    if (response != nullptr) {
      response->SerializeToString(item.mutable_payload());
    } else {
      item.mutable_status()->set_code(status.raw_code());
      item.mutable_status()->set_message(std::string(status.message()));
    }
  }

  void SetCancelCallback(uint64_t id, Task on_cancel) override {
    cancellers_[id] = std::move(on_cancel);
  }

  void StartDraining() {
    if (batch_writer_ != nullptr)
      batch_writer_->GetPendingBatch().set_draining(true);
  }

 private:
  void* MakeKeepAliveTag() {
    return CompletionThread::MakeTag([self = shared_from_this()](bool) {});
  }

  void Finish(const grpc::Status& status) {
    state_.in_flight_calls.erase(shared_from_this());
    method_.is_batched
        ? stream_.Finish(status, MakeKeepAliveTag())
        : response_writer_.FinishWithError(status, MakeKeepAliveTag());
  }

  void Begin() {
    context_.AddTrailingMetadata(kServiceResponseKey, "1");
    if (method_.handler == nullptr) return Finish(MakeUnimplementedError());
    if (!state_.options.tls_options.tls_dir.empty() &&
        (GetPeerIdentities(*context_.auth_context()) &
         method_.allowed_callers) == 0) {
      return Finish(
          {grpc::StatusCode::PERMISSION_DENIED,
           absl::StrCat(
               "This certificate may not call ", path_,
               ". Give each service a certificate with its own name.")});
    }
    if (state_.draining && method_.is_batched)
      return Finish(
          {grpc::StatusCode::UNAVAILABLE, "This replica is stopping."});
    state_.in_flight_calls.insert(shared_from_this());
    method_.is_batched ? Open() : DispatchUnary();
  }

  void DispatchUnary() {
    grpc::Slice bytes;
    if (!input_.DumpToSingleSlice(&bytes).ok())
      return Finish(grpc::Status::CANCELLED);
    method_.handler({bytes.begin(), bytes.end()},
                    Responder(shared_from_this(), 0));
  }

  void SendUnaryResponse(const absl::Status& status,
                         const google::protobuf::MessageLite* response) {
    if (response == nullptr) {
      return Finish({static_cast<grpc::StatusCode>(status.code()),
                     std::string(status.message())});
    }
    response_writer_.Finish(ToBuffer(*response), grpc::Status::OK,
                            MakeKeepAliveTag());
    state_.in_flight_calls.erase(shared_from_this());
  }

  void Open() {
    // The writer keeps the call alive for as long as a write is in flight.
    batch_writer_ = std::make_shared<BatchWriter>(
        state_.loop,
        [self = shared_from_this()](const grpc::ByteBuffer& data, void* tag) {
          self->stream_.Write(data, tag);
        });
    batch_writer_->GetPendingBatch();  // An empty batch signals readiness.
    ReadBatch();
  }

  void ReadBatch() {
    stream_.Read(&input_, CompletionThread::MakeTag([self = shared_from_this()](
                                                        bool ok) {
      v1::Batch batch;
      if (!ok || !ParseBuffer(self->input_, batch)) return self->Close();
      self->Dispatch(batch);
      ScheduleNextRead(self->state_.loop, batch, [self] { self->ReadBatch(); });
    }));
  }

  void Dispatch(v1::Batch& batch) {
    for (v1::Batch::Item& item : *batch.mutable_items()) {
      method_.handler(
          item.payload(),
          Responder(shared_from_this(), item.id(),
                    std::unique_ptr<v1::CallContext>(item.release_context())));
    }
    for (const uint64_t id : batch.cancelled_ids()) {
      if (auto on_cancel = cancellers_.extract(id)) on_cancel.mapped()();
    }
  }

  void Close() {
    std::exchange(batch_writer_, nullptr)->Close([self = shared_from_this()] {
      self->Finish(grpc::Status::OK);
    });
    for (auto& [id, on_cancel] : std::exchange(cancellers_, {})) on_cancel();
  }

  State& state_;
  const std::string& path_;
  const State::Method& method_;
  grpc::ServerContext context_;
  RawStream stream_{&context_};                   // For a batch method.
  RawResponseWriter response_writer_{&context_};  // For a unary method.
  grpc::ByteBuffer input_;
  std::shared_ptr<BatchWriter>
      batch_writer_;  // Null unless a batch stream is open.
  absl::flat_hash_map<uint64_t, Task> cancellers_;
};

namespace {

// Returns true if a server listens on the Unix socket `address`. gRPC would
// unlink that socket and make the server unreachable.
bool IsLiveUnixSocket(absl::string_view address) {
  sockaddr_un socket_address{.sun_family = AF_UNIX};
  if (!absl::ConsumePrefix(&address, "unix:")) return false;
  address.copy(socket_address.sun_path, sizeof(socket_address.sun_path) - 1);
  const int probe_socket =
      socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool is_listening =
      connect(probe_socket, reinterpret_cast<const sockaddr*>(&socket_address),
              sizeof(socket_address)) == 0;
  close(probe_socket);
  return is_listening;
}

}  // namespace

Server::Server(EventLoop& loop, std::function<absl::Status()> check_health)
    : state_(std::make_unique<State>(loop, std::move(check_health))) {
  // gRPC's default health service starts polling threads that compete with the
  // completion thread, which raises the CPU time of every call.
  Handle(GetHealthMethod(kOperator),
         [this](const auto& /*request*/, const Responder& responder) {
           using grpc::health::v1::HealthCheckResponse;
           HealthCheckResponse response;
           response.set_status(!state_->draining && state_->check_health().ok()
                                   ? HealthCheckResponse::SERVING
                                   : HealthCheckResponse::NOT_SERVING);
           responder.Send(response);
         });
}

Server::~Server() {
  state_->in_flight_calls.clear();
  state_->completions.reset();
}

void Server::Shutdown() {
  if (state_->server == nullptr) return;
  constexpr absl::Duration kCheckInterval = absl::Milliseconds(50);
  const absl::Time deadline =
      absl::Now() + absl::Seconds(state_->options.drain_seconds);
  state_->loop.Run([this] {
    state_->draining = true;
    for (const auto& call : state_->in_flight_calls) call->StartDraining();
  });
  // The first sleep admits unary calls that are already in transit.
  for (bool is_idle = false; !is_idle && absl::Now() < deadline;) {
    absl::SleepFor(kCheckInterval);
    state_->loop.Run([&] { is_idle = state_->in_flight_calls.empty(); });
  }
  state_->server->Shutdown(std::chrono::system_clock::now());
}

absl::Status Server::GetHealthStatus() {
  absl::Status health;
  state_->loop.Run([&] { health = state_->check_health(); });
  return health;
}

void Server::AddMethod(const Method& method, BytesHandler handler) {
  const MethodBinding& binding = *method.binding;
  std::unique_ptr<RawService>& service = state_->services[binding.service_name];
  if (service == nullptr) {
    service = binding.make_service();
    const google::protobuf::ServiceDescriptor& descriptor =
        *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
            binding.service_name);
    for (int index = 0; index < descriptor.method_count(); ++index) {
      const google::protobuf::MethodDescriptor& declared =
          *descriptor.method(index);
      service->MarkRaw(index);
      state_->methods[absl::StrCat("/", binding.service_name, "/",
                                   declared.name())] = {
          service.get(), index, declared.client_streaming()};
    }
  }
  State::Method& entry = state_->methods.at(binding.GetPath());
  entry.allowed_callers = method.allowed_callers;
  entry.handler = std::move(handler);
}

absl::Status Server::Listen(const GrpcServerOptions& options) {
  state_->options = options;
  const std::string& address = options.address;
  RETURN_IF_ERROR(ValidateTlsOptions(options.tls_options));
  if (options.tls_options.tls_dir.empty() && !address.starts_with("unix:"))
    RETURN_IF_ERROR(CheckPlainText(
        GetHost(address), options.tls_options.mesh_encrypts, "--tls-dir"));
  if (IsLiveUnixSocket(address)) {
    return absl::UnavailableError(absl::StrCat(
        "Cannot listen on ", address, ": another program is using it."));
  }
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, MakeServerCredentials(options.tls_options));
  for (auto& [name, service] : state_->services)
    builder.RegisterService(&service->GetService());
  for (const auto& [name, value] : kTransportSettings)
    builder.AddChannelArgument(name, value);
  // Releases the calls of a client whose host has failed.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  builder.RegisterAsyncGenericService(&state_->unknown_method_service);
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  std::unique_ptr<grpc::ServerCompletionQueue> queue =
      builder.AddCompletionQueue();
  state_->queue = queue.get();
  state_->server = builder.BuildAndStart();
  state_->completions.emplace(state_->loop, std::move(queue));
  if (state_->server == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "Cannot listen on ", address,
        ". Another program may be using it, or its directory may be missing."));
  }
  state_->loop.Run([this] {
    for (const auto& [path, method] : state_->methods)
      Call::AcceptNext(*state_, path, method);
    RejectUnknownMethods(state_->unknown_method_service, state_->queue);
  });
  return absl::OkStatus();
}

}  // namespace postern::rpc
