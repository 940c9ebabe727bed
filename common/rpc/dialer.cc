#include "common/rpc/dialer.h"

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/rpc/binding.h"
#include "common/rpc/completion_thread.h"
#include "common/rpc/credentials.h"
#include "common/rpc/wire.h"
#include "grpcpp/create_channel.h"

namespace postern::rpc {
namespace {

constexpr int kInitialReconnectDelayMs = 100;
constexpr int kMaxReconnectDelayMs = 1000;
constexpr int kConnectTimeoutMs = 5000;
// Keepalive settings that detect a hung replica or a failed host.
constexpr int kPingIntervalMs = 3000;
constexpr int kPingTimeoutMs = 7000;

absl::Status MakeUnreachableError(const Method& method,
                                  absl::string_view detail) {
  return absl::UnavailableError(absl::StrCat(
      GetCertificateName(method.service), " does not answer", detail,
      ". Check that it runs there, and that both ends have the "
      "same ca.crt or none."));
}

struct UnaryCall : UnaryAttempt {
  // Returns true if `status` came from the service and not from the gRPC
  // library.
  bool has_service_response() const {
    return status.ok() ||
           context.GetServerTrailingMetadata().contains(kServiceResponseKey);
  }

  absl::StatusOr<google::protobuf::MessageLite*> GetResponse() const {
    if (!status.ok())
      return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                          status.error_message());
    return response.get();
  }
};

}  // namespace

struct Dialer::State {
  State(EventLoop& loop, const TlsOptions& tls_options)
      : credentials(MakeChannelCredentials(tls_options)),
        completions(loop, std::make_unique<grpc::CompletionQueue>()) {}

  std::shared_ptr<grpc::ChannelCredentials> credentials;
  absl::flat_hash_map<std::string, std::shared_ptr<grpc::Channel>> channels;
  absl::flat_hash_set<std::shared_ptr<UnaryCall>> unary_calls;
  CompletionThread completions;
};

Dialer::Dialer(EventLoop& loop, const TlsOptions& tls_options)
    : loop_(loop), state_(std::make_unique<State>(loop, tls_options)) {}

Dialer::~Dialer() {
  for (const auto& call : state_->unary_calls) call->context.TryCancel();
}

grpc::CompletionQueue* Dialer::queue() const {
  return state_->completions.queue();
}

std::shared_ptr<grpc::Channel> Dialer::GetChannel(const std::string& address,
                                                  ServiceIdentity service) {
  std::shared_ptr<grpc::Channel>& channel = state_->channels[address];
  if (channel != nullptr) return channel;
  grpc::ChannelArguments arguments = {};
  arguments.SetMaxReceiveMessageSize(-1);
  // A certificate names the service, whichever address its replica has.
  arguments.SetSslTargetNameOverride(GetCertificateName(service));
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS,
                   kInitialReconnectDelayMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kMaxReconnectDelayMs);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  for (const auto& [name, value] : kTransportSettings)
    arguments.SetInt(name, value);
  return channel =
             grpc::CreateCustomChannel(address, state_->credentials, arguments);
}

void Dialer::RemoveChannel(const std::string& address) {
  state_->channels.erase(address);
}

void Dialer::CallUnary(std::vector<std::string> replicas, const Method& method,
                       std::shared_ptr<const Message> request,
                       absl::Duration timeout, Callback<Message*> callback) {
  if (replicas.empty()) {
    return loop_.Defer([method, callback = std::move(callback)]() mutable {
      callback(MakeUnreachableError(method, ": its name has no address"));
    });
  }
  auto call = std::make_shared<UnaryCall>();
  state_->unary_calls.insert(call);
  call->context.set_deadline(std::chrono::system_clock::now() +
                             absl::ToChronoMilliseconds(timeout));
  call->request = std::move(request);
  const std::shared_ptr<grpc::Channel> channel =
      GetChannel(replicas.front(), method.service);
  method.binding->start_unary(
      channel, *call, queue(),
      CompletionThread::MakeTag([this, call, method, timeout,
                                 replicas = std::move(replicas),
                                 callback = std::move(callback)](bool) mutable {
        state_->unary_calls.erase(call);
        absl::StatusOr<Message*> result = call->GetResponse();
        if (!call->has_service_response()) {
          result = MakeUnreachableError(method, " at " + replicas.front());
          RemoveChannel(replicas.front());
        }
        replicas.erase(replicas.begin());
        if (replicas.empty() || !absl::IsUnavailable(result.status()))
          return callback(std::move(result));
        CallUnary(std::move(replicas), method, call->request, timeout,
                  std::move(callback));
      }));
}

}  // namespace postern::rpc
