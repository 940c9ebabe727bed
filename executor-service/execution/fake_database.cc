#include "executor-service/execution/fake_database.h"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/async/event_loop.h"
#include "common/libpq/connect.h"
#include "executor-service/driver/connection.h"

namespace postern::executor {
namespace {

constexpr char kSync[] = "SYNC";

// Returns a result with the columns and command tag of `response`, and `rows`.
OwnedResult MakeResult(ExecStatusType status, FakeResponse response,
                       absl::Span<const std::vector<std::string>> rows) {
  OwnedResult result(PQmakeEmptyPGresult(nullptr, status));
  std::vector<PGresAttDesc> columns;
  columns.reserve(response.column_names.size());
  for (std::string& name : response.column_names)
    columns.push_back({.name = name.data(), .typid = response.column_type_oid});
  const int column_count = static_cast<int>(columns.size());
  PQsetResultAttrs(result.get(), column_count, columns.data());
  for (std::vector<std::string> row : rows) {
    const int row_index = PQntuples(result.get());
    for (int i = 0; i < column_count; ++i) {
      PQsetvalue(result.get(), row_index, i, row[i].data(),
                 static_cast<int>(row[i].size()));
    }
  }
  // libpq has no setter for the tag, but returns the result's own buffer, which
  // holds 64 bytes.
  char* tag = PQcmdStatus(result.get());
  tag[response.command_tag.copy(tag, 63)] = '\0';
  return result;
}

}  // namespace

class FakeDatabase::FakeConnection final
    : public Connection,
      public std::enable_shared_from_this<FakeConnection> {
 public:
  explicit FakeConnection(FakeDatabase& database) : database_(database) {}

  void Send(absl::Span<const Command> commands, size_t /*max_row_bytes*/,
            Listener& listener) override {
    History& history = database_.history_;
    listener_ = &listener;
    for (const Command& command : commands) {
      const bool is_describe = command.kind == Command::Kind::kDescribe;
      pending_steps_.push_back({command.sql, pending_steps_.size(), is_describe,
                                command.use_single_row_mode});
      if (!is_describe) history.sent_sql.emplace_back(command.sql);
      if (pending_steps_.back().sql == "COMMIT" && database_.has_faulted_)
        history.is_commit_sent_after_fault = true;
    }
    pending_steps_.push_back({kSync});
    ScheduleStep();
  }

  void DiscardResults(Task on_done) override {
    listener_ = nullptr;
    on_discarded_ = std::move(on_done);
    if (is_stalled_) Close();
    if (!is_busy()) EndFlush(absl::OkStatus());
  }

  void Close() override {
    listener_ = nullptr;
    is_open_ = false;
    is_in_block_ = false;
    pending_steps_.clear();
  }

  void RequestCancel() override { is_cancel_requested_ = true; }

  bool SwitchIdentity(size_t /*identity_hash*/) override { return true; }
  bool is_open() const override { return is_open_; }
  bool is_busy() const override { return !pending_steps_.empty(); }
  bool is_behind_pooler() const override { return false; }
  const Parameters& startup_parameters() const override { return parameters_; }

 private:
  struct Step {
    std::string sql;
    size_t index = 0;
    bool is_describe = false;
    bool use_single_row_mode = false;
  };

  void ScheduleStep() {
    database_.clock_.Defer([self = shared_from_this()] {
      if (self->is_busy()) self->RunStep();
    });
  }

  void RunStep() {
    if (!is_open_) return Fail(absl::UnavailableError("closed"));
    const Step step = pending_steps_.front();
    const std::optional<Fault> fault = database_.BeginStep(step.sql);
    if (!is_open_) return;  // Closed by the cancellation.
    if (fault.has_value()) return ApplyFault(*fault, step);
    if (std::exchange(is_cancel_requested_, false))
      return ApplyFault(Fault::kSqlError, step);
    pending_steps_.pop_front();
    if (step.sql == kSync) return EndFlush(absl::OkStatus());
    ScheduleStep();
    UpdateTransactionState(step.sql);
    if (step.sql == "COMMIT") database_.history_.is_commit_confirmed = true;
    DeliverResponse(step);
  }

  void ApplyFault(Fault fault, const Step& step) {
    if (fault == Fault::kTimeout) {
      is_stalled_ = true;
      // A real connection limits the time that it discards results.
      if (listener_ == nullptr) Fail(absl::DeadlineExceededError("stalled"));
      return;
    }
    if (fault == Fault::kOversizedRow)
      return Fail(absl::ResourceExhaustedError("oversized row"));
    if (fault == Fault::kResponseLoss) UpdateTransactionState(step.sql);
    if (listener_ != nullptr && step.sql != kSync) {
      if (fault == Fault::kSqlError) {
        // A failed COMMIT rolls back.
        if (step.sql == "COMMIT") is_in_block_ = false;
        pending_steps_ = {{kSync}};
        ScheduleStep();
        return listener_->OnError(step.index, database_.sql_error);
      }
      if (fault == Fault::kFatalError)
        listener_->OnError(step.index,
                           {.severity = "FATAL", .sqlstate = "57P01"});
    }
    if (is_open_) Fail(absl::UnavailableError("connection lost"));
  }

  void UpdateTransactionState(const std::string& sql) {
    if (sql == "COMMIT" && is_in_block_) ++database_.history_.commit_count;
    if (sql == "BEGIN") is_in_block_ = true;
    if (sql == "COMMIT" || sql == "ROLLBACK") is_in_block_ = false;
  }

  void DeliverResponse(const Step& step) {
    const FakeResponse response =
        database_.TakeResponse(step.sql, !step.is_describe);
    absl::Span<const std::vector<std::string>> rows;
    if (!step.is_describe) rows = response.rows;
    for (; step.use_single_row_mode && !rows.empty(); rows.remove_prefix(1))
      Deliver(step, MakeResult(PGRES_SINGLE_TUPLE, response, rows.first(1)));
    const bool has_tuples = !step.is_describe && !response.column_names.empty();
    Deliver(step, MakeResult(has_tuples ? PGRES_TUPLES_OK : PGRES_COMMAND_OK,
                             response, rows));
  }

  void Deliver(const Step& step, const OwnedResult& result) {
    if (listener_ != nullptr) listener_->OnResult(step.index, result.get());
  }

  void EndFlush(const absl::Status& status) {
    if (Listener* listener = std::exchange(listener_, nullptr)) {
      listener->OnFlushEnd(status);
    } else if (Task on_done = std::exchange(on_discarded_, nullptr)) {
      if (is_in_block_) {
        ++database_.history_.abandoned_block_count;
        Close();
      }
      on_done();
    }
  }

  void Fail(const absl::Status& status) {
    Listener* listener = listener_;
    Close();
    listener_ = listener;
    EndFlush(status);
  }

  FakeDatabase& database_;
  const Parameters parameters_ = {{{"a", ""}, {"b", ""}, {"c", ""}, {"d", ""}}};
  std::deque<Step> pending_steps_;
  Listener* listener_ = nullptr;
  Task on_discarded_;
  bool is_open_ = true;
  bool is_in_block_ = false;
  bool is_stalled_ = false;
  bool is_cancel_requested_ = false;
};

ConnectionSource::RequestId FakeDatabase::Acquire(
    const std::string& /*caller*/, ConnectionCallback on_acquired) {
  const RequestId request_id = ++last_request_id_;
  pending_requests_.insert(request_id);
  clock_.Defer([this, request_id,
                on_acquired = std::move(on_acquired)]() mutable {
    const std::optional<Fault> fault = BeginStep("ACQUIRE");
    if (fault == Fault::kTimeout || pending_requests_.erase(request_id) == 0)
      return;
    if (fault.has_value())
      return on_acquired(absl::UnavailableError("too many clients"));
    ++history_.leased_count;
    on_acquired(std::make_shared<FakeConnection>(*this));
  });
  return request_id;
}

void FakeDatabase::CancelAcquire(RequestId request_id) {
  pending_requests_.erase(request_id);
}

void FakeDatabase::Release(const std::shared_ptr<Connection>& connection) {
  connection->DiscardResults([this] { --history_.leased_count; });
}

int FakeDatabase::CountSent(absl::string_view prefix) const {
  return static_cast<int>(std::ranges::count_if(
      history_.sent_sql,
      [&](const std::string& sql) { return absl::StartsWith(sql, prefix); }));
}

std::optional<Fault> FakeDatabase::BeginStep(const std::string& name) {
  const auto fault = faults.find(history_.steps.size());
  history_.steps.push_back(name);
  if (fault == faults.end()) return std::nullopt;
  has_faulted_ = true;
  if (fault->second != Fault::kCancel) return fault->second;
  on_cancel();
  return std::nullopt;
}

FakeResponse FakeDatabase::TakeResponse(const std::string& sql,
                                        bool should_consume) {
  for (auto& [substring, queue] : responses) {
    if (!absl::StrContains(sql, substring)) continue;
    FakeResponse response = queue.front();
    if (should_consume && queue.size() > 1) queue.pop_front();
    return response;
  }
  if (!absl::StrContains(sql, "pg_xact_status")) return {};
  return {{"status"}, {{history_.commit_count > 0 ? "committed" : "aborted"}}};
}

}  // namespace postern::executor
