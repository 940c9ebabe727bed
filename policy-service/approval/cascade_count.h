#ifndef POSTERN_POLICY_SERVICE_APPROVAL_CASCADE_COUNT_H_
#define POSTERN_POLICY_SERVICE_APPROVAL_CASCADE_COUNT_H_

#include <vector>

#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/tool_call.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

struct CountedCascade {
  TableAction target;
  v1::CascadeCount description;
};

struct CascadeCountPlan {
  std::vector<CountedCascade> counted_cascades;
  // A query that returns one row per entry of `counted_cascades`.
  Statement statement;
  // Whether the counts cover all rows that foreign key actions would change.
  bool is_complete = true;
};

// Plans the count of the rows that the foreign key actions of `write` would
// change. It uses only the tables, columns and rows that the role can read.
CascadeCountPlan PlanCascadeCount(const ToolCall& call,
                                  const WriteStatement& write);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_APPROVAL_CASCADE_COUNT_H_
