#include "executor-service/execution/change_tracker.h"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status_macros.h"
#include "common/results/failure.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "executor-service/execution/errors.h"

namespace postern::executor {
namespace {

// Both queries return a table's OID and its three counters. A row with OID 0
// means that track_counts is off.
constexpr char kListedTablesSql[] = R"(
SELECT t, pg_catalog.pg_stat_get_xact_tuples_inserted(t),
       pg_catalog.pg_stat_get_xact_tuples_updated(t),
       pg_catalog.pg_stat_get_xact_tuples_deleted(t)
FROM pg_catalog.unnest((SELECT $1::pg_catalog.oid[])) AS t
UNION ALL SELECT 0::pg_catalog.oid, 0, 0, 0
WHERE NOT pg_catalog.current_setting('track_counts')::pg_catalog.bool)";

constexpr char kAllTablesSql[] = R"(
SELECT * FROM (
  SELECT oid, pg_catalog.pg_stat_get_xact_tuples_inserted(oid) AS inserted,
         pg_catalog.pg_stat_get_xact_tuples_updated(oid) AS updated,
         pg_catalog.pg_stat_get_xact_tuples_deleted(oid) AS deleted
  FROM pg_catalog.pg_class
  WHERE relkind = 'r' AND oid >= 16384 AND relpersistence <> 't' OFFSET 0
) AS t WHERE inserted + updated + deleted > 0
UNION ALL SELECT 0::pg_catalog.oid, 0, 0, 0
WHERE NOT pg_catalog.current_setting('track_counts')::pg_catalog.bool)";

// Returns each relation that the transaction locked for a write, and whether
// the relation was dropped or has a new relfilenode, as after TRUNCATE.
constexpr char kWriteLocksSql[] = R"(
SELECT relation, mode = 'AccessExclusiveLock' AND (
  SELECT relfilenode <> oid AND pg_catalog.age(xmin) <= 0
  FROM pg_catalog.pg_class WHERE oid = relation) IS NOT FALSE
FROM pg_catalog.pg_lock_status()
WHERE pid = pg_catalog.pg_backend_pid() AND locktype = 'relation'
  AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock'))";

int64_t ReadInteger(const PGresult* result, int row, int column) {
  return std::strtoll(PQgetvalue(result, row, column), nullptr, 10);
}

}  // namespace

ChangeTracker::ChangeTracker(const v1::ChangeTracking& tracking,
                             const Schema& schema)
    : tracking_(tracking),
      schema_(schema),
      table_oids_(
          absl::StrCat("{", absl::StrJoin(tracking.table_oids(), ","), "}")) {}

Command ChangeTracker::MakeCountersCommand() const {
  if (tracking_.table_oids().empty())
    return {kAllTablesSql, Command::Kind::kRunPrepared};
  return {kListedTablesSql, Command::Kind::kRunPrepared, {table_oids_.c_str()}};
}

void ChangeTracker::AppendBaselineCommands(std::vector<Command>& commands) {
  for (const v1::Truncation& truncation : tracking_.truncations()) {
    if (truncation.count_sql().empty()) continue;
    count_commands_[commands.size()] = &truncation;
    commands.push_back({truncation.count_sql().c_str()});
  }
  baseline_index_ = commands.size();
  commands.push_back(MakeCountersCommand());
}

void ChangeTracker::AppendFinalCommands(std::vector<Command>& commands) {
  final_index_ = commands.size();
  commands.push_back(MakeCountersCommand());
  if (!tracking_.table_oids().empty()) return;
  locks_index_ = commands.size();
  commands.push_back({kWriteLocksSql});
}

void ChangeTracker::AddResult(size_t index, const PGresult* result) {
  if (index == baseline_index_ || index == final_index_) {
    AddCounters(result, index == final_index_);
  } else if (index == locks_index_) {
    AddLocks(result);
  } else if (const auto it = count_commands_.find(index);
             it != count_commands_.end()) {
    initial_row_counts_[it->second] = ReadInteger(result, 0, 0);
  }
}

void ChangeTracker::AddCounters(const PGresult* result, bool is_final) {
  const int64_t sign = is_final ? 1 : -1;
  for (int row = 0; row < PQntuples(result); ++row) {
    const auto oid = static_cast<uint32_t>(ReadInteger(result, row, 0));
    if (oid == 0) is_counting_enabled_ = false;
    Counters& counters = changes_[oid];
    counters.inserted += sign * ReadInteger(result, row, 1);
    counters.updated += sign * ReadInteger(result, row, 2);
    counters.deleted += sign * ReadInteger(result, row, 3);
  }
}

void ChangeTracker::AddLocks(const PGresult* result) {
  for (int row = 0; row < PQntuples(result); ++row) {
    const auto oid = static_cast<uint32_t>(ReadInteger(result, row, 0));
    // The catalog lacks a table that this transaction created.
    const v1::Relation* relation = schema_.FindRelation(oid);
    if (relation == nullptr) continue;
    has_foreign_write_ |= relation->kind() == "f";
    if (relation->kind() == "r" && PQgetvalue(result, row, 1)[0] == 't') {
      truncated_oids_.insert(oid);
      changes_.try_emplace(oid);
    }
  }
}

absl::StatusOr<uint64_t> ChangeTracker::CountTruncatedRows() const {
  std::set<uint32_t> remaining_oids = truncated_oids_;
  uint64_t row_count = 0;
  for (const v1::Truncation& truncation : tracking_.truncations()) {
    size_t match_count = 0;
    for (const uint32_t oid : truncation.table_oids())
      match_count += remaining_oids.erase(oid);
    const auto it = initial_row_counts_.find(&truncation);
    if (match_count > 0 && it != initial_row_counts_.end())
      row_count += it->second;
  }
  if (!remaining_oids.empty()) return ToStatus(MakeUncountedTruncateFailure());
  return row_count;
}

uint64_t ChangeTracker::CountMovedRows() const {
  Counters total;
  for (const uint32_t oid : tracking_.updated_partition_oids()) {
    if (const auto it = changes_.find(oid); it != changes_.end()) {
      total.inserted += it->second.inserted;
      total.deleted += it->second.deleted;
    }
  }
  return std::max<int64_t>(0, std::min(total.inserted, total.deleted));
}

absl::StatusOr<v1::IndirectChanges> ChangeTracker::ComputeIndirectChanges(
    const DirectChanges& direct_changes) const {
  if (!is_counting_enabled_) return ToStatus(MakeCountersDisabledFailure());
  ASSIGN_OR_RETURN(uint64_t total, CountTruncatedRows());
  total += direct_changes.truncated_row_count;
  v1::IndirectChanges indirect_changes;
  indirect_changes.set_has_foreign_write(has_foreign_write_);
  for (const auto& [oid, counters] : changes_) {
    const v1::Relation* table = schema_.FindRelation(oid);
    for (const auto& [operation, row_count] :
         {std::pair("create", counters.inserted),
          std::pair("update", counters.updated),
          std::pair("delete", counters.deleted)}) {
      total += std::max<int64_t>(0, row_count);
      const bool is_truncation = absl::string_view(operation) == "delete" &&
                                 truncated_oids_.contains(oid);
      if (table == nullptr || (row_count <= 0 && !is_truncation)) continue;
      v1::TableChange& change = *indirect_changes.add_tables();
      change.set_name(absl::StrCat(table->schema(), ".", table->name()));
      change.set_operation(operation);
    }
  }
  // Foreign table rows are included in `direct_changes` but not in the
  // counters.
  total = std::max(total - CountMovedRows(), direct_changes.row_count);
  if (total > tracking_.max_row_count())
    return ToStatus(tracking_.row_limit_failure());
  indirect_changes.set_row_count(total - direct_changes.row_count);
  return indirect_changes;
}

}  // namespace postern::executor
