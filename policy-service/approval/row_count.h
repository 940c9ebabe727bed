#ifndef POSTERN_POLICY_SERVICE_APPROVAL_ROW_COUNT_H_
#define POSTERN_POLICY_SERVICE_APPROVAL_ROW_COUNT_H_

#include <string>
#include <vector>

#include "policy-service/approval/cascade_count.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// A plan that counts the rows a call would change without executing the write.
// Its queries are derived from the write's SQL, so the same row rules apply.
struct RowCountPlan {
  v1::RowCount row_count;
  // The write statement whose rows are counted by a query, or null.
  WriteStatement* counted_write = nullptr;
  // A SQL expression for the hash of a row's key. Empty if the row has no key.
  std::string key_hash_sql;
  // Whether the key is stored in a table, so that `key_hash_sql` cannot raise
  // an error on any row.
  bool is_key_stored = true;
  // Parallel to row_count.cascades.
  std::vector<CountedCascade> cascades;
  // Whether foreign keys may change rows that are not counted.
  bool has_uncounted_cascades = false;
};

RowCountPlan PlanRowCount(const ToolCall& call, const executor::v1::Plan& plan,
                          const WriteSummary& summary, WriteStatements& writes);

// An approval of up to this many rows is bound to their keys.
inline constexpr int kMaxBoundKeyCount = 100;

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_APPROVAL_ROW_COUNT_H_
