#ifndef POSTERN_POLICY_SERVICE_SQL_ANALYSIS_FUNCTION_CHECK_H_
#define POSTERN_POLICY_SERVICE_SQL_ANALYSIS_FUNCTION_CHECK_H_

#include "absl/status/status.h"
#include "policy-service/model/access_set.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Checks every function call in a statement (by name, as an operator, through a
// cast, or as "value.function") and every type that it names. A function must
// be safe, in allowed-functions, or a routine that the role may execute; a
// volatile routine raises the query class in `access_set`. Records the kinds of
// call in `resolved`.
//
// Argument types are not inferred, so a name is allowed only if all its
// candidate overloads are. An error carries a Failure, which is identical for a
// hidden object and a missing object.
//
// `payload_writes` is true if the transaction will be read-write.
absl::Status CheckFunctions(const StatementFacts& facts,
                            ResolvedStatement& resolved,
                            const RoleContext& context, bool payload_writes,
                            AccessSet& access_set);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_ANALYSIS_FUNCTION_CHECK_H_
