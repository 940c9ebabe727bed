#ifndef POSTERN_POLICY_SERVICE_SQL_REWRITER_REWRITE_CONTEXT_H_
#define POSTERN_POLICY_SERVICE_SQL_REWRITER_REWRITE_CONTEXT_H_

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/parameter_slots.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// Returns the half-open token range of the RangeVar `range`, including ONLY and
// excluding the alias.
std::pair<size_t, size_t> GetRangeVarTokens(const SqlText& text,
                                            tree::Element range);

// Returns true if `role` has a row policy for any action that the statement
// performs on `table`.
bool HasRowRule(const TableUse& table, const std::string& role);

// The state that the rewriter's components share while rewriting one statement.
class RewriteContext {
 public:
  // The referenced arguments must outlive this object. Values are bound as
  // parameters of `statement`.
  RewriteContext(SqlText text, const ResolvedStatement& resolved,
                 const RoleContext& role_context, const Claims& claims,
                 Statement& statement)
      : text_(std::move(text)),
        resolved_(resolved),
        role_context_(role_context),
        claims_(claims),
        statement_(statement) {}

  SqlText& text() { return text_; }
  const RoleContext& role_context() const { return role_context_; }
  Statement& statement() { return statement_; }
  ParameterSlots& slots() { return slots_; }
  bool exposes_all() const { return resolved_.exposes_all; }
  // The first failure, such as a missing claim.
  const absl::Status& status() const { return status_; }
  void RecordError(absl::Status status) { status_.Update(std::move(status)); }

  // Returns the conjunction of the row policies on the row `alias`, for the
  // `actions` that the statement performs on `table`. Empty if there are none.
  std::string BuildRowRuleSql(const TableUse& table,
                              const config::Actions& actions,
                              absl::string_view alias);

  // Returns the condition `rule` with the filters of `table` appended.
  static std::string AppendFilters(std::string rule, const TableUse& table,
                                   absl::string_view alias);

  // Returns true if a caller's condition on `column` must be evaluated after
  // the row policy.
  bool IsExposed(const Column& column) const;
  // Returns true if `table` is a view and a non-leakproof condition could be
  // evaluated on a row that the view filters out.
  bool ExposesViewRows(const TableUse& table) const;

 private:
  SqlText text_;
  const ResolvedStatement& resolved_;
  const RoleContext& role_context_;
  const Claims& claims_;
  Statement& statement_;
  ParameterSlots slots_;
  absl::Status status_;
  // Maps an entity and row policy to the policy's SQL, with kAliasPlaceholder
  // as the alias.
  std::map<std::pair<const Entity*, std::string>, std::string> rule_sql_cache_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_REWRITER_REWRITE_CONTEXT_H_
