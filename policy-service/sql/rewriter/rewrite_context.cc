#include "policy-service/sql/rewriter/rewrite_context.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/view_guard.h"

namespace postern::policy {
namespace {

// A NUL byte cannot occur in an identifier.
constexpr absl::string_view kAliasPlaceholder("\0", 1);

}  // namespace

std::string RewriteContext::BuildRowRuleSql(const TableUse& table,
                                            const config::Actions& actions,
                                            absl::string_view alias) {
  std::vector<absl::string_view> parts;
  for (const Action action : actions) {
    const Access* access = table.entity->FindAccess(role_context_.role, action);
    if (!table.actions.contains(action) || !access->row_rule.has_value())
      continue;
    const auto [rule, is_new] = rule_sql_cache_.try_emplace(
        {table.entity, access->row_rule->ToString()});
    if (is_new) {
      const absl::StatusOr<std::string> sql = policy::BuildRowRuleSql(
          *access, claims_, statement_, {}, kAliasPlaceholder, &slots_);
      RecordError(sql.status());
      rule->second = sql.value_or("false");
    }
    if (std::ranges::count(parts, rule->second) == 0)
      parts.emplace_back(rule->second);
  }
  return absl::StrReplaceAll(absl::StrJoin(parts, " AND "),
                             {{kAliasPlaceholder, alias}});
}

std::string RewriteContext::AppendFilters(std::string rule,
                                          const TableUse& table,
                                          absl::string_view alias) {
  for (const auto& [field, comparison_sql] : table.filters) {
    if (field != nullptr)
      absl::StrAppend(&rule, rule.empty() ? "" : " AND ",
                      BuildFieldValueSql(alias, *field), comparison_sql);
  }
  return rule;
}

bool RewriteContext::IsExposed(const Column& column) const {
  return resolved_.exposes_all || column.flow_node->is_exposed;
}

// The planner pushes a leakproof condition through a security barrier, even on
// a computed column.
bool RewriteContext::ExposesViewRows(const TableUse& table) const {
  return table.is_protected_view &&
         std::ranges::any_of(table.columns, [&](const Column& column) {
           return IsExposed(column) &&
                  (!table.entity->relation->is_security_barrier() ||
                   column.field == nullptr ||
                   IsComputedByView(*table.entity, *column.field));
         });
}

std::pair<size_t, size_t> GetRangeVarTokens(const SqlText& text,
                                            tree::Element range) {
  size_t first = text.GetTokenIndex(tree::GetLocation(tree::ToValue(range)));
  size_t end = first + 1;
  while (text.MatchesToken(end, ".")) end += 2;
  if (tree::IsPresent(range["inh"]))
    return {first, text.MatchesToken(end, "*") ? end + 1 : end};
  if (text.MatchesToken(first - 1, "(")) {
    --first;
    ++end;
  }
  return {first - 1, end};
}

bool HasRowRule(const TableUse& table, const std::string& role) {
  return std::ranges::any_of(table.actions, [&](Action action) {
    return table.entity->FindAccess(role, action)->row_rule.has_value();
  });
}

}  // namespace postern::policy
