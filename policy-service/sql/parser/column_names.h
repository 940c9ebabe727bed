#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_COLUMN_NAMES_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_COLUMN_NAMES_H_

#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {

// Returns the name that PostgreSQL gives the result column `expression` if it
// has no alias. Returns an empty string if the name is uncertain: with a wrong
// name, a reference would resolve to this column while PostgreSQL binds it to
// another.
absl::string_view GetDefaultColumnName(tree::Value expression);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_COLUMN_NAMES_H_
