#include "executor-service/driver/libpq_connection.h"

#include <postgresql/libpq-fe.h>
#include <sys/ioctl.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/async/event_loop.h"
#include "common/async/thread_pool.h"
#include "common/base/status_macros.h"
#include "common/libpq/connect.h"
#include "common/libpq/connection_string.h"
#include "executor-service/driver/connection.h"

namespace postern::executor {
namespace {

// Further statements run unprepared. After kMaxOverflowCount of those, the
// connection is replaced, which makes room for the current workload.
constexpr size_t kMaxPreparedStatements = 512;
constexpr size_t kMaxOverflowCount = 20000;
// A statement with longer SQL text runs unprepared.
constexpr size_t kMaxPreparedBytes = size_t{8} << 10;
// After this timeout, cancelling the statement and reconnecting is cheaper than
// waiting.
constexpr absl::Duration kDiscardTimeout = absl::Milliseconds(100);
constexpr absl::Duration kSecondCancelDelay = absl::Milliseconds(100);

struct Session {
  OwnedConnection connection;
  bool uses_pooler = false;
};

absl::StatusOr<Session> OpenSession(const ConnectionSettings& settings) {
  ASSIGN_OR_RETURN(OwnedConnection owned_connection, ConnectAndWait(settings));
  PGconn* connection = owned_connection.get();
  const OwnedResult pid(
      PQexec(connection, "SELECT pg_catalog.pg_backend_pid()"));
  if (PQntuples(pid.get()) != 1 || PQsetnonblocking(connection, 1) != 0 ||
      PQenterPipelineMode(connection) != 1) {
    return MakeConnectionError(connection);
  }
  return Session{
      std::move(owned_connection),
      PQgetvalue(pid.get(), 0, 0) != absl::StrCat(PQbackendPID(connection))};
}

// Blocks. Frees `cancel`, and closes `connection` unless it is null.
void CancelStatement(PGcancel* cancel, PGconn* connection) {
  std::array<char, 256> ignored_error{};
  PQcancel(cancel, ignored_error.data(), ignored_error.size());
  PQfinish(connection);
  // The server ignores a cancel request that arrives between two statements.
  absl::SleepFor(kSecondCancelDelay);
  PQcancel(cancel, ignored_error.data(), ignored_error.size());
  PQfreeCancel(cancel);
}

DatabaseError ReadErrorFields(const PGresult* result) {
  const auto get_field = [result](int code) {
    return absl::NullSafeStringView(PQresultErrorField(result, code));
  };
  return {.severity = get_field(PG_DIAG_SEVERITY_NONLOCALIZED),
          .sqlstate = get_field(PG_DIAG_SQLSTATE),
          .primary_message = get_field(PG_DIAG_MESSAGE_PRIMARY),
          .full_message = PQresultErrorMessage(result),
          .context = get_field(PG_DIAG_CONTEXT),
          .statement_position = get_field(PG_DIAG_STATEMENT_POSITION),
          .source_function = get_field(PG_DIAG_SOURCE_FUNCTION),
          .schema_name = get_field(PG_DIAG_SCHEMA_NAME),
          .table_name = get_field(PG_DIAG_TABLE_NAME),
          .column_name = get_field(PG_DIAG_COLUMN_NAME),
          .constraint_name = get_field(PG_DIAG_CONSTRAINT_NAME)};
}

}  // namespace

void LibpqConnection::Open(EventLoop& loop, const ConnectionSettings& settings,
                           ConnectionCallback on_opened) {
  ThreadPool::GetShared().Post([&loop, mailbox = loop.mailbox(), settings,
                                on_opened = std::move(on_opened)]() mutable {
    mailbox.Post([&loop, session = OpenSession(settings),
                  on_opened = std::move(on_opened)]() mutable {
      if (!session.ok()) return on_opened(session.status());
      auto connection = std::make_shared<LibpqConnection>(
          loop, session->connection.release(), session->uses_pooler);
      on_opened(std::move(connection));
    });
  });
}

LibpqConnection::LibpqConnection(EventLoop& loop, PGconn* connection,
                                 bool uses_pooler)
    : loop_(loop),
      connection_(connection),
      is_behind_pooler_(uses_pooler),
      watcher_(std::in_place, loop, PQsocket(connection)),
      discard_timer_(loop) {
  for (auto& [name, value] : startup_parameters_)
    value = std::string(
        absl::NullSafeStringView(PQparameterStatus(connection, name)));
  AwaitInput();  // Also while idle, to detect a server disconnect.
}

LibpqConnection::~LibpqConnection() { Close(); }

void LibpqConnection::Send(absl::Span<const Command> commands,
                           size_t max_row_bytes, Listener& listener) {
  listener_ = &listener;
  max_row_bytes_ = max_row_bytes;
  bool is_sent = is_open();
  for (size_t i = 0; is_sent && i < commands.size(); ++i) {
    is_sent =
        EnqueueCommand(commands[i], i) &&
        (!commands[i].flushes_results || PQsendFlushRequest(connection_) == 1);
  }
  pending_results_.emplace_back();
  if (is_sent && PQpipelineSync(connection_) == 1) {
    BeginNextResult();
    return Flush();
  }
  loop_.Defer([self = shared_from_this()] {
    self->Fail(absl::UnavailableError("The connection was closed."));
  });
}

bool LibpqConnection::EnqueueCommand(const Command& command, size_t index) {
  if (command.kind == Command::Kind::kDescribe) {
    pending_results_.push_back(
        {.index = index, .should_report_success = false});
    pending_results_.push_back({.index = index});
    return PQsendPrepare(connection_, "", command.sql, 0, nullptr) == 1 &&
           PQsendDescribePrepared(connection_, "") == 1;
  }
  auto statement_it = statement_names_.end();
  if (command.kind != Command::Kind::kRun && !is_behind_pooler_) {
    statement_it = statement_names_.find(command.sql);
    if (statement_it == statement_names_.end() && ShouldPrepare(command.sql)) {
      statement_it =
          statement_names_
              .emplace(command.sql, absl::StrCat("s", ++last_statement_number_))
              .first;

      pending_results_.push_back({.index = index,
                                  .should_report_success = false,
                                  .prepared_sql = command.sql});
      if (PQsendPrepare(connection_, statement_it->second.c_str(), command.sql,
                        0, nullptr) != 1) {
        return false;
      }
    }
  }
  pending_results_.push_back(
      {.index = index, .use_single_row_mode = command.use_single_row_mode});
  int parameter_count = static_cast<int>(command.parameters.size());
  const char* const* values = command.parameters.data();
  std::string prepared_count;
  const char* prepared_count_text = nullptr;
  if (command.kind == Command::Kind::kRunWithPreparedCount) {
    prepared_count = absl::StrCat(statement_names_.size());
    prepared_count_text = prepared_count.c_str();
    parameter_count = 1;
    values = &prepared_count_text;
  }
  return (statement_it == statement_names_.end()
              ? PQsendQueryParams(connection_, command.sql, parameter_count,
                                  nullptr, values, nullptr, nullptr, 0)
              : PQsendQueryPrepared(connection_, statement_it->second.c_str(),
                                    parameter_count, values, nullptr, nullptr,
                                    0)) == 1;
}

// Returns true from the second use of `sql`, so that single-use statements do
// not fill the prepared statement cache.
bool LibpqConnection::ShouldPrepare(absl::string_view sql) {
  if (seen_sql_hashes_.size() > 4 * kMaxPreparedStatements)
    seen_sql_hashes_.clear();
  if (sql.size() > kMaxPreparedBytes ||
      seen_sql_hashes_.insert(absl::HashOf(sql)).second)
    return false;
  const bool is_full = statement_names_.size() >= kMaxPreparedStatements;
  if (is_full) ++overflow_count_;
  return !is_full;
}

void LibpqConnection::DiscardResults(Task on_done) {
  listener_ = nullptr;
  on_discarded_ = std::move(on_done);
  if (!is_busy()) return EndFlush(absl::OkStatus());
  discard_timer_.Start(kDiscardTimeout, [this] {
    const std::shared_ptr<LibpqConnection> self = shared_from_this();
    Fail(absl::DeadlineExceededError(
        "Timed out waiting for discarded results."));
  });
}

void LibpqConnection::Close() {
  listener_ = nullptr;
  if (!is_open()) return pending_results_.clear();
  watcher_.reset();
  PGconn* connection = std::exchange(connection_, nullptr);
  if (is_busy() && PQstatus(connection) == CONNECTION_OK) {
    ThreadPool::GetShared().Post(
        [connection] { CancelStatement(PQgetCancel(connection), connection); });
  } else {
    PQfinish(connection);
  }
  pending_results_.clear();
}

void LibpqConnection::RequestCancel() {
  if (!is_open() || std::exchange(has_requested_cancel_, true)) return;
  ThreadPool::GetShared().Post([cancel = PQgetCancel(connection_)] {
    CancelStatement(cancel, nullptr);
  });
}

void LibpqConnection::Flush() {
  // A write error is reported by the next socket read.
  if (PQflush(connection_) != 1) return;
  watcher_->OnWritable([this] {
    const std::shared_ptr<LibpqConnection> self = shared_from_this();
    Flush();
    DeliverResults();  // PQflush() also reads input.
  });
}

void LibpqConnection::AwaitInput() {
  watcher_->OnReadable([this] {
    const std::shared_ptr<LibpqConnection> self = shared_from_this();
    ReadInput();
    if (is_open()) AwaitInput();
  });
}

void LibpqConnection::ReadInput() {
  // libpq buffers an entire row before returning it, so limit the bytes
  // received since the last result.
  if (int available_bytes = 0;
      partial_row_bytes_.has_value() &&
      ioctl(PQsocket(connection_), FIONREAD, &available_bytes) == 0) {
    if (*partial_row_bytes_ > max_row_bytes_) {
      return Fail(absl::ResourceExhaustedError("A row exceeds max_row_bytes."));
    }
    *partial_row_bytes_ += available_bytes;
  }
  if (PQconsumeInput(connection_) != 1)
    return Fail(MakeConnectionError(connection_));
  if (!is_busy()) {
    PQisBusy(connection_);  // Parses notices, to free the input buffer.
    return;
  }
  partial_row_bytes_ = partial_row_bytes_.value_or(0);
  DeliverResults();
}

void LibpqConnection::DeliverResults() {
  while (is_open() && is_busy() && PQisBusy(connection_) == 0) {
    partial_row_bytes_.reset();
    const OwnedResult result(PQgetResult(connection_));
    if (PQstatus(connection_) != CONNECTION_OK) {
      Fail(MakeConnectionError(connection_));
    } else if (result == nullptr) {
      pending_results_.pop_front();
      BeginNextResult();
    } else if (PQresultStatus(result.get()) == PGRES_PIPELINE_SYNC) {
      pending_results_.clear();
      EndFlush(absl::OkStatus());
    } else {
      DeliverResult(result.get());
    }
  }
}

void LibpqConnection::DeliverResult(const PGresult* result) {
  const PendingResult& pending_result = pending_results_.front();
  const ExecStatusType status = PQresultStatus(result);
  const bool has_failed = status == PGRES_FATAL_ERROR;
  const bool is_skipped = status == PGRES_PIPELINE_ABORTED;
  if (has_failed || is_skipped)
    statement_names_.erase(pending_result.prepared_sql);
  if (is_skipped || !(has_failed || pending_result.should_report_success))
    return;
  if (listener_ == nullptr) {
    if (has_failed) Fail(absl::AbortedError("A discarded command failed."));
  } else if (has_failed) {
    listener_->OnError(pending_result.index, ReadErrorFields(result));
  } else {
    listener_->OnResult(pending_result.index, result);
  }
}

void LibpqConnection::BeginNextResult() {
  if (is_busy() && pending_results_.front().use_single_row_mode)
    PQsetSingleRowMode(connection_);
}

void LibpqConnection::EndFlush(const absl::Status& status) {
  if (Listener* listener = std::exchange(listener_, nullptr)) {
    listener->OnFlushEnd(status);
  } else if (Task on_done = std::exchange(on_discarded_, nullptr)) {
    discard_timer_.Cancel();
    if (PQtransactionStatus(connection_) != PQTRANS_IDLE ||
        has_requested_cancel_ || overflow_count_ > kMaxOverflowCount) {
      Close();
    }
    on_done();
  }
}

void LibpqConnection::Fail(const absl::Status& status) {
  Listener* listener = listener_;
  Close();
  listener_ = listener;
  EndFlush(status);
}

}  // namespace postern::executor
