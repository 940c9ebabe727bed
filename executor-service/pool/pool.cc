#include "executor-service/pool/pool.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/telemetry/log.h"
#include "common/telemetry/metrics.h"
#include "executor-service/driver/connection.h"
#include "executor-service/driver/libpq_connection.h"

namespace postern::executor {
namespace {

// Limits concurrent connection attempts: authentication costs milliseconds of
// CPU on client and server.
constexpr size_t kMaxConcurrentConnects = 2;
constexpr absl::Duration kInitialBackoff = absl::Milliseconds(20);
constexpr absl::Duration kMaxBackoff = absl::Milliseconds(500);

Metric& GetWaitingCallsGauge() {
  static Metric& gauge = Metric::CreateGauge(
      "postern_pool_waiting", "Calls that wait for a database connection.");
  return gauge;
}

Metric& GetBusyConnectionsGauge() {
  static Metric& gauge = Metric::CreateGauge(
      "postern_pool_busy", "Database connections that are in use.");
  return gauge;
}

}  // namespace

Pool::Pool(EventLoop& loop, ConnectionSettings settings)
    : loop_(loop), settings_(std::move(settings)), backoff_timer_(loop) {
  GetWaitingCallsGauge().Add(0);
  GetBusyConnectionsGauge().Add(0);
}

Pool::RequestId Pool::Acquire(const std::string& caller,
                              ConnectionCallback on_acquired) {
  const RequestId request_id = ++last_request_id_;
  CallerEntry& entry = *usage_by_caller_.try_emplace(caller).first;
  ++entry.second.pending_count;
  GetWaitingCallsGauge().Add(1);
  pending_requests_.emplace(
      request_id, Request{&entry, std::move(on_acquired), absl::Now()});
  DispatchPendingRequests();
  return request_id;
}

void Pool::CancelAcquire(RequestId request_id) {
  if (const auto it = pending_requests_.find(request_id);
      it != pending_requests_.end())
    EraseCallerIfIdle(*DequeueRequest(it).caller);
}

void Pool::Release(const std::shared_ptr<Connection>& connection) {
  connection->DiscardResults([this,
                              weak_connection = std::weak_ptr(connection)] {
    std::shared_ptr<Connection> released_connection = weak_connection.lock();
    Lease& lease = connections_[released_connection];
    if (CallerEntry* caller = std::exchange(lease.caller, nullptr)) {
      --caller->second.leased_count;
      GetBusyConnectionsGauge().Add(-1);
      EraseCallerIfIdle(*caller);
    }
    if (lease.is_retired) released_connection->Close();
    idle_connections_.push_back(std::move(released_connection));
    DispatchPendingRequests();
  });
}

void Pool::RetireConnections() {
  for (auto& [connection, lease] : connections_) lease.is_retired = true;
  for (const auto& connection : idle_connections_) connection->Close();
}

Pool::Requests::iterator Pool::SelectNextWaiter() {
  auto next_waiter = pending_requests_.end();
  const auto pool_size = static_cast<size_t>(settings_.max_connections);
  size_t min_lease_count =
      leased_count() < pool_size - (pool_size / 4) ? pool_size : 1;
  for (auto it = pending_requests_.begin();
       it != pending_requests_.end() && min_lease_count > 0; ++it) {
    if (const size_t lease_count = it->second.caller->second.leased_count;
        lease_count < min_lease_count) {
      min_lease_count = lease_count;
      next_waiter = it;
    }
  }
  return next_waiter;
}

Pool::Request Pool::DequeueRequest(Requests::iterator it) {
  static Metric& wait_histogram = Metric::CreateHistogram(
      "postern_pool_wait_seconds",
      "How long calls waited for a database connection.");
  Request request = std::move(pending_requests_.extract(it).mapped());
  --request.caller->second.pending_count;
  GetWaitingCallsGauge().Add(-1);
  wait_histogram.Add(absl::ToDoubleSeconds(absl::Now() - request.enqueue_time));
  return request;
}

void Pool::EraseCallerIfIdle(CallerEntry& caller) {
  if (caller.second.leased_count + caller.second.pending_count == 0)
    usage_by_caller_.erase(usage_by_caller_.find(caller.first));
}

void Pool::DispatchPendingRequests() {
  for (auto next_waiter = SelectNextWaiter();
       next_waiter != pending_requests_.end() && !idle_connections_.empty();
       next_waiter = SelectNextWaiter()) {
    // LIFO order: the most recently used connection most likely has warm
    // caches.
    std::shared_ptr<Connection> connection =
        std::move(idle_connections_.back());
    idle_connections_.pop_back();
    if (!connection->is_open()) {
      connections_.erase(connection);
      continue;
    }
    Request request = DequeueRequest(next_waiter);
    ++request.caller->second.leased_count;
    GetBusyConnectionsGauge().Add(1);
    connections_[connection].caller = request.caller;
    request.on_acquired(std::move(connection));
  }
  while (!is_backing_off_ && pending_connect_count_ < kMaxConcurrentConnects &&
         pending_connect_count_ + idle_connections_.size() <
             pending_requests_.size() &&
         std::cmp_less(connections_.size() + pending_connect_count_,
                       settings_.max_connections)) {
    ++pending_connect_count_;
    LibpqConnection::Open(loop_, settings_, [this](auto connection) {
      OnOpened(std::move(connection));
    });
  }
}

void Pool::OnOpened(absl::StatusOr<std::shared_ptr<Connection>> connection) {
  --pending_connect_count_;
  if (connection.ok()) {
    backoff_delay_ = absl::ZeroDuration();
    connections_.try_emplace(*connection);
    return Release(*connection);
  }
  if (!std::exchange(is_backing_off_, true)) {
    if (backoff_delay_ == absl::ZeroDuration())
      LogWarning(absl::StrCat("Cannot connect to the database: ",
                              connection.status().message()));
    backoff_delay_ =
        std::clamp(2 * backoff_delay_, kInitialBackoff, kMaxBackoff);
    backoff_timer_.Start(backoff_delay_, [this] {
      is_backing_off_ = false;
      DispatchPendingRequests();
    });
  }
  // If other connections exist, the server may only be at its connection limit,
  // so wait for a release.
  if (!connections_.empty() || pending_connect_count_ > 0) return;
  // Fail only the current requests: a callback may call Acquire() again.
  const RequestId max_request_id = last_request_id_;
  while (!pending_requests_.empty() &&
         pending_requests_.begin()->first <= max_request_id) {
    Request request = DequeueRequest(pending_requests_.begin());
    EraseCallerIfIdle(*request.caller);
    request.on_acquired(connection.status());
  }
}

}  // namespace postern::executor
