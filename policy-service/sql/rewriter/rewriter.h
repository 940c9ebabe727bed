#ifndef POSTERN_POLICY_SERVICE_SQL_REWRITER_REWRITER_H_
#define POSTERN_POLICY_SERVICE_SQL_REWRITER_REWRITER_H_

#include <optional>

#include "absl/status/statusor.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/parameter_slots.h"
#include "policy-service/model/write_text.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::policy {

struct RewrittenStatement {
  WriteText write_text;  // For a statement that writes.
  // Set if the literals were bound as parameters.
  std::optional<ParameterSlots> slots;
};

// Appends to `plan` the statements to execute for one checked statement: the
// caller's SQL, rewritten to enforce the role's field and row policies, and any
// statement that counts the affected rows. If `should_parameterize`, which
// requires that the call has no other statement, also binds its literals and
// sets the plan's execution hints. An error carries a Failure.
absl::StatusOr<RewrittenStatement> AddStatements(const StatementFacts& facts,
                                                 ResolvedStatement& resolved,
                                                 const RoleContext& context,
                                                 const Claims& claims,
                                                 bool should_parameterize,
                                                 executor::v1::Plan& plan);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_REWRITER_REWRITER_H_
