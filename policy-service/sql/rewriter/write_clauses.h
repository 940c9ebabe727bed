#ifndef POSTERN_POLICY_SERVICE_SQL_REWRITER_WRITE_CLAUSES_H_
#define POSTERN_POLICY_SERVICE_SQL_REWRITER_WRITE_CLAUSES_H_

#include "policy-service/model/write_text.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Returns the clauses of a statement that writes, with all edits of `text`
// applied.
WriteText RenderWriteClauses(const StatementFacts& facts,
                             const ResolvedStatement& resolved,
                             const SqlText& text);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_REWRITER_WRITE_CLAUSES_H_
