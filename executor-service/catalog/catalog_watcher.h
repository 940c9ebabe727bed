#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_WATCHER_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_WATCHER_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/async/event_loop.h"
#include "common/libpq/connection_string.h"
#include "executor-service/catalog/catalog_reader.h"
#include "executor-service/driver/connection.h"
#include "proto/executor/v1/catalog.pb.h"

namespace postern::executor {

// Polls the database each second on a dedicated connection, and reloads the
// catalog when it may have changed. Not thread-safe. Call on the event loop.
class CatalogWatcher : private Connection::Listener {
 public:
  // Called after each poll, with the catalog if it was reloaded. An error
  // message is for the operator, not for agents.
  using Observer =
      std::function<void(const absl::Status&, std::optional<v1::Catalog>)>;

  // Starts the first poll.
  CatalogWatcher(EventLoop& loop, ConnectionSettings settings,
                 Observer observer);

  // Do not destroy this object while this is true and the event loop is
  // running.
  bool is_connecting() const { return is_connecting_; }

  // Starts the next poll now, unless one is in progress.
  void PollNow();

 private:
  void Poll();
  void SendCommands(absl::Span<const Command> commands);
  void OnResult(size_t index, const pg_result* result) override;
  void OnError(size_t index, const DatabaseError& error) override;
  void OnFlushEnd(const absl::Status& status) override;
  void EndPoll(const absl::Status& status, std::optional<v1::Catalog> catalog);

  EventLoop& loop_;
  const ConnectionSettings settings_;
  const Observer observer_;
  std::shared_ptr<Connection> connection_;
  bool is_connecting_ = false;
  bool is_polling_ = false;
  Timer timer_;
  absl::Status error_;
  std::string marker_;
  std::string last_read_marker_;
  std::string settings_marker_;
  std::string initial_settings_marker_;
  std::optional<CatalogReader> reader_;  // Set while the catalog is being read.
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_WATCHER_H_
