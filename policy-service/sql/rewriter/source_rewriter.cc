#include "policy-service/sql/rewriter/source_rewriter.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/quoted_text.h"
#include "common/results/failure.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/information_schema.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/rewriter/rewrite_context.h"

namespace postern::policy {
namespace {

using tree::IsPresent;

// Removes the TABLESAMPLE clause from the text and returns it for use inside
// the subquery.
std::string ExtractSampleClause(const TableUse& table,
                                RewriteContext& rewrite_context) {
  if (!table.sample.has_value()) return "";
  const tree::Element sample = *table.sample;
  const auto is_literal = [](tree::Element argument) {
    return IsPresent(argument["A_Const"]);
  };
  if (IsPresent(sample["repeatable"]) ||
      !std::ranges::all_of(tree::GetElements(sample["args"]), is_literal)) {
    rewrite_context.RecordError(
        MakeRefusal("PermissionDenied",
                    "Under a field or row rule, TABLESAMPLE takes only "
                    "a number, and no REPEATABLE."));
  }
  SqlText& text = rewrite_context.text();
  const size_t first =
      text.GetTokenIndex(tree::GetLocation(tree::ToValue(sample))) - 1;
  const size_t end = text.FindToken(text.FindToken(first, {"("}) + 1, {}) + 1;
  std::string clause = " " + text.GetText(first, end);
  text.Replace(first, end, "");
  return clause;
}

// Returns one of three forms of subquery. With no exposed column, the planner
// may flatten the subquery into the statement. Otherwise OFFSET 0 blocks
// pushdown of the caller's conditions, either for the entire subquery or, to
// keep an index usable, only for each row's exposed columns.
std::string BuildSourceSubquery(const TableUse& table,
                                RewriteContext& rewrite_context) {
  const Entity& entity = *table.entity;
  const std::string rule =
      rewrite_context.BuildRowRuleSql(table, table.actions, kRowAlias);
  const Fields& fields =
      entity.FindAccess(rewrite_context.role_context().role, Action::kRead)
          ->fields;
  // A column alias list can make the mapping from columns to fields unknown.
  const bool has_field_mapping =
      table.columns.size() == fields.size() &&
      (fields.empty() || table.columns[0].field != nullptr);
  const bool hides_rows =
      !rule.empty() || rewrite_context.ExposesViewRows(table);
  std::vector<bool> is_column_exposed(fields.size(), hides_rows);
  bool needs_index =
      table.actions.contains(Action::kUpdate);  // Avoids locking all rows.
  for (size_t i = 0; i < fields.size() && has_field_mapping && hides_rows;
       ++i) {
    is_column_exposed[i] = rewrite_context.IsExposed(table.columns[i]);
    needs_index |= !is_column_exposed[i] &&
                   table.columns[i].flow_node->is_index_candidate &&
                   fields[i]->column->is_leading_index_column();
  }
  const bool is_fenced = std::ranges::count(is_column_exposed, true) > 0 ||
                         (hides_rows && entity.relation->kind() == "v");
  const bool is_fenced_per_row =
      is_fenced && needs_index && entity.relation->kind() != "v";

  std::vector<std::string> outputs;
  std::vector<std::string> fenced_outputs;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string name = QuoteIdentifier(fields[i]->column->name());
    std::string value = BuildFieldValueSql(kRowAlias, *fields[i]);
    if (is_column_exposed[i] && is_fenced_per_row) {
      fenced_outputs.push_back(absl::StrCat(value, " AS ", name));
      value = absl::StrCat(kFenceAlias, ".", name);
    } else if (is_column_exposed[i]) {
      // COALESCE prevents the planner from evaluating the caller's operators on
      // the column's statistics.
      value = absl::StrCat("COALESCE(", value, ", ", value, ")");
    }
    outputs.push_back(absl::StrCat(value, " AS ", name));
  }
  const std::string where =
      is_fenced ? RewriteContext::AppendFilters(rule, table, kRowAlias) : rule;
  return absl::StrCat(
      "(SELECT ", absl::StrJoin(outputs, ", "), " FROM ",
      IsPresent(table.range["inh"]) ? "" : "ONLY ", BuildObjectNameSql(entity),
      " ", kRowAlias, ExtractSampleClause(table, rewrite_context),
      is_fenced_per_row ? absl::StrCat(", LATERAL (SELECT ",
                                       absl::StrJoin(fenced_outputs, ", "),
                                       " OFFSET 0) ", kFenceAlias)
                        : "",
      where.empty() ? "" : " WHERE ", where,
      is_fenced && !is_fenced_per_row ? " OFFSET 0)" : ")");
}

}  // namespace

void RewriteSource(const TableUse& table, RewriteContext& rewrite_context) {
  std::string subquery =
      table.entity == nullptr
          ? BuildDiscoverySql(tree::GetRangeVarName(table.range),
                              rewrite_context.role_context(),
                              rewrite_context.statement())
          : BuildSourceSubquery(table, rewrite_context);
  if (!IsPresent(table.range["alias"]))
    absl::StrAppend(
        &subquery, " ",
        QuoteIdentifier(tree::GetStringView(table.range["relname"])));
  SqlText& text = rewrite_context.text();
  const auto [first, end] = GetRangeVarTokens(text, table.range);
  if (first > 0 && text.MatchesToken(first - 1, "table"))
    text.Replace(first - 1, first, "SELECT * FROM");
  text.Replace(first, end, subquery);
}

}  // namespace postern::policy
