#ifndef POSTERN_EXECUTOR_SERVICE_POOL_CONNECTION_SOURCE_H_
#define POSTERN_EXECUTOR_SERVICE_POOL_CONNECTION_SOURCE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "executor-service/driver/connection.h"

namespace postern::executor {

// Leases the connections to one database, each to one user at a time. Not
// thread-safe. Call on the event loop.
class ConnectionSource {
 public:
  using RequestId = uint64_t;

  virtual ~ConnectionSource() = default;

  // Calls `on_acquired`, possibly synchronously, with a connection or the
  // connect error. Return the connection with Release(). `caller` is empty for
  // short operations that belong to no single principal.
  virtual RequestId Acquire(const std::string& caller,
                            ConnectionCallback on_acquired) = 0;

  // Cancels the request `request_id` if it is still pending.
  virtual void CancelAcquire(RequestId request_id) = 0;

  // Takes `connection` back in any state, and discards its pending results. It
  // is reused only when idle and outside a transaction.
  virtual void Release(const std::shared_ptr<Connection>& connection) = 0;

  // Prevents reuse of all current connections, which discards the statements
  // prepared for an earlier schema.
  virtual void RetireConnections() = 0;

  virtual int max_connections() const = 0;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_POOL_CONNECTION_SOURCE_H_
