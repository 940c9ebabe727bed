#include "policy-service/tools/typed/selection.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "policy-service/filter/filter.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/key_lookup.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/sql/resolver/view_guard.h"
#include "policy-service/tools/typed/masked_filter.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {

absl::StatusOr<Selection> Selection::FromCall(const ToolCall& call,
                                              const Target& target,
                                              Statement& statement) {
  const Entity& entity = target.entity;
  Selection selection(target, IsProtectedView(entity, call.config()));
  ASSIGN_OR_RETURN(selection.row_rule_sql_,
                   BuildRowRuleSql(target.access, call.claims(), statement, {},
                                   "t", &selection.slots_));
  selection.equality_columns_ = ListRuleEqualities(target.access);
  if (!selection.row_rule_sql_.empty())
    selection.conditions_.push_back(selection.row_rule_sql_);
  const absl::string_view text =
      absl::StripAsciiWhitespace(call.GetStringArgument("filter"));
  if (text.empty()) return selection;
  const auto find_field = [&](const std::string& name) {
    return target.FindField(name, "filter");
  };
  ASSIGN_OR_RETURN(const Condition filter,
                   CompileFilter(text, find_field, *entity.catalog));
  RETURN_IF_ERROR(CheckMaskedFilter(filter));
  RETURN_IF_ERROR(selection.AddFilter(filter, call, statement));
  return selection;
}

absl::Status Selection::AddFilter(const Condition& filter, const ToolCall& call,
                                  Statement& statement) {
  // Whether a masked field may be compared depends on the value.
  const bool has_mask =
      std::ranges::any_of(filter.operands, [](const auto& operand) {
        return operand.column != nullptr && operand.column->mask.has_value();
      });
  const auto render_value = [&](std::string value,
                                const Condition::Operand& operand) {
    if (operand.token_index.has_value() && !has_mask)
      slots_.literals.push_back(
          {statement.parameters_size(), *operand.token_index});
    return BindParameter(std::move(value), operand.field, statement);
  };
  const Condition::SqlRenderer renderer{BuildFieldSql, render_value};
  const bool may_raise =
      filter.may_raise ||
      std::ranges::any_of(
          filter.operands, [&](const Condition::Operand& operand) {
            return operand.column != nullptr && IsComputed(operand.column);
          });
  const bool is_guarded =
      may_raise && (is_protected_view_ || !row_rule_sql_.empty());
  ASSIGN_OR_RETURN(const std::string sql,
                   filter.Render(filter.text, call.claims(), renderer));
  if (!is_guarded) {
    conditions_.push_back(sql);
  } else if (is_protected_view_) {
    fenced_conditions_.push_back(sql);
  } else {
    conditions_.push_back(
        absl::StrCat("CASE WHEN ", row_rule_sql_, " THEN ", sql, " END"));
  }
  const Entity& entity = target_.entity;
  for (const auto& [field, text] : filter.equalities) {
    if (!field->mask.has_value())
      equality_columns_.emplace_back(field->column->name());
    // Repeat the equality outside the guard so that PostgreSQL can use an
    // index.
    if (is_guarded && !IsComputed(field) &&
        (!filter.may_raise || std::ranges::count(entity.key, field) > 0)) {
      ASSIGN_OR_RETURN(conditions_.emplace_back(),
                       filter.Render(text, call.claims(), renderer));
    }
  }
  return absl::OkStatus();
}

void Selection::SetExecutionHints(executor::v1::Plan& plan) const {
  const pg::Relation& relation = *target_.entity.relation;
  Statement& statement = *plan.mutable_statements(0);
  if (FindUniqueKey(relation, equality_columns_) != nullptr)
    return plan.set_is_key_read(!plan.runs_user_code());
  if (statement.parameters().empty()) return;
  std::optional<pg::IndexLookup> lookup =
      FindIndexLookup(relation, equality_columns_);
  statement.set_should_prepare(lookup.has_value());
  if (lookup.has_value()) *plan.add_index_lookups() = *std::move(lookup);
}

bool Selection::IsComputed(const Field* field) const {
  return is_protected_view_ && IsComputedByView(target_.entity, *field);
}

std::string Selection::BuildFromWhereSql(const std::string& condition,
                                         const Fields& tested_fields) const {
  std::vector<std::string> inner_conditions = conditions_;
  std::vector<std::string> outer_conditions = fenced_conditions_;
  if (!condition.empty()) {
    const bool may_raise = std::ranges::any_of(
        tested_fields, [&](const Field* field) { return IsComputed(field); });
    (may_raise ? outer_conditions : inner_conditions).push_back(condition);
  }
  std::string source =
      absl::StrCat(" FROM ", BuildObjectNameSql(target_.entity), " t",
                   inner_conditions.empty() ? "" : " WHERE ",
                   absl::StrJoin(inner_conditions, " AND "));
  if (outer_conditions.empty()) return source;
  const std::string columns = absl::StrJoin(
      target_.access.fields, ", ", [](std::string* out, const Field* field) {
        *out += BuildStoredColumnSql("t", *field);
      });
  return absl::StrCat(" FROM (SELECT ", columns, source, " OFFSET 0) t WHERE ",
                      absl::StrJoin(outer_conditions, " AND "));
}

}  // namespace postern::policy
