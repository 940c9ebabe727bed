#ifndef POSTERN_POLICY_SERVICE_SQL_ANALYSIS_PAYLOAD_CHECK_H_
#define POSTERN_POLICY_SERVICE_SQL_ANALYSIS_PAYLOAD_CHECK_H_

#include <deque>
#include <vector>

#include "absl/status/status.h"
#include "policy-service/model/access_set.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Checks `statements`, none of which may be of class kUnknown, against the
// role's permissions on tables, columns and functions. Appends one element to
// `resolved_statements` per statement, and fills `access_set` up to the first
// error. An error carries a Failure.
absl::Status CheckPayload(const std::vector<StatementFacts>& statements,
                          const RoleContext& context,
                          std::deque<ResolvedStatement>& resolved_statements,
                          AccessSet& access_set);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_ANALYSIS_PAYLOAD_CHECK_H_
