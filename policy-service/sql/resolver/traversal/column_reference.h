#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_COLUMN_REFERENCE_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_COLUMN_REFERENCE_H_

#include <cstddef>

#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {

// A parsed ColumnRef node. `name` is empty for a star.
struct ColumnReference {
  explicit ColumnReference(tree::Value node);

  size_t location;
  size_t part_count;
  absl::string_view schema;
  absl::string_view qualifier;
  absl::string_view name;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_COLUMN_REFERENCE_H_
