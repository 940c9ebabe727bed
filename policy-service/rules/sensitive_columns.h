#ifndef POSTERN_POLICY_SERVICE_RULES_SENSITIVE_COLUMNS_H_
#define POSTERN_POLICY_SERVICE_RULES_SENSITIVE_COLUMNS_H_

#include <set>
#include <string>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {

// Returns the columns of `relation` that `grant` hides without naming them. If
// it has a field rule but no "include" list, those are the columns for which
// config::IsHiddenByName() holds, except join keys, and the columns that derive
// from a hidden or masked one.
std::set<std::string> ListImplicitlyHiddenColumns(const config::Grant& grant,
                                                  const pg::Relation& relation,
                                                  const CatalogIndex& catalog);

// Returns true if the name of `column` or of its table suggests a secret or
// personal data, or if it derives from or references such a column. A join key
// is not sensitive.
bool IsSensitiveColumn(const pg::Column& column, const pg::Relation& relation,
                       const CatalogIndex& catalog);

// Returns true for an extension's relation that contains statement text, such
// as pg_stat_statements, and for a view of such a relation. That text can
// include other sessions' passwords.
bool ContainsStatementText(const pg::Relation& relation,
                           const CatalogIndex& catalog);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_SENSITIVE_COLUMNS_H_
