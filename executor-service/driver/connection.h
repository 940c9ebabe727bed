#ifndef POSTERN_EXECUTOR_SERVICE_DRIVER_CONNECTION_H_
#define POSTERN_EXECUTOR_SERVICE_DRIVER_CONNECTION_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/async/event_loop.h"

struct pg_result;

namespace postern::executor {

// One statement to send. The strings need only live until Send() returns.
struct Command {
  enum class Kind : uint8_t {
    kRun,
    kRunPrepared,  // The same SQL text is likely to be reused.
    // Like kRunPrepared, and binds the number of prepared statements to $1.
    kRunWithPreparedCount,
    kDescribe,  // Yields one result with the columns, and runs nothing.
  };

  const char* sql;
  Kind kind = Kind::kRun;
  std::vector<const char*> parameters;
  // If true, yields one result per row and then an empty result, so that memory
  // use is independent of the row count.
  bool use_single_row_mode = false;
  // If true, the server sends the results so far before it runs the next
  // command.
  bool flushes_results = false;
};

// The fields of an error from PostgreSQL or libpq. An absent field is empty.
// Any field may contain row data.
struct DatabaseError {
  absl::string_view severity;  // Not localized.
  absl::string_view sqlstate;
  absl::string_view primary_message;
  absl::string_view full_message;  // With severity, detail and hint.
  absl::string_view context;
  absl::string_view statement_position;
  absl::string_view source_function;
  absl::string_view schema_name;
  absl::string_view table_name;
  absl::string_view column_name;
  absl::string_view constraint_name;
};

// A PostgreSQL session that runs lists of commands, each list in one flush. Not
// thread-safe. Call on the event loop.
class Connection {
 public:
  // Receives the results of one flush, never from within Send(). Callbacks may
  // call any Connection method. Their arguments are valid only during the call.
  class Listener {
   public:
    virtual ~Listener() = default;
    // Receives a successful result of the command at `index` in the flush.
    virtual void OnResult(size_t index, const pg_result* result) = 0;
    // The command at `index` failed. The remaining commands yield no results.
    virtual void OnError(size_t index, const DatabaseError& error) = 0;
    // Called last. After an error `status` the connection is closed:
    // Unavailable: the connection was lost.
    // ResourceExhausted: one result was far larger than `max_row_bytes`.
    virtual void OnFlushEnd(const absl::Status& status) = 0;
  };

  // Names and values of session parameters.
  using Parameters = std::array<std::pair<const char*, std::string>, 4>;

  virtual ~Connection() = default;

  // Sends `commands`. Requires !is_busy(). `listener` must stay valid until
  // OnFlushEnd(), DiscardResults() or Close().
  virtual void Send(absl::Span<const Command> commands, size_t max_row_bytes,
                    Listener& listener) = 0;

  // Discards the remaining results of the flush, then runs `on_done`. Closes
  // the connection if the flush is slow, fails or leaves a transaction open.
  virtual void DiscardResults(Task on_done) = 0;

  // Closes the connection and cancels the running statement, with no further
  // call to the listener. The connection is never reused, so a late cancel
  // request cannot affect another caller's statement.
  virtual void Close() = 0;

  // Asks the server to cancel the running statement. The flush still ends as
  // usual, with or without an error, and the connection is never reused.
  virtual void RequestCancel() = 0;

  // Records the hash of the claims and settings under which user code runs
  // next. Returns true if the session may have cached plans for a different
  // identity.
  virtual bool SwitchIdentity(size_t identity_hash) = 0;

  virtual bool is_open() const = 0;
  // True from Send() until the flush ends.
  virtual bool is_busy() const = 0;
  virtual bool is_behind_pooler() const = 0;
  // The startup parameters and their values at connection time. RESET ALL loses
  // these values if a pooler applied them with SET.
  virtual const Parameters& startup_parameters() const = 0;
};

// Receives a connection or the connect error, whose message comes from libpq
// and is for the operator, not for agents.
using ConnectionCallback =
    absl::AnyInvocable<void(absl::StatusOr<std::shared_ptr<Connection>>)>;

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_DRIVER_CONNECTION_H_
