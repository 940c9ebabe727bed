#ifndef POSTERN_POLICY_SERVICE_MODEL_WRITE_TEXT_H_
#define POSTERN_POLICY_SERVICE_MODEL_WRITE_TEXT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace postern::policy {

// The clauses of a write, which its planner emits together with its SQL. They
// include the row rules, so a SELECT that is built from them finds the rows
// that the write would change.
struct WriteText {
  // Whether the write is an UPDATE or DELETE that supports BuildSelect().
  bool selects_existing_rows() const { return !alias.empty(); }

  // Returns a condition on the target row that holds if the write may change
  // the value of `column`, which it assigns.
  std::string BuildChangeCondition(const std::string& column) const;

  // Returns a query with one row per row that the write would change.
  std::string BuildSelect(absl::string_view select_list) const;

  // Returns the write, restricted to the rows for which `extra_condition` is
  // true. Requires selects_existing_rows().
  std::string BuildNarrowedWrite(absl::string_view extra_condition) const;

  // Set for an INSERT with a VALUES list of known row count.
  std::optional<uint64_t> listed_row_count;
  bool has_on_conflict = false;
  // For INSERT ... SELECT: whether the same source rows always yield the same
  // values. `from_clause` names a row of those values "t".
  bool has_repeatable_values = false;
  // The user-facing reason why BuildSelect() cannot be used. Empty if it can be
  // used, or if `listed_row_count` is set.
  std::string unknown_reason;
  // The name of the target row in a select list or a condition.
  std::string alias;
  // Maps each column to its new value, if a SELECT on the target can compute
  // it.
  std::map<std::string, std::string> assignments;
  std::string with_clause;
  std::string from_clause;  // Includes the WHERE clause.
  // The SQL of the write, split around its WHERE condition.
  std::string before_where;
  std::string condition;
  std::string after_where;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_WRITE_TEXT_H_
