#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_FAKE_DATABASE_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_FAKE_DATABASE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/async/clock.h"
#include "common/async/event_loop.h"
#include "executor-service/driver/connection.h"
#include "executor-service/pool/connection_source.h"

namespace postern::executor {

inline constexpr uint32_t kTextOid = 25;

// The successful response to one command.
struct FakeResponse {
  std::vector<std::string> column_names;
  std::vector<std::vector<std::string>> rows;
  std::string command_tag;
  uint32_t column_type_oid = kTextOid;
};

enum class Fault : uint8_t {
  kSqlError,        // The command fails, or no connection can be opened.
  kFatalError,      // The server reports an error and ends the session.
  kConnectionLoss,  // The connection is lost before the command runs.
  kResponseLoss,    // The connection is lost after the command has run.
  kTimeout,         // The step never completes.
  kCancel,          // FakeDatabase::on_cancel runs, and the step proceeds.
  kOversizedRow,    // The connection reports ResourceExhausted.
};

// A connection source and the server behind it. Each step (an acquisition, a
// command, the end of a flush) runs as a separate task of the clock, and can
// have a fault. Each acquisition opens a new connection.
class FakeDatabase final : public ConnectionSource {
 public:
  // What happened, for assertions.
  struct History {
    // "ACQUIRE", "SYNC" or the SQL of a command.
    std::vector<std::string> steps;
    std::vector<std::string> sent_sql;  // Without commands that only describe.
    int commit_count = 0;
    bool is_commit_confirmed = false;  // A listener got the result of COMMIT.
    bool is_commit_sent_after_fault = false;
    // Connections that were released open and inside a transaction block.
    int abandoned_block_count = 0;
    int leased_count = 0;
    int retire_count = 0;
  };

  explicit FakeDatabase(Clock& clock) : clock_(clock) {}

  RequestId Acquire(const std::string& caller,
                    ConnectionCallback on_acquired) override;
  void CancelAcquire(RequestId request_id) override;
  void Release(const std::shared_ptr<Connection>& connection) override;
  void RetireConnections() override { ++history_.retire_count; }
  int max_connections() const override { return 4; }

  const History& history() const { return history_; }
  size_t pending_request_count() const { return pending_requests_.size(); }
  // Returns the number of sent commands whose SQL starts with `prefix`.
  int CountSent(absl::string_view prefix) const;

  // Keyed by a substring of the SQL; the first matching key applies. Each run
  // of a command consumes a response, except the last one.
  std::map<std::string, std::deque<FakeResponse>> responses;
  std::map<size_t, Fault> faults;  // Keyed by index in History::steps.
  // Reported for Fault::kSqlError.
  DatabaseError sql_error = {.severity = "ERROR",
                             .sqlstate = "23505",
                             .primary_message = "duplicate key secret"};
  Task on_cancel;

 private:
  class FakeConnection;

  // Records a step. Returns its fault, unless that is kCancel, which is applied
  // here.
  std::optional<Fault> BeginStep(const std::string& name);
  FakeResponse TakeResponse(const std::string& sql, bool should_consume);

  Clock& clock_;
  History history_;
  bool has_faulted_ = false;
  RequestId last_request_id_ = 0;
  std::set<RequestId> pending_requests_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_FAKE_DATABASE_H_
