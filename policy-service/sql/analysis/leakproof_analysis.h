#ifndef POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LEAKPROOF_ANALYSIS_H_
#define POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LEAKPROOF_ANALYSIS_H_

#include "policy-service/model/catalog_index.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Returns true if any function or operator in `facts` may be volatile.
bool MayCallVolatileFunction(const StatementFacts& facts,
                             const CatalogIndex& catalog);

// The planner may evaluate a caller's condition on a row before the row policy.
// That is safe only if the condition is leakproof: it cannot raise an error for
// any row value. Marks the data flow nodes of `resolved` that a non-leakproof
// condition can reach and those that are index candidates, and fills the
// filters of each table.
void AnalyzeLeakproofness(const StatementFacts& facts,
                          const CatalogIndex& catalog,
                          const LiteralParameters& parameters,
                          ResolvedStatement& resolved);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LEAKPROOF_ANALYSIS_H_
