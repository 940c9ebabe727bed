#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_RELATION_CHECK_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_RELATION_CHECK_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Authorization of the tables and columns that SQL references. Each error
// carries a Failure, which is identical for a hidden object and a missing
// object.

// Returns the entity whose policies apply to the table or view `name`.
absl::StatusOr<const Entity*> FindTable(const SqlName& name,
                                        const RoleContext& context);

// Returns `target` and, if `is_cascade`, each table that references it. Fails
// unless the role may delete all rows of each table.
absl::StatusOr<std::vector<const Entity*>> ListTablesToTruncate(
    const Entity& target, bool is_cascade, const RoleContext& context);

// Returns true if the role may read all columns of `relation`.
bool CanReadAllColumns(const pg::Relation& relation,
                       const RoleContext& context);

// Returns the error for a `column` that is not in the `allowed_fields` for
// `verb`.
absl::Status MakeColumnNotWritableError(absl::string_view column,
                                        const Fields& allowed_fields,
                                        const TableUse& table,
                                        absl::string_view verb,
                                        const std::string& role);

// Returns the error for a `name` that is not in `columns`.
absl::Status MakeColumnNotFoundError(absl::string_view name,
                                     const std::vector<Column>& columns,
                                     const std::string& role,
                                     absl::string_view hint = "");

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_RELATION_CHECK_H_
