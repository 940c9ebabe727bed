#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_READ_BATCHER_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_READ_BATCHER_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "executor-service/execution/transaction.h"
#include "executor-service/pool/connection_source.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

// Runs the reads that are known to be fast in one flush and one read-only
// transaction: waking a backend costs several times as much as one such read. A
// read is known to be fast if it is a key read, or if its SQL has been fast on
// its own. Not thread-safe. Call on the event loop.
//
// Short lock and statement timeouts bound how long one read can delay the
// others. After any error, each incomplete read runs individually. No cancel
// request is sent for a batched read.
class ReadBatcher {
 public:
  ReadBatcher(Clock& clock, ConnectionSource& pool)
      : clock_(clock), pool_(pool) {}

  // Returns true if `plan` is one read that runs no user code, as the login and
  // under its settings.
  static bool CanBatch(const v1::Plan& plan);

  // Runs `read`, in a batch or individually. Requires CanBatch().
  void Add(std::shared_ptr<Transaction> read);

 private:
  class Batch;

  // What is known about one SQL text.
  struct History {
    absl::Duration min_duration = absl::InfiniteDuration();
    // It is not batched before this time, since it has slowed or failed a
    // batch.
    absl::Time penalty_end = absl::InfinitePast();
  };

  History& GetHistory(size_t sql_hash);
  void Penalize(const Transaction& read);
  void RunIndividually(Transaction& read);
  void SendPendingReads();

  Clock& clock_;
  ConnectionSource& pool_;
  absl::flat_hash_map<size_t, History>
      history_;  // Keyed by the hash of the SQL.
  std::vector<std::shared_ptr<Transaction>> pending_reads_;
  absl::Duration pending_duration_;  // The estimate for `pending_reads_`.
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_READ_BATCHER_H_
