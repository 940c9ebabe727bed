#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_PARSE_TREE_WALKER_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_PARSE_TREE_WALKER_H_

#include <initializer_list>
#include <string>

#include "policy-service/sql/parser/sql_facts.h"

namespace simdjson::dom {
class element;
}  // namespace simdjson::dom

namespace postern::policy {

// Collects the StatementFacts of `raw_statement`, a RawStmt in libpg_query's
// JSON for `sql`. A node kind that is not allowlisted sets the query class to
// kUnknown.
StatementFacts WalkStatement(const simdjson::dom::element& raw_statement,
                             const std::string& sql);

// Collects the query class, functions and operators of some fields of `node`,
// which WalkStatement() has accepted. An absent field is skipped.
StatementFacts WalkClauses(const simdjson::dom::element& node,
                           std::initializer_list<const char*> field_names);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_PARSE_TREE_WALKER_H_
