#include "executor-service/execution/lookup_statistics.h"

#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "executor-service/pool/connection_source.h"
#include "postgresql/libpq-fe.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {
namespace {

constexpr absl::Duration kRefreshInterval = absl::Seconds(10);
// An answer that is older is not used while it is refreshed.
constexpr absl::Duration kMaxAnswerAge = absl::Seconds(30);
constexpr size_t kMaxLookupCount = 4096;

// A column is selective if an index scan is the best plan for any value, or
// costs no more than planning does: the average value matches at most 100 rows,
// and the most common one at most 500. With ORDER BY and LIMIT, scanning
// another index wins only above the square root of the table's size. A table of
// up to 1,000 rows is fast under any plan.
constexpr char kSelectivitySql[] = R"(
  SELECT FROM pg_catalog.pg_stats, pg_catalog.pg_class c,
    LATERAL (SELECT CASE WHEN n_distinct < 0 THEN -1 / n_distinct
                         ELSE reltuples / GREATEST(n_distinct, 1) END) AS a (average_rows),
    LATERAL (SELECT GREATEST(most_common_freqs[1] * reltuples, average_rows)) AS m (max_rows)
  WHERE c.oid = $1 AND schemaname = $2 AND tablename = relname
    AND attname = ANY (pg_catalog.string_to_array($3, pg_catalog.chr(31))::pg_catalog.name[])
    AND (reltuples BETWEEN 0 AND 1000
         OR average_rows <= 100 AND max_rows <= 500 AND max_rows * max_rows <= reltuples))";

}  // namespace

class LookupStatistics::Query : public std::enable_shared_from_this<Query>,
                                private Connection::Listener {
 public:
  Query(LookupStatistics& statistics, std::string key)
      : statistics_(statistics),
        key_(std::move(key)),
        timer_(statistics.clock_.CreateTimer()) {}

  void Start(const v1::IndexLookup& lookup, const std::string& schema_name) {
    self_ = shared_from_this();
    statistics_.pool_.Acquire(
        "",
        [this, oid = std::to_string(lookup.relation_oid()), schema_name,
         columns = absl::StrJoin(lookup.columns(), "\x1f")](auto connection) {
          if (!connection.ok()) return Finish();
          connection_ = *std::move(connection);
          timer_->Start(kRefreshInterval, [this] { Finish(); });
          connection_->Send(
              {{kSelectivitySql,
                Command::Kind::kRun,
                {oid.c_str(), schema_name.c_str(), columns.c_str()}}},
              std::numeric_limits<size_t>::max(), *this);
        });
  }

 private:
  void OnResult(size_t /*index*/, const PGresult* result) override {
    is_selective_ = PQntuples(result) > 0;
  }
  void OnError(size_t /*index*/, const DatabaseError& /*error*/) override {}
  void OnFlushEnd(const absl::Status& /*status*/) override { Finish(); }

  void Finish() {
    const std::shared_ptr<Query> self = std::move(self_);
    statistics_.entries_[key_].is_selective = is_selective_;
    if (connection_ != nullptr) statistics_.pool_.Release(connection_);
  }

  LookupStatistics& statistics_;
  const std::string key_;
  const std::unique_ptr<Clock::Timer> timer_;
  std::shared_ptr<Query> self_;
  std::shared_ptr<Connection> connection_;
  bool is_selective_ = false;
};

bool LookupStatistics::IsSelective(const v1::IndexLookup& lookup,
                                   const Schema& schema) {
  const v1::Relation* relation = schema.FindRelation(lookup.relation_oid());
  if (relation == nullptr) return false;
  if (entries_.size() >= kMaxLookupCount) entries_.clear();
  std::string key = lookup.SerializeAsString();
  Entry& entry = entries_[key];
  const absl::Duration age = clock_.Now() - entry.query_time;
  entry.is_selective &= age <= kMaxAnswerAge;
  const bool is_selective = entry.is_selective;
  if (age > kRefreshInterval) {
    entry.query_time = clock_.Now();
    std::make_shared<Query>(*this, std::move(key))
        ->Start(lookup, relation->schema());
  }
  return is_selective;
}

}  // namespace postern::executor
