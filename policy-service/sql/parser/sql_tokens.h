#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_TOKENS_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_TOKENS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"

// Utilities based on PostgreSQL's scanner, for text that need not parse.
// Thread-safe.
namespace postern::policy {

struct SqlToken {
  enum class Kind : uint8_t { kOther, kComment, kLiteral, kName };

  size_t start = 0;
  size_t end = 0;
  Kind kind = Kind::kOther;
};

// Returns true if `comment` is an optimizer hint, as for pg_hint_plan.
inline bool IsHint(absl::string_view comment) {
  return absl::StartsWith(comment, "/*+");
}

// Returns the tokens of `sql`, or nullopt if scanning fails.
std::optional<std::vector<SqlToken>> ScanSql(const std::string& sql);

// Returns `sql` with "?" replacing all text that could be a secret: literals,
// comments, quoted identifiers, a statement's tokens after ROLE, USER, PASSWORD
// or IDENTIFIED, everything after STDIN, and text that does not scan. Truncates
// a long statement.
std::string RedactLiterals(const std::string& sql);

// Returns `name` as a schema-qualified SQL identifier, quoted only where
// necessary.
std::string RenderSqlName(const SqlName& name);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_TOKENS_H_
