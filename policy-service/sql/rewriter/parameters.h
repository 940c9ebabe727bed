#ifndef POSTERN_POLICY_SERVICE_SQL_REWRITER_PARAMETERS_H_
#define POSTERN_POLICY_SERVICE_SQL_REWRITER_PARAMETERS_H_

#include "policy-service/model/write_text.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/rewriter/rewrite_context.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::policy {

// Returns true if the statement is a SELECT, INSERT, UPDATE or DELETE that is
// short enough to be worth preparing.
bool CanParameterize(const StatementFacts& facts);

// Replaces each bindable literal by a parameter, and adds it to the slots of
// `rewrite_context`. Removes the comments, so that no caller's comment stays in
// a template. Requires CanParameterize().
LiteralParameters BindLiterals(const StatementFacts& facts,
                               const ResolvedStatement& resolved,
                               RewriteContext& rewrite_context);

// Sets the fields that let an executor save work, for a `plan` whose last
// statement is its caller's only one: whether to prepare it, whether it is a
// key read, and whether its row count is bounded. `write_text` has its clauses.
void SetExecutionHints(const StatementFacts& facts,
                       const ResolvedStatement& resolved,
                       const RoleContext& context, const WriteText& write_text,
                       executor::v1::Plan& plan);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_REWRITER_PARAMETERS_H_
