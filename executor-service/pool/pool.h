#ifndef POSTERN_EXECUTOR_SERVICE_POOL_POOL_H_
#define POSTERN_EXECUTOR_SERVICE_POOL_POOL_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/libpq/connection_string.h"
#include "executor-service/driver/connection.h"
#include "executor-service/pool/connection_source.h"

namespace postern::executor {

// Leases each connection to one transaction at a time, and opens connections on
// demand. The caller with the fewest leases has priority, and a quarter of the
// pool is reserved for callers with no lease. Not thread-safe. Call on the
// event loop.
class Pool final : public ConnectionSource {
 public:
  Pool(EventLoop& loop, ConnectionSettings settings);

  RequestId Acquire(const std::string& caller,
                    ConnectionCallback on_acquired) override;
  void CancelAcquire(RequestId request_id) override;
  void Release(const std::shared_ptr<Connection>& connection) override;
  void RetireConnections() override;
  int max_connections() const override { return settings_.max_connections; }

  // Returns true if there is no lease, pending request or connection attempt.
  bool idle() const {
    return pending_connect_count_ == 0 && pending_requests_.empty() &&
           leased_count() == 0;
  }

 private:
  struct CallerUsage {
    size_t leased_count = 0;
    size_t pending_count = 0;
  };
  using CallerEntry = std::pair<const std::string, CallerUsage>;
  struct Request {
    CallerEntry* caller;
    ConnectionCallback on_acquired;
    absl::Time enqueue_time;
  };
  using Requests = std::map<RequestId, Request>;
  struct Lease {
    CallerEntry* caller = nullptr;
    bool is_retired = false;
  };

  size_t leased_count() const {
    return connections_.size() - idle_connections_.size();
  }
  Requests::iterator SelectNextWaiter();
  Request DequeueRequest(Requests::iterator it);
  void EraseCallerIfIdle(CallerEntry& caller);
  void DispatchPendingRequests();
  void OnOpened(absl::StatusOr<std::shared_ptr<Connection>> connection);

  EventLoop& loop_;
  const ConnectionSettings settings_;
  // All connections, leased or idle.
  absl::flat_hash_map<std::shared_ptr<Connection>, Lease> connections_;
  std::vector<std::shared_ptr<Connection>> idle_connections_;
  absl::node_hash_map<std::string, CallerUsage> usage_by_caller_;
  Requests pending_requests_;
  RequestId last_request_id_ = 0;
  size_t pending_connect_count_ = 0;
  // Delay before the next connection attempt after a failure.
  absl::Duration backoff_delay_;
  bool is_backing_off_ = false;
  Timer backoff_timer_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_POOL_POOL_H_
