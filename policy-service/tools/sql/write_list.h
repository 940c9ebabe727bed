#ifndef POSTERN_POLICY_SERVICE_TOOLS_SQL_WRITE_LIST_H_
#define POSTERN_POLICY_SERVICE_TOOLS_SQL_WRITE_LIST_H_

#include <vector>

#include "policy-service/planning/planned_call.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Appends the writes of `resolved` to `writes`. `resolved` must be the last
// caller-supplied statement in `plan`, and `text` has its clauses.
void RecordWrites(const ResolvedStatement& resolved,
                  const executor::v1::Plan& plan, WriteText text,
                  std::vector<TableWrite>& writes);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_SQL_WRITE_LIST_H_
