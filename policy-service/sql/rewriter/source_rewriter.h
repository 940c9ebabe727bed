#ifndef POSTERN_POLICY_SERVICE_SQL_REWRITER_SOURCE_REWRITER_H_
#define POSTERN_POLICY_SERVICE_SQL_REWRITER_SOURCE_REWRITER_H_

#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/rewriter/rewrite_context.h"

namespace postern::policy {

// Replaces the source `table` with a subquery of its visible columns and rows.
void RewriteSource(const TableUse& table, RewriteContext& rewrite_context);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_REWRITER_SOURCE_REWRITER_H_
