#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_INFORMATION_SCHEMA_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_INFORMATION_SCHEMA_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {

// Replacements for information_schema.schemata, .tables and .columns that
// contain only the objects visible to a role.

struct DiscoveryColumn {
  absl::string_view name;
  absl::string_view type;
  // SQL expression for the value. Empty if the policy service supplies the
  // value.
  absl::string_view sql;
};

// Returns the columns of the view `name`, or an empty span if it is not one of
// these views.
absl::Span<const DiscoveryColumn> GetDiscoveryColumns(const SqlName& name);

// Returns the subquery that replaces the view `name`. Binds its rows as a
// parameter of `statement`.
std::string BuildDiscoverySql(const SqlName& name, const RoleContext& context,
                              Statement& statement);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_INFORMATION_SCHEMA_H_
