#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_PARSER_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_PARSER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/limits.h"
#include "policy-service/sql/parser/sql_facts.h"

namespace postern::policy {

struct ParsedSql {
  // Owns the memory that the parse trees in `statements` point into.
  std::unique_ptr<simdjson::dom::document> document;
  std::vector<StatementFacts> statements;
  // Set by the caller if it translated the text from another dialect.
  bool is_translated = false;
};

// Parses `sql` with PostgreSQL's grammar. An error carries a Failure (syntax
// error, no statement, or limit exceeded) that quotes no literal. Thread-safe;
// needs 8 MB of stack.
absl::StatusOr<ParsedSql> ParseSql(
    const std::string& sql, const ServerLimits& limits = kMaxServerLimits);

// Returns true if `sql` parses as exactly one statement.
bool IsOneStatement(const std::string& sql);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_PARSER_H_
