#include "common/rpc/client.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/rpc/binding.h"
#include "common/rpc/completion_thread.h"
#include "common/rpc/wire.h"
#include "common/telemetry/log.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"

namespace postern::rpc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr absl::Duration kInitialReopenDelay = absl::Milliseconds(50);
constexpr absl::Duration kMaxReopenDelay = absl::Seconds(1);
constexpr absl::Duration kCheckInterval = absl::Milliseconds(250);

// The state of one connection attempt of a batch stream.
struct Stream {
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> io;
  grpc::ByteBuffer input;
  grpc::Status status;
};

}  // namespace

struct BatchStreams::PendingCall {
  absl::Duration timeout;
  Callback<std::string> callback;
  Clock::time_point deadline;
  // `payload`, `context` and `attempted_replicas` are set only if failover to
  // another replica is possible.
  std::optional<std::string> payload;
  std::unique_ptr<v1::CallContext> context;
  std::vector<const Replica*> attempted_replicas;
};

class BatchStreams::Replica : public std::enable_shared_from_this<Replica> {
 public:
  Replica(BatchStreams& owner, std::string address)
      : owner_(owner),
        dialer_(owner.dialer_),
        address_(std::move(address)),
        reopen_timer_(dialer_.loop()) {}

  ~Replica() {
    stream_->context.TryCancel();
    dialer_.RemoveChannel(address_);
  }

  void Open() {
    stream_ = std::make_shared<Stream>();
    stream_->context.set_wait_for_ready(true);
    stream_->io =
        grpc::GenericStub(dialer_.GetChannel(address_, owner_.method_.service))
            .PrepareCall(&stream_->context, owner_.method_.binding->GetPath(),
                         dialer_.queue());
    stream_->io->StartCall(MakeTag(&Replica::Read));
  }

  const std::string& address() const { return address_; }
  bool is_connected() const { return batch_writer_ != nullptr; }
  bool is_idle() const { return calls_.empty(); }
  bool is_serving() const { return is_connected() && !draining_; }
  bool is_resolved() const { return is_resolved_; }
  void set_resolved(bool is_resolved) { is_resolved_ = is_resolved; }
  // Returns the load-balancing sort key. The lowest rank gets the next call.
  auto GetRank() const {
    return std::tuple(draining_, !is_resolved_, calls_.size(), last_id_);
  }

  void Send(uint64_t id, std::string payload, const v1::CallContext& context,
            PendingCall call) {
    v1::Batch::Item& item = *batch_writer_->GetPendingBatch().add_items();
    item.set_id(last_id_ = id);
    item.set_payload(std::move(payload));
    *item.mutable_context() = context;
    call.deadline = Clock::now() + absl::ToChronoMilliseconds(call.timeout);
    calls_.emplace(id, std::move(call));
  }

  void Cancel(uint64_t id) {
    const auto call = calls_.find(id);
    if (call == calls_.end()) return;
    // The cancellation goes only to this replica, so no other may get the call.
    call->second.payload.reset();
    batch_writer_->GetPendingBatch().add_cancelled_ids(id);
  }

  // Cancels the stream if it is drained, or if a call is past its deadline,
  // which indicates a hung service. Its other calls then fail too, and new
  // calls fail fast until the service responds again.
  void CancelIfExpiredOrDrained() {
    const Clock::time_point now = Clock::now();
    if (can_close() || std::ranges::any_of(calls_, [now](const auto& call) {
          return call.second.deadline < now;
        }))
      stream_->context.TryCancel();
  }

 private:
  bool can_close() const {
    return draining_ && is_idle() &&
           (owner_.drain_hold_count_ == 0 || owner_.is_available());
  }

  // Returns a completion tag that runs `callback`, unless the replica has been
  // destroyed.
  void* MakeTag(void (Replica::*callback)(bool ok)) {
    return CompletionThread::MakeTag([weak_self = weak_from_this(),
                                      keep_alive = stream_, callback](bool ok) {
      if (const std::shared_ptr<Replica> self = weak_self.lock())
        ((*self).*callback)(ok);
    });
  }

  void Read(bool /*ok*/ = true) {
    stream_->io->Read(&stream_->input, MakeTag(&Replica::OnRead));
  }

  void OnRead(bool ok) {
    v1::Batch batch;
    if (!ok || !ParseBuffer(stream_->input, batch)) return Close();
    DispatchResponses(batch);
    if (can_close()) return Close();
    ScheduleNextRead(dialer_.loop(), batch, [weak_self = weak_from_this()] {
      if (const std::shared_ptr<Replica> self = weak_self.lock()) self->Read();
    });
  }

  void DispatchResponses(v1::Batch& batch) {
    if (!is_connected()) {
      ++owner_.generation_;
      reopen_delay_ = kInitialReopenDelay;
      batch_writer_ = std::make_shared<BatchWriter>(
          dialer_.loop(),
          [stream = stream_](const grpc::ByteBuffer& data, void* tag) {
            stream->io->Write(data, tag);
          });
    }
    draining_ |= batch.draining();
    for (v1::Batch::Item& item : *batch.mutable_items()) {
      auto call = calls_.extract(item.id());
      if (call.empty()) continue;
      if (item.has_status()) {
        owner_.OnFailure(
            item.id(), call.mapped(),
            absl::Status(static_cast<absl::StatusCode>(item.status().code()),
                         item.status().message()));
      } else {
        call.mapped().callback(std::move(*item.mutable_payload()));
      }
    }
  }

  void Close() {
    draining_ = false;
    const std::shared_ptr<BatchWriter> batch_writer =
        std::exchange(batch_writer_, nullptr);
    Task finish = [weak_self = weak_from_this()] {
      if (const std::shared_ptr<Replica> self = weak_self.lock())
        self->stream_->io->Finish(&self->stream_->status,
                                  self->MakeTag(&Replica::Reopen));
    };
    stream_->context.TryCancel();
    batch_writer == nullptr ? finish() : batch_writer->Close(std::move(finish));
    for (auto& [id, call] : std::exchange(calls_, {}))
      owner_.OnFailure(id, call,
                       absl::AbortedError("The service stopped answering."));
  }

  void Reopen(bool /*ok*/) {
    if (stream_->status.error_code() == grpc::StatusCode::PERMISSION_DENIED &&
        reopen_delay_ == kInitialReopenDelay)
      LogError(stream_->status.error_message());
    reopen_timer_.Start(reopen_delay_, [this] { Open(); });
    reopen_delay_ = std::min(2 * reopen_delay_, kMaxReopenDelay);
  }

  BatchStreams& owner_;
  Dialer& dialer_;
  const std::string address_;
  std::shared_ptr<Stream> stream_;
  // Null until the server signals readiness.
  std::shared_ptr<BatchWriter> batch_writer_;
  absl::flat_hash_map<uint64_t, PendingCall> calls_;
  uint64_t last_id_ = 0;
  bool is_resolved_ = true;  // Whether DNS still returns `address_`.
  bool draining_ = false;
  absl::Duration reopen_delay_ = kInitialReopenDelay;
  Timer reopen_timer_;
};

BatchStreams::BatchStreams(Dialer& dialer,
                           const std::vector<std::string>& addresses,
                           const Method& method)
    : dialer_(dialer),
      method_(method),
      discovery_(dialer.loop(), addresses, [this] { ReconcileReplicas(); }),
      timer_(dialer.loop()) {
  ReconcileReplicas();
  CheckPeriodically();
}

BatchStreams::~BatchStreams() = default;

bool BatchStreams::is_available() const {
  return std::ranges::any_of(replicas_, &Replica::is_serving);
}

std::vector<std::string> BatchStreams::replicas() const {
  std::vector<std::shared_ptr<Replica>> ranked_replicas = replicas_;
  std::ranges::sort(ranked_replicas, {}, &Replica::GetRank);
  std::vector<std::string> addresses;
  for (const auto& replica : ranked_replicas) {
    if (replica->is_connected()) addresses.push_back(replica->address());
  }
  return addresses;
}

void BatchStreams::Cancel(uint64_t call_id) {
  for (const auto& replica : replicas_) replica->Cancel(call_id);
}

uint64_t BatchStreams::CallWithBytes(std::string payload,
                                     const v1::CallContext& context,
                                     Callback<std::string> callback) {
  const uint64_t id = ++last_call_id_;
  PendingCall pending_call{absl::Milliseconds(context.timeout_ms()),
                           std::move(callback)};
  if (replicas_.size() > 1) {
    pending_call.payload = payload;
    pending_call.context = std::make_unique<v1::CallContext>(context);
  }
  if (!Send(id, std::move(payload), context, pending_call)) {
    dialer_.loop().Defer(
        [callback = std::move(pending_call.callback)]() mutable {
          callback(absl::UnavailableError("The service is not reachable."));
        });
  }
  return id;
}

bool BatchStreams::Send(uint64_t id, std::string payload,
                        const v1::CallContext& context, PendingCall& call) {
  Replica* best_replica = nullptr;
  for (const auto& replica : replicas_) {
    if (replica->is_connected() &&
        std::ranges::count(call.attempted_replicas, replica.get()) == 0 &&
        (best_replica == nullptr ||
         replica->GetRank() < best_replica->GetRank()))
      best_replica = replica.get();
  }
  if (best_replica == nullptr) return false;
  if (call.payload.has_value()) call.attempted_replicas.push_back(best_replica);
  best_replica->Send(id, std::move(payload), context, std::move(call));
  return true;
}

void BatchStreams::OnFailure(uint64_t id, PendingCall& call,
                             const absl::Status& status) {
  const bool may_resend = call.payload.has_value() &&
                          (absl::IsUnavailable(status) ||
                           (absl::IsAborted(status) && method_.is_idempotent));
  if (!may_resend || !Send(id, *call.payload, *call.context, call))
    call.callback(status);
}

void BatchStreams::ReconcileReplicas() {
  const std::vector<std::string> addresses = discovery_.replicas();
  for (const auto& replica : replicas_)
    replica->set_resolved(std::ranges::count(addresses, replica->address()) >
                          0);
  for (const std::string& address : addresses) {
    if (std::ranges::count(replicas_, address, &Replica::address) == 0)
      replicas_.emplace_back(std::make_shared<Replica>(*this, address))->Open();
  }
}

void BatchStreams::CheckPeriodically() {
  for (const auto& replica : replicas_) replica->CancelIfExpiredOrDrained();
  // A replica removed from DNS is retained until a replacement is connected.
  const bool has_replacement =
      std::ranges::any_of(replicas_, [](const auto& replica) {
        return replica->is_resolved() && replica->is_connected();
      });
  std::erase_if(replicas_, [&](const auto& replica) {
    return !replica->is_resolved() && replica->is_idle() &&
           (has_replacement || !replica->is_connected());
  });
  timer_.Start(kCheckInterval, [this] { CheckPeriodically(); });
}

}  // namespace postern::rpc
