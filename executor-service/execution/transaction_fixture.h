#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_TRANSACTION_FIXTURE_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_TRANSACTION_FIXTURE_H_

#include <memory>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/async/fake_clock.h"
#include "executor-service/execution/fake_database.h"
#include "executor-service/execution/transaction.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

inline constexpr char kReadSql[] = "SELECT name FROM item";
inline constexpr char kWriteSql[] = "UPDATE item SET name = $1";
// Keys of FakeDatabase::responses for the executor's own queries.
inline constexpr char kFinalStateKey[] = "pg_current_xact_id_if_assigned";
inline constexpr char kCountersKey[] = "pg_stat_get_xact_tuples_inserted";
inline constexpr char kCommitStatusKey[] = "pg_xact_status";

// Each plan has one statement, a timeout of 1000 ms and a byte limit of 64 KiB.
v1::Plan MakeReadPlan();
v1::Plan MakeWritePlan();
// A write that commits in one flush.
v1::Plan MakeBoundedWritePlan();
// A write that runs user code, and may change at most 10 rows in all.
v1::Plan MakeTrackedWritePlan();

// Returns the counters of the table public.item, for kCountersKey.
FakeResponse MakeCountersResponse(int updated_row_count);

// A database with one table, public.item. By default, the read returns the rows
// "a" and "b", and the write changes 2 rows directly and 3 indirectly.
struct TransactionFixture {
  TransactionFixture();

  // Returns a transaction that appends its result to `results`.
  std::shared_ptr<Transaction> CreateTransaction(v1::Plan plan,
                                                 bool is_catalog_stale = false);

  // Runs `plan` until every timeout has expired, and returns its first result.
  v1::Result RunPlan(v1::Plan plan, bool is_catalog_stale = false);

  // Sets `fault` at the first step of `plan` whose name starts with `prefix`,
  // and that follows the faults set so far.
  void InjectFault(const v1::Plan& plan, absl::string_view prefix, Fault fault);

  FakeClock clock;
  FakeDatabase database{clock};
  std::vector<v1::Result> results;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_TRANSACTION_FIXTURE_H_
