#ifndef POSTERN_EXECUTOR_SERVICE_DRIVER_LIBPQ_CONNECTION_H_
#define POSTERN_EXECUTOR_SERVICE_DRIVER_LIBPQ_CONNECTION_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/async/event_loop.h"
#include "common/libpq/connection_string.h"
#include "executor-service/driver/connection.h"

struct pg_conn;
struct pg_result;

namespace postern::executor {

// A Connection over non-blocking libpq in pipeline mode. Sends each command as
// a separate protocol message, and prepares the commands that recur.
class LibpqConnection final
    : public Connection,
      public std::enable_shared_from_this<LibpqConnection> {
 public:
  // Connects on a separate thread, since libpq's DNS lookup blocks.
  static void Open(EventLoop& loop, const ConnectionSettings& settings,
                   ConnectionCallback on_opened);

  // Takes a connection in non-blocking pipeline mode. Use Open().
  LibpqConnection(EventLoop& loop, pg_conn* connection, bool uses_pooler);
  ~LibpqConnection() override;

  void Send(absl::Span<const Command> commands, size_t max_row_bytes,
            Listener& listener) override;
  void DiscardResults(Task on_done) override;
  void Close() override;
  void RequestCancel() override;
  bool SwitchIdentity(size_t identity_hash) override {
    return std::exchange(identity_hash_, identity_hash) != identity_hash ||
           is_behind_pooler_;
  }

  bool is_open() const override { return connection_ != nullptr; }
  bool is_busy() const override { return !pending_results_.empty(); }
  bool is_behind_pooler() const override { return is_behind_pooler_; }
  const Parameters& startup_parameters() const override {
    return startup_parameters_;
  }

 private:
  // A result that has not yet been received from the server.
  struct PendingResult {
    size_t index = 0;
    bool use_single_row_mode = false;
    bool should_report_success = true;
    std::string prepared_sql;  // The SQL, if this is a named Parse.
  };

  bool EnqueueCommand(const Command& command, size_t index);
  bool ShouldPrepare(absl::string_view sql);
  void Flush();
  void AwaitInput();
  void ReadInput();
  void DeliverResults();
  void DeliverResult(const pg_result* result);
  void BeginNextResult();
  void EndFlush(const absl::Status& status);
  void Fail(const absl::Status& status);

  EventLoop& loop_;
  pg_conn* connection_;
  // A pooler may assign each transaction a different session, so named prepared
  // statements cannot be used.
  const bool is_behind_pooler_;
  Parameters startup_parameters_ = {{{"client_encoding", ""},
                                     {"TimeZone", ""},
                                     {"DateStyle", ""},
                                     {"application_name", ""}}};
  size_t identity_hash_ = 0;
  std::optional<SocketWatcher> watcher_;
  // Keyed by SQL.
  absl::flat_hash_map<std::string, std::string> statement_names_;

  absl::flat_hash_set<size_t> seen_sql_hashes_;  // Hashes of SQL.
  uint64_t last_statement_number_ = 0;
  // Runs of recurring statements that found `statement_names_` full.
  size_t overflow_count_ = 0;
  bool has_requested_cancel_ = false;

  std::deque<PendingResult> pending_results_;  // The last is for the Sync.
  Listener* listener_ = nullptr;
  size_t max_row_bytes_ = 0;
  std::optional<size_t> partial_row_bytes_;
  Task on_discarded_;
  Timer discard_timer_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_DRIVER_LIBPQ_CONNECTION_H_
