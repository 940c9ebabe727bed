#include "executor-service/execution/read_batcher.h"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "executor-service/driver/connection.h"
#include "executor-service/encoding/result_writer.h"
#include "executor-service/execution/session_commands.h"
#include "executor-service/execution/transaction.h"
#include "executor-service/pool/connection_source.h"

namespace postern::executor {
namespace {

using Reads = std::vector<std::shared_ptr<Transaction>>;

constexpr size_t kMaxBatchSize = 32;
constexpr size_t kMaxHistorySize = 8192;
// A read is fast up to this duration, and a batch is full at this sum of
// durations.
constexpr absl::Duration kFastDuration = absl::Milliseconds(2);
constexpr absl::Duration kMaxBatchDuration = absl::Milliseconds(6);
constexpr uint32_t kStatementTimeoutMs = 50;
// The reads of a batch that takes longer are penalized.
constexpr absl::Duration kSlowBatchDuration = absl::Milliseconds(100);
constexpr absl::Duration kPenaltyDuration = absl::Seconds(2);
constexpr char kSetLockTimeoutSql[] =
    "SELECT WHERE pg_catalog.set_config('lock_timeout', '5', true) IS NULL";
// Client-side timeout for an unresponsive server.
constexpr absl::Duration kBatchTimeout = absl::Seconds(1);

size_t HashSql(const Transaction& read) {
  return absl::HashOf(read.plan().statements(0).sql());
}

}  // namespace

class ReadBatcher::Batch : public std::enable_shared_from_this<Batch>,
                           private Connection::Listener {
 public:
  Batch(ReadBatcher& batcher, Reads reads)
      : batcher_(batcher),
        clock_(batcher.clock_),
        pool_(batcher.pool_),
        reads_(std::move(reads)),
        timeout_timer_(clock_.CreateTimer()) {}

  void Start() {
    self_ = shared_from_this();
    pool_.Acquire("", [this](auto connection) {
      if (!connection.ok()) return RunRemainingIndividually();
      connection_ = *std::move(connection);
      SendReads();
    });
  }

 private:
  void SendReads() {
    // A batched read runs no code that can access the claims.
    const Schema& schema = reads_.back()->schema();
    const std::string timeout =
        std::to_string(schema.ClampTimeout(kStatementTimeoutMs));
    std::vector<Command> commands;
    AppendSettings(schema, v1::Plan::default_instance(), timeout, commands);
    commands.push_back({kSetLockTimeoutSql, Command::Kind::kRunPrepared});
    absl::flat_hash_set<absl::string_view> schema_checks = {""};
    for (const auto& read : reads_) {
      if (schema_checks.insert(read->schema_check_sql()).second)
        commands.push_back(
            {read->schema_check_sql().c_str(), Command::Kind::kRunPrepared});
    }
    first_read_index_ = commands.size();
    size_t max_row_bytes = 0;
    for (const auto& read : reads_) {
      commands.push_back(MakeStatementCommand(read->plan().statements(0)));
      commands.back().use_single_row_mode = false;
      max_row_bytes = std::max(max_row_bytes, read->max_row_bytes());
    }
    timeout_timer_->Start(kBatchTimeout,
                          [this] { RunRemainingIndividually(); });
    send_time_ = clock_.Now();
    connection_->Send(commands, max_row_bytes, *this);
  }

  void OnResult(size_t index, const PGresult* result) override {
    if (index < first_read_index_) return;
    std::shared_ptr<Transaction>& read = reads_[index - first_read_index_];
    if (clock_.Now() - send_time_ > kSlowBatchDuration)
      batcher_.Penalize(*read);
    ResultWriter writer(read->plan(), read->schema().encoders());
    if (!writer.SetColumns(read->plan().statements(0), result))
      return batcher_.Penalize(*read);
    writer.AddRows(result);
    if (writer.has_ambiguous_page_end()) return;
    writer.EndStatement("");
    v1::Result read_result;
    std::move(writer).Finish(clock_.Now(), read_result);
    std::exchange(read, nullptr)->Finish(read_result);
  }

  // A read that fails reports its error when it runs individually.
  void OnError(size_t index, const DatabaseError& error) override {
    if (index < first_read_index_) {
      connection_->Close();  // As schema_check.h requires.
      return RunRemainingIndividually();
    }
    const bool is_timeout =
        error.sqlstate == "57014" || error.sqlstate == "55P03";
    if (is_timeout) batcher_.Penalize(*reads_[index - first_read_index_]);
  }

  void OnFlushEnd(const absl::Status& status) override {
    for (const auto& read : reads_) {
      if (read != nullptr && absl::IsResourceExhausted(status))
        batcher_.Penalize(*read);
    }
    RunRemainingIndividually();
  }

  void RunRemainingIndividually() {
    const std::shared_ptr<Batch> self = std::move(self_);
    if (connection_ != nullptr) pool_.Release(connection_);
    for (const auto& read : reads_) {
      if (read != nullptr) read->Run();
    }
  }

  ReadBatcher& batcher_;
  Clock& clock_;
  ConnectionSource& pool_;
  Reads reads_;  // Completed reads are null.
  const std::unique_ptr<Clock::Timer> timeout_timer_;
  std::shared_ptr<Batch> self_;
  std::shared_ptr<Connection> connection_;
  size_t first_read_index_ = 0;
  absl::Time send_time_;
};

bool ReadBatcher::CanBatch(const v1::Plan& plan) {
  const v1::SessionContext& session = plan.session();
  return !plan.is_write() && !plan.runs_user_code() &&
         plan.statements_size() == 1 &&
         plan.statements(0).purpose() == v1::STATEMENT_PURPOSE_UNSPECIFIED &&
         plan.result_spec().format() != v1::RESULT_FORMAT_VALIDATION &&
         plan.limits().timeout_ms() >= kStatementTimeoutMs &&
         session.database_role().empty() && session.settings().empty() &&
         !session.uses_extension_schemas();
}

void ReadBatcher::Add(std::shared_ptr<Transaction> read) {
  const History& history = GetHistory(HashSql(*read));
  const absl::Duration duration =
      read->plan().is_key_read() ? absl::ZeroDuration() : history.min_duration;
  if (duration > kFastDuration || clock_.Now() < history.penalty_end)
    return RunIndividually(*read);
  if (pending_reads_.empty()) clock_.Defer([this] { SendPendingReads(); });
  pending_reads_.push_back(std::move(read));
  pending_duration_ += duration;
  if (pending_reads_.size() == kMaxBatchSize ||
      pending_duration_ >= kMaxBatchDuration)
    SendPendingReads();
}

ReadBatcher::History& ReadBatcher::GetHistory(size_t sql_hash) {
  if (history_.size() >= kMaxHistorySize) history_.clear();
  return history_[sql_hash];
}

void ReadBatcher::Penalize(const Transaction& read) {
  GetHistory(HashSql(read)) = {.penalty_end = clock_.Now() + kPenaltyDuration};
}

// The duration of a flush includes waiting, so its minimum is the best
// estimate.
void ReadBatcher::RunIndividually(Transaction& read) {
  read.OnTimed([this, sql_hash = HashSql(read)](absl::Duration duration) {
    History& history = GetHistory(sql_hash);
    history.min_duration = std::min(history.min_duration, duration);
  });
  read.Run();
}

void ReadBatcher::SendPendingReads() {
  Reads reads = std::exchange(pending_reads_, {});
  pending_duration_ = absl::ZeroDuration();
  if (reads.size() == 1) RunIndividually(*reads.front());
  if (reads.size() > 1)
    std::make_shared<Batch>(*this, std::move(reads))->Start();
}

}  // namespace postern::executor
