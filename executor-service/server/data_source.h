#ifndef POSTERN_EXECUTOR_SERVICE_SERVER_DATA_SOURCE_H_
#define POSTERN_EXECUTOR_SERVICE_SERVER_DATA_SOURCE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "common/async/event_loop.h"
#include "common/libpq/connection_string.h"
#include "common/rpc/server.h"
#include "executor-service/catalog/catalog_watcher.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/execution/lookup_statistics.h"
#include "executor-service/execution/read_batcher.h"
#include "executor-service/pool/pool.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

// The connection pool and catalog of one database. Not thread-safe. Call on the
// event loop.
class DataSource {
 public:
  // Starts to read the catalog. `on_poll` runs after each attempt.
  DataSource(EventLoop& loop, const ConnectionSettings& settings, Task on_poll);

  // Null until the catalog has been read once.
  const Schema* schema() const { return schema_.get(); }
  // Returns nullopt until the first poll has ended. An error message is for the
  // operator.
  const std::optional<absl::Status>& last_poll_status() const {
    return last_poll_status_;
  }
  // Returns true if this object can be destroyed while the event loop is
  // running.
  bool idle() const {
    return in_flight_transaction_count_ == 0 && pool_.idle() &&
           !watcher_.is_connecting();
  }

  // Retires the pooled connections and tests a new connection. An error passed
  // to `on_done` carries a Failure.
  void Reconnect(absl::AnyInvocable<void(const absl::Status&)> on_done);

  // Executes `plan`. Requires a non-null schema().
  void Execute(v1::Plan plan, const rpc::Responder& responder);

 private:
  void OnPoll(const absl::Status& status, std::optional<v1::Catalog> catalog);

  EventLoopClock clock_;
  Task on_poll_;
  int in_flight_transaction_count_ = 0;
  Pool pool_;
  ReadBatcher read_batcher_{clock_, pool_};
  LookupStatistics lookup_statistics_{clock_, pool_};
  std::shared_ptr<const Schema> schema_;
  std::optional<absl::Status> last_poll_status_;
  absl::Time first_poll_failure_time_ = absl::InfiniteFuture();
  absl::Time last_reconnect_time_ = absl::InfinitePast();
  CatalogWatcher watcher_;
};

// The data sources of one version of the config, by provider.
using Providers = std::map<std::string, std::shared_ptr<DataSource>>;

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_SERVER_DATA_SOURCE_H_
