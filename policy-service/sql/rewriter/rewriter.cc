#include "policy-service/sql/rewriter/rewriter.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/results/failure.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/analysis/leakproof_analysis.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_parser.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/rewriter/parameters.h"
#include "policy-service/sql/rewriter/rewrite_context.h"
#include "policy-service/sql/rewriter/source_rewriter.h"
#include "policy-service/sql/rewriter/write_clauses.h"
#include "policy-service/sql/rewriter/write_rewriter.h"

namespace postern::policy {
namespace {

void AddCountStatement(absl::string_view query,
                       executor::v1::StatementPurpose purpose,
                       executor::v1::Plan& plan) {
  Statement& count_statement = *plan.add_statements();
  count_statement.set_sql(absl::StrCat("SELECT ", query));
  count_statement.set_purpose(purpose);
}

void ApplyColumnRefRewrite(const ColumnRefRewrite& rewrite, SqlText& text) {
  const size_t first = text.GetTokenIndex(rewrite.location);
  const size_t end = first + (2 * rewrite.part_count) - 1;
  const std::string expression_list = absl::StrJoin(rewrite.expressions, ", ");
  rewrite.preserves_original ? text.InsertBefore(end, ", " + expression_list)
                             : text.Replace(first, end, expression_list);
}

// Edits inside a write must be added before the edits that close its clauses.
void ApplyPolicies(const ResolvedStatement& resolved,
                   RewriteContext& rewrite_context) {
  for (const TableUse& table : resolved.tables) {
    if (!table.is_target &&
        (table.is_restricted || rewrite_context.ExposesViewRows(table)))
      RewriteSource(table, rewrite_context);
  }
  for (const ColumnRefRewrite& rewrite : resolved.column_ref_rewrites) {
    if (rewrite.preserves_original)
      ApplyColumnRefRewrite(rewrite, rewrite_context.text());
  }
  for (const WriteUse& write : resolved.writes)
    RewriteWrite(write, rewrite_context);
  for (const ColumnRefRewrite& rewrite : resolved.column_ref_rewrites) {
    if (!rewrite.preserves_original)
      ApplyColumnRefRewrite(rewrite, rewrite_context.text());
  }
}

absl::Status ValidateRewrittenSql(const std::string& sql) {
  if (IsOneStatement(sql)) return absl::OkStatus();
  return MakeRefusal("BadRequest",
                     "Cannot apply the role's policies: the rewritten SQL does "
                     "not parse as one statement. "
                     "Simplify it, or use the typed tools.");
}

}  // namespace

absl::StatusOr<RewrittenStatement> AddStatements(const StatementFacts& facts,
                                                 ResolvedStatement& resolved,
                                                 const RoleContext& context,
                                                 const Claims& claims,
                                                 bool should_parameterize,
                                                 executor::v1::Plan& plan) {
  for (const std::string& table : resolved.truncated_tables)
    AddCountStatement(
        absl::StrCat("pg_catalog.count(*) FROM (SELECT FROM ", table, " LIMIT ",
                     plan.commit_guards().max_changed_rows() + 1, ") t"),
        executor::v1::STATEMENT_PURPOSE_TRUNCATED_ROW_COUNT, plan);
  Statement& statement = *plan.add_statements();
  statement.set_returns_rows(facts.returns_rows);
  statement.set_command_tag_prefix(facts.command_tag_prefix);

  const bool hides_rows =
      std::ranges::any_of(resolved.tables, [&](const TableUse& table) {
        return table.is_protected_view || HasRowRule(table, context.role);
      });
  const bool needs_row_count =
      facts.executes &&
      std::ranges::any_of(resolved.writes, &WriteUse::is_nested);
  const bool needs_rewrite =
      hides_rows || needs_row_count ||
      std::ranges::any_of(resolved.tables, &TableUse::is_restricted) ||
      std::ranges::any_of(resolved.writes, [](const WriteUse& write) {
        return write.sequence_key != nullptr || !write.masked_fields.empty();
      });
  should_parameterize &= CanParameterize(facts) && !needs_row_count;
  if (!needs_rewrite && !should_parameterize && resolved.writes.empty()) {
    statement.set_sql(facts.text);
    return RewrittenStatement();
  }
  absl::StatusOr<SqlText> text = SqlText::Scan(facts.text, facts.offset);
  if (!text.ok()) {
    if (needs_rewrite) return text.status();
    statement.set_sql(facts.text);
    return RewrittenStatement{{.unknown_reason = "the statement has UESCAPE"}};
  }
  RewriteContext rewrite_context(*std::move(text), resolved, context, claims,
                                 statement);
  const LiteralParameters parameters =
      should_parameterize ? BindLiterals(facts, resolved, rewrite_context)
                          : LiteralParameters();
  if (hides_rows)
    AnalyzeLeakproofness(facts, context.catalog, parameters, resolved);
  ApplyPolicies(resolved, rewrite_context);
  RETURN_IF_ERROR(rewrite_context.status());
  statement.set_sql(rewrite_context.text().ApplyEdits());
  if (needs_rewrite && statement.sql() != facts.text)
    RETURN_IF_ERROR(ValidateRewrittenSql(statement.sql()));
  if (needs_row_count)
    AddCountStatement(
        absl::StrCat(
            kChangeCountSql,
            ", pg_catalog.set_config('postern.changed_rows', '0', true)"),
        executor::v1::STATEMENT_PURPOSE_ROW_COUNT, plan);
  RewrittenStatement rewritten;
  if (!resolved.writes.empty())
    rewritten.write_text =
        RenderWriteClauses(facts, resolved, rewrite_context.text());
  if (should_parameterize) {
    SetExecutionHints(facts, resolved, context, rewritten.write_text, plan);
    rewritten.slots = std::move(rewrite_context.slots());
  }
  return rewritten;
}

}  // namespace postern::policy
