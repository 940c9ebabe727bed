#ifndef POSTERN_POLICY_SERVICE_TOOLS_SQL_DIALECT_H_
#define POSTERN_POLICY_SERVICE_TOOLS_SQL_DIALECT_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {

// A SQL payload translated to PostgreSQL syntax.
struct Translation {
  std::string sql;
  // The indexes of the statements that were written as EXEC.
  std::vector<size_t> exec_indexes;
};

// Translates StackQL statements (SHOW TABLES, SCHEMAS and COLUMNS; DESCRIBE and
// DESC; REPLACE; EXEC) to PostgreSQL statements, which still require the usual
// checks. Returns nullopt if `sql` has no StackQL statement. An error carries a
// Failure.
absl::StatusOr<std::optional<Translation>> TranslateDialect(
    const std::string& sql, const RoleContext& context);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_SQL_DIALECT_H_
