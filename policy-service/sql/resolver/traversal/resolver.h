#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_RESOLVER_H_

#include "absl/status/status.h"
#include "policy-service/model/access_set.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Resolves each name in a statement as PostgreSQL would if the tables had only
// the columns visible to the role, and checks the role's permission on each
// table and column. Fills `resolved` and adds the tables to `access_set`. An
// error carries a Failure, which is identical for a hidden and a missing table
// or column.
absl::Status ResolveStatement(const StatementFacts& facts,
                              const RoleContext& context, AccessSet& access_set,
                              ResolvedStatement& resolved);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_RESOLVER_H_
