#ifndef POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LITERAL_ANALYSIS_H_
#define POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LITERAL_ANALYSIS_H_

#include <cstddef>
#include <limits>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/literal.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// A literal that means the same as a parameter.
struct BindableLiteral {
  Literal literal;
  size_t location = 0;     // Of its A_Const node.
  size_t token_index = 0;  // Of the literal, after any minus sign or type name.
  bool is_negated = false;
  // For the form DATE '...': the type, and the index of its first token.
  const pg::Type* prefix_type = nullptr;
  size_t prefix_index = 0;
  // The column that it is compared with or assigned to.
  absl::string_view column;
  // A value with a greater Literal::GetSize() could fail while PostgreSQL plans
  // the statement, where a parameter would fail only once a row matches.
  size_t max_size = std::numeric_limits<size_t>::max();
};

// Returns, in order of location, the literals of a SELECT, INSERT, UPDATE or
// DELETE that are operands beside a column or are assigned to one, if neither
// PostgreSQL's analysis nor any check of the policy depends on their values.
std::vector<BindableLiteral> FindBindableLiterals(
    const StatementFacts& facts, const ResolvedStatement& resolved,
    const SqlText& text, const RoleContext& context);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LITERAL_ANALYSIS_H_
