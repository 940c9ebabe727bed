#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_GROUPING_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_GROUPING_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"

namespace postern::policy {

// A column in GROUP BY.
struct GroupKey {
  Column column;
  size_t location = 0;
  size_t part_count = 0;        // Name parts; 1 for an ordinal.
  bool is_in_all_sets = false;  // False under ROLLUP, CUBE or GROUPING SETS.
  bool is_output_alias = false;
};

// Returns SQL for a whole-row value named `alias`. Each expression in `columns`
// must have the name of its column.
std::string BuildRowSql(absl::string_view alias,
                        const std::vector<std::string>& columns);

// A query that groups by a table's primary key may use the table's other
// columns, but not after a subquery replaces the table. Adds to `resolved` the
// column reference rewrites that keep such a query valid.
void RewriteDependentColumns(absl::Span<const GroupKey> keys,
                             absl::Span<const UngroupedUse> uses,
                             ResolvedStatement& resolved);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_GROUPING_H_
