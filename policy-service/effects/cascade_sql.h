#ifndef POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_SQL_H_
#define POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_SQL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/results/failure.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/statement_sql.h"

// Builds SQL that finds the rows which foreign key actions would change, and
// SQL that checks the number of changed rows after the write.
namespace postern::policy {

// The alias of a row in CascadeTrace::build_condition.
inline constexpr char kCascadeRowAlias[] = "c";

// Specifies which rows a trace query finds.
struct CascadeTrace {
  // Only edges that lead to these targets are followed.
  absl::Span<const TableAction> targets;
  absl::FunctionRef<bool(const CascadeGraph::Edge&)> may_follow;
  // Builds is_selected for a row that a foreign key changes. The trace recurses
  // only from selected rows.
  absl::FunctionRef<std::string(const TableAction&)> build_condition;
};

// Returns a WITH clause of two queries: postern_root has the rows that `write`
// changes directly, and postern_reached adds the rows that `trace` finds. Both
// have the columns is_deleted, table_oid and is_selected. Requires
// write.CanTraceCascades().
std::string BuildTraceClause(const WriteStatement& write,
                             const CascadeTrace& trace, uint64_t row_limit);

// Returns the maximum row count of the trace of `write` if the write changes at
// most `max_affected_rows`. The trace also lists updates of rows that are
// deleted before the update applies.
uint64_t ComputeTraceLimit(const WriteStatement& write,
                           uint64_t max_affected_rows);

// Returns a condition that is true if a row of the trace matches `target`.
std::string BuildTargetCondition(const TableAction& target,
                                 const CatalogIndex& catalog);

// The maximum number of rows that a statement may change in one table.
struct ChangeLimit {
  TableAction target;
  std::string row_count_sql;
  Failure failure;
};

// Adds the checks of `limits` after `write`, and returns an expression that
// must be selected immediately before `write`. `name` distinguishes several
// sets of limits.
std::string AddChangeLimits(absl::string_view name,
                            absl::Span<const ChangeLimit> limits,
                            WriteStatement& write);

// Disables JIT compilation, which the cost estimates of a trace would trigger.
void DisableJit(executor::v1::SessionContext& session);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_SQL_H_
