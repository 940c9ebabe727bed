#ifndef POSTERN_COMMON_RPC_BINDING_H_
#define POSTERN_COMMON_RPC_BINDING_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "common/rpc/method.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/async_stream.h"
#include "grpcpp/support/async_unary_call.h"
#include "grpcpp/support/byte_buffer.h"

// Binds a Method to gRPC's generated stub and service. Private to this
// directory.
namespace postern::rpc {

using RawStream =
    grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;
using RawResponseWriter = grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>;

// A generated service whose methods are asynchronous and exchange serialized
// messages. `index` is the index of a method in the service's descriptor.
class RawService {
 public:
  virtual ~RawService() = default;
  virtual grpc::Service& GetService() = 0;
  // Call once for each method, before the service is registered.
  virtual void MarkRaw(int index) = 0;
  virtual void RequestUnary(int index, grpc::ServerContext& context,
                            grpc::ByteBuffer& request,
                            RawResponseWriter& writer,
                            grpc::ServerCompletionQueue* queue, void* tag) = 0;
  virtual void RequestStream(int index, grpc::ServerContext& context,
                             RawStream& stream,
                             grpc::ServerCompletionQueue* queue, void* tag) = 0;
};

// The state of one attempt of a unary call. The messages have the method's
// types.
struct UnaryAttempt {
  grpc::ClientContext context;
  std::shared_ptr<const google::protobuf::MessageLite> request;
  std::unique_ptr<google::protobuf::MessageLite> response;
  grpc::Status status;
};

struct MethodBinding {
  // Returns "/package.Service/Method".
  std::string GetPath() const {
    return std::string("/") + service_name + "/" + method_name;
  }

  const char* service_name;
  const char* method_name;
  std::unique_ptr<RawService> (*make_service)();
  // Starts `attempt` on the generated stub. Null for a batch method.
  void (*start_unary)(const std::shared_ptr<grpc::Channel>& channel,
                      UnaryAttempt& attempt, grpc::CompletionQueue* queue,
                      void* tag);
};

namespace binding_internal {

template <typename Generated>
class GeneratedService final : public RawService, public Generated::Service {
 public:
  static std::unique_ptr<RawService> Create() {
    return std::make_unique<GeneratedService>();
  }

  grpc::Service& GetService() override { return *this; }
  void MarkRaw(int index) override { this->MarkMethodRaw(index); }
  void RequestUnary(int index, grpc::ServerContext& context,
                    grpc::ByteBuffer& request, RawResponseWriter& writer,
                    grpc::ServerCompletionQueue* queue, void* tag) override {
    this->RequestAsyncUnary(index, &context, &request, &writer, queue, queue,
                            tag);
  }
  void RequestStream(int index, grpc::ServerContext& context, RawStream& stream,
                     grpc::ServerCompletionQueue* queue, void* tag) override {
    this->RequestAsyncBidiStreaming(index, &context, &stream, queue, queue,
                                    tag);
  }
};

// A string literal as a template argument.
template <size_t kSize>
struct Name {
  constexpr explicit Name(const char (&literal)[kSize]) {
    std::copy_n(literal, kSize, text);
  }
  char text[kSize] = {};
};

// Deduces the message types from `kPrepare`, a method of the generated stub.
template <typename Generated, Name kName, auto kPrepare,
          typename = decltype(kPrepare)>
struct Unary;

template <typename Generated, Name kName, auto kPrepare, typename Stub,
          typename Request, typename Response>
struct Unary<Generated, kName, kPrepare,
             std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> (
                 Stub::*)(grpc::ClientContext*, const Request&,
                          grpc::CompletionQueue*)> {
  static void StartCall(const std::shared_ptr<grpc::Channel>& channel,
                        UnaryAttempt& attempt, grpc::CompletionQueue* queue,
                        void* tag) {
    Stub stub(channel);
    // The reader is allocated in the call's arena, so it outlives this scope.
    const auto reader = (stub.*kPrepare)(
        &attempt.context, static_cast<const Request&>(*attempt.request), queue);
    auto response = std::make_unique<Response>();
    Response* const output = response.get();
    attempt.response = std::move(response);
    reader->StartCall();
    reader->Finish(output, &attempt.status, tag);
  }

  static constexpr MethodBinding kBinding{
      Generated::service_full_name(), kName.text,
      &GeneratedService<Generated>::Create, &StartCall};

  static constexpr UnaryMethod<Request, Response> MakeMethod(
      ServiceIdentity service, int allowed_callers) {
    return {{&kBinding, service, allowed_callers}};
  }
};

template <typename Generated, Name kName, typename Call, typename Result>
struct Batch {
  static constexpr MethodBinding kBinding{
      Generated::service_full_name(), kName.text,
      &GeneratedService<Generated>::Create, nullptr};

  static constexpr BatchMethod<std::remove_cvref_t<Call>,
                               std::remove_cvref_t<Result>>
  MakeMethod(ServiceIdentity service, int allowed_callers,
             bool is_idempotent = false) {
    return {{&kBinding, service, allowed_callers, is_idempotent}};
  }
};

// For decltype: the item types of a batch method of a generated stub.
template <typename Stub, typename Request, typename Response>
std::pair<typename Request::Item, typename Response::Item> DeduceItems(
    std::unique_ptr<grpc::ClientAsyncReaderWriter<Request, Response>> (Stub::*)(
        grpc::ClientContext*, grpc::CompletionQueue*));

}  // namespace binding_internal
}  // namespace postern::rpc

// Each macro expands to a function that takes the other fields of Method and
// returns the typed method. An unknown `name` or a wrong type does not compile.
#define POSTERN_BIND_UNARY(Service, name)                     \
  ::postern::rpc::binding_internal::Unary<                    \
      Service, ::postern::rpc::binding_internal::Name(#name), \
      &Service::Stub::PrepareAsync##name>::MakeMethod

// `call` and `result` name the payload fields of the request and response
// items.
#define POSTERN_BIND_BATCH(Service, name, call, result)       \
  ::postern::rpc::binding_internal::Batch<                    \
      Service, ::postern::rpc::binding_internal::Name(#name), \
      decltype(::postern::rpc::binding_internal::DeduceItems( \
                   &Service::Stub::PrepareAsync##name)        \
                   .first.call()),                            \
      decltype(::postern::rpc::binding_internal::DeduceItems( \
                   &Service::Stub::PrepareAsync##name)        \
                   .second.result())>::MakeMethod

#endif  // POSTERN_COMMON_RPC_BINDING_H_
