#ifndef POSTERN_POLICY_SERVICE_SQL_REWRITER_WRITE_REWRITER_H_
#define POSTERN_POLICY_SERVICE_SQL_REWRITER_WRITE_REWRITER_H_

#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/rewriter/rewrite_context.h"

namespace postern::policy {

// SQL for the number of rows that nested writes have changed, which they
// accumulate in a transaction-local setting.
inline constexpr char kChangeCountSql[] =
    "COALESCE(NULLIF(pg_catalog.current_setting('postern.changed_rows', true), "
    "''), '0')::pg_catalog.int8";

// Restricts `write` to the rows that its policies allow, adds a check on each
// written row, and adds a row counter if the write is nested. A policy
// violation raises the error defined in common/results/error_markers.h.
void RewriteWrite(const WriteUse& write, RewriteContext& rewrite_context);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_REWRITER_WRITE_REWRITER_H_
