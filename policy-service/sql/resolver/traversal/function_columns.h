#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_FUNCTION_COLUMNS_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_FUNCTION_COLUMNS_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Returns the column names that the SQL itself gives to `source`, a table
// function in FROM: those of its column definitions or, if it is known to
// return a scalar, its `alias`. The arguments of `source` must be bound in
// `resolved`.
std::vector<absl::string_view> ListDeclaredColumns(
    tree::Element source, absl::string_view alias,
    const ResolvedStatement& resolved, const CatalogIndex& catalog);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_FUNCTION_COLUMNS_H_
