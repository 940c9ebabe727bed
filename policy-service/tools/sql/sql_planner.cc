#include "policy-service/tools/sql/sql_planner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/tool_id.h"
#include "common/results/failure.h"
#include "common/results/tool_results.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"
#include "policy-service/model/write_protection.h"
#include "policy-service/planning/plan_builder.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/providers.h"
#include "policy-service/planning/static_result.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/analysis/payload_check.h"
#include "policy-service/sql/analysis/tool_enablement.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_parser.h"
#include "policy-service/sql/parser/sql_tokens.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/rewriter/rewrite_context.h"
#include "policy-service/sql/rewriter/rewriter.h"
#include "policy-service/tools/sql/dialect.h"
#include "policy-service/tools/sql/write_list.h"

namespace postern::policy {
namespace {

using executor::v1::Plan;
using executor::v1::ResultFormat;

absl::Status RejectUnknownClass(const std::vector<StatementFacts>& statements) {
  const auto it = std::ranges::find(statements, QueryClass::kUnknown,
                                    &StatementFacts::query_class);
  if (it == statements.end()) return absl::OkStatus();
  return ToStatus(MakeFailure(
      "PermissionDenied",
      absl::StrCat(
          "Statement ", it - statements.begin() + 1, " (",
          absl::StripSuffix(it->unknown_node, "Stmt"),
          ") is of class unknown, which every mode refuses: DDL, DO, COPY, "
          "SET, SELECT INTO, transaction control and the like. Nothing ran. "
          "Use SELECT, INSERT, UPDATE, DELETE, MERGE, TRUNCATE or CALL; the "
          "statements of one call already share a transaction.")));
}

// Returns the statements of `sql`. Fails if `sql` does not parse or a statement
// is of class unknown.
absl::StatusOr<ParsedSql> ParseAndClassifySql(const std::string& sql,
                                              const RoleContext& context) {
  const ServerLimits& limits = context.policy.config().server_limits;
  absl::StatusOr<ParsedSql> parsed = ParseSql(sql, limits);
  // PostgreSQL parses SHOW TABLES as a request for the setting "tables".
  if (!parsed.ok() ||
      std::ranges::any_of(parsed->statements, [](const StatementFacts& facts) {
        return !facts.show_setting_name.empty();
      })) {
    ASSIGN_OR_RETURN(const std::optional<Translation> translation,
                     TranslateDialect(sql, context));
    if (translation.has_value()) parsed = ParseSql(translation->sql, limits);
    if (translation.has_value() && parsed.ok()) {
      parsed->is_translated = true;
      for (const size_t index : translation->exec_indexes) {
        QueryClass& query_class = parsed->statements.at(index).query_class;
        query_class =
            GetMorePrivilegedClass(query_class, QueryClass::kLifecycle);
      }
    }
  }
  if (parsed.ok()) RETURN_IF_ERROR(RejectUnknownClass(parsed->statements));
  return parsed;
}

// The parser always treats a backslash in a plain string literal as a literal
// character.
absl::Status CheckStringLiterals(const std::string& sql,
                                 const CatalogIndex& catalog) {
  if (catalog.catalog().session().has_standard_strings())
    return absl::OkStatus();
  for (const SqlToken& token : ScanSql(sql).value_or(std::vector<SqlToken>())) {
    absl::string_view remaining = absl::string_view(sql).substr(token.start);
    if (remaining.front() == '\'' &&
        absl::StrContains(ConsumeQuotedText(remaining).value_or(""), '\\')) {
      return MakeRefusal(
          "BadRequest",
          "The database has standard_conforming_strings off, so a "
          "backslash in a plain string is ambiguous. Nothing ran. "
          "Write E'...' for escapes, or $$...$$ for none.");
    }
  }
  return absl::OkStatus();
}

// Literals are logged only if `is_classified` is true.
void LogSql(const ToolCall& call, const std::string& sql, bool is_classified,
            audit::v1::Analysis& analysis) {
  analysis.set_source(std::string(call.GetStringArgument("source")));
  analysis.set_sql(is_classified ? sql : RedactLiterals(sql));
  if (is_classified) return;
  analysis.set_query_class(
      std::string(GetQueryClassName(QueryClass::kUnknown)));
  analysis.set_arguments_json(call.DumpArgumentsWith("sql", analysis.sql()));
}

absl::Status CheckQueryClass(const ToolCall& call, const AccessSet& access_set,
                             ResultFormat result_format, CallFacts& facts) {
  absl::Status mode_status = ClassifyCall(call, access_set, facts);
  if (access_set.query_class() == QueryClass::kSelect ||
      result_format == executor::v1::RESULT_FORMAT_MUTATION)
    return mode_status;
  return ToStatus(MakeFailure(
      "PermissionDenied",
      absl::StrCat("This SQL is of class ",
                   GetQueryClassName(access_set.query_class()),
                   ", and this tool only reads. Use ",
                   access_set.query_class() == QueryClass::kLifecycle
                       ? "run_lifecycle_operation."
                       : "run_mutation_query.",
                   mode_status.ok() ? "" : " ", mode_status.message())));
}

void ChooseErrorText(const ToolCall& call,
                     const std::deque<ResolvedStatement>& resolved_statements,
                     const AccessSet& access_set, Plan& plan) {
  if (call.config().exposes_whole_database)
    return plan.mutable_error_disclosure()->set_text(
        executor::v1::ERROR_TEXT_FULL);
  plan.mutable_error_disclosure()->set_text(executor::v1::ERROR_TEXT_CHECKED);
  for (const Entity* entity : access_set.entities())
    plan.mutable_error_disclosure()->add_visible_relations(
        entity->sql_name.ToString());
  // A constraint or a view's expression can raise an error that contains hidden
  // values.
  for (const ResolvedStatement& resolved : resolved_statements) {
    for (const TableUse& table : resolved.tables) {
      if (table.is_restricted && table.entity != nullptr &&
          (table.is_target || table.entity->relation->kind() == "v"))
        plan.mutable_error_disclosure()->set_text(
            executor::v1::ERROR_TEXT_SYNTAX);
    }
  }
}

void SetWriteLimits(const ToolCall& call, Plan& plan) {
  plan.mutable_commit_guards()->set_max_changed_rows(call.GetMaxAffectedRows());
  *plan.mutable_commit_guards()->mutable_row_limit_error() =
      call.MakeRowLimitFailure();
  *plan.mutable_commit_guards()->mutable_check_violation_error() = MakeFailure(
      "PermissionDenied",
      absl::StrCat(
          "The write would change or leave a row outside those that the role ",
          Quote(call.role()),
          " may write. Nothing was changed. Use values like those of the rows "
          "that you can read."));
}

// Extends the check violation message with the checks on written rows other
// than the row policy.
void DescribeValueChecks(
    const ToolCall& call,
    const std::deque<ResolvedStatement>& resolved_statements, Plan& plan) {
  std::vector<std::string> causes;
  bool checks_rows = false;
  for (const ResolvedStatement& resolved : resolved_statements) {
    for (const WriteUse& write : resolved.writes) {
      checks_rows |= write.target->is_protected_view ||
                     HasRowRule(*write.target, call.role());
      if (write.sequence_key != nullptr)
        causes.push_back(absl::StrCat(
            "This upsert can only update existing rows. ",
            DescribeWriteProtection(WriteProtection::kSequence,
                                    write.sequence_key->column->name(),
                                    Action::kCreate)));
      for (const auto& [field, mask] : write.masked_fields)
        causes.push_back(DescribeMaskedTextWrite(field->column->name()));
    }
  }
  if (causes.empty()) return;
  std::string& message = *plan.mutable_commit_guards()
                              ->mutable_check_violation_error()
                              ->mutable_message();
  causes.push_back(checks_rows ? message : "Nothing was changed.");
  message = absl::StrJoin(causes, checks_rows ? " Or: " : " ");
}

void RecordApprovalFacts(const ToolCall& call,
                         const ResolvedStatement& resolved,
                         WriteSummary& summary) {
  for (const TableUse& table : resolved.tables) {
    if (!table.is_target || table.actions.contains(Action::kRead)) continue;
    for (const Action action : table.actions)
      summary.may_count &=
          action == Action::kCreate ||
          table.entity->CanReadAffectedRows(call.role(), action);
  }
  if (!resolved.truncated_tables.empty())
    summary.warnings.insert("TRUNCATE empties the whole table.");
  for (const WriteUse& write : resolved.writes) {
    if ((write.kind == "UpdateStmt" || write.kind == "DeleteStmt") &&
        !tree::IsPresent(write.node["whereClause"]))
      summary.warnings.insert(
          absl::StrCat("A write to ", write.target->entity->sql_name.ToString(),
                       " has no WHERE."));
  }
}

absl::StatusOr<DatabasePlan> BuildSqlPlan(const ToolCall& call,
                                          ResultFormat result_format,
                                          const char* title, CallFacts& facts) {
  const std::string sql(call.GetStringArgument("sql"));
  const absl::StatusOr<std::string> provider = ChooseProvider(call);
  if (!provider.ok())
    LogSql(call, sql, /*is_classified=*/false, facts.analysis);
  RETURN_IF_ERROR(provider.status());
  const RoleContext context = MakeRoleContext(call, *provider);
  AccessSet access_set(context.catalog);
  const absl::StatusOr<ParsedSql> parsed = ParseAndClassifySql(sql, context);
  LogSql(call, sql, parsed.ok(), facts.analysis);
  RETURN_IF_ERROR(parsed.status());
  RETURN_IF_ERROR(CheckStringLiterals(sql, context.catalog));
  const std::vector<StatementFacts>& statements = parsed->statements;
  ASSIGN_OR_RETURN(const uint64_t row_limit, GetRowLimit(call));
  std::deque<ResolvedStatement> resolved_statements;
  const absl::Status policy_status =
      CheckPayload(statements, context, resolved_statements, access_set);
  RETURN_IF_ERROR(CheckQueryClass(call, access_set, result_format, facts));
  RETURN_IF_ERROR(policy_status);
  for (size_t i = 0; i < statements.size() &&
                     result_format != executor::v1::RESULT_FORMAT_VALIDATION;
       ++i)
    RETURN_IF_ERROR(CheckToolsEnabled(statements[i], resolved_statements[i],
                                      call.config()));

  ASSIGN_OR_RETURN(
      DatabasePlan planned,
      StartPlan(call, config::ToolFamily::kSql, *provider, access_set, facts));
  Plan& plan = planned.plan;
  plan.mutable_result_spec()->set_format(result_format);
  plan.mutable_result_spec()->set_title(title);
  plan.mutable_limits()->set_row_limit(row_limit);
  plan.mutable_result_spec()->set_text_as_json(call.IsJsonFormat());
  ChooseErrorText(call, resolved_statements, access_set, plan);
  if (plan.is_write()) SetWriteLimits(call, plan);
  if (plan.is_write()) DescribeValueChecks(call, resolved_statements, plan);
  // An approved write is planned once, and validation has no values to bind.
  const bool should_parameterize =
      statements.size() == 1 && !parsed->is_translated &&
      !planned.requires_approval() &&
      result_format != executor::v1::RESULT_FORMAT_VALIDATION;
  for (size_t i = 0; i < statements.size(); ++i) {
    ASSIGN_OR_RETURN(
        RewrittenStatement rewritten,
        AddStatements(statements[i], resolved_statements[i], context,
                      call.claims(), should_parameterize, plan));
    planned.slots = std::move(rewritten.slots);
    if (!planned.write_summary.has_value()) continue;
    WriteSummary& summary = *planned.write_summary;
    if (planned.requires_approval())
      RecordApprovalFacts(call, resolved_statements[i], summary);
    if (statements[i].executes)
      RecordWrites(resolved_statements[i], plan,
                   std::move(rewritten.write_text), summary.writes);
  }
  return planned;
}

PlannedCall PlanSql(const ToolCall& call, ResultFormat result_format,
                    const char* title = "") {
  return PlanWithFacts(call, [&](const ToolCall& sql_call, CallFacts& facts) {
    return BuildSqlPlan(sql_call, result_format, title, facts);
  });
}

}  // namespace

PlannedCall PlanSelectQuery(const ToolCall& call) {
  return PlanSql(call, executor::v1::RESULT_FORMAT_ROWS);
}

PlannedCall PlanValidation(const ToolCall& call) {
  PlannedCall planned = PlanSql(call, executor::v1::RESULT_FORMAT_VALIDATION);
  audit::v1::Analysis& analysis = planned.facts.analysis;
  analysis.set_query_class(std::string(GetQueryClassName(QueryClass::kSelect)));
  // Validation executes nothing, so the SQL is logged only as an argument.
  analysis.clear_sql();
  analysis.clear_tables();
  if (const auto* refusal = std::get_if<absl::Status>(&planned.outcome)) {
    return {MakeValidationResult(ToFailure(*refusal).message(),
                                 call.IsJsonFormat()),
            std::move(planned.facts)};
  }
  return planned;
}

PlannedCall PlanMutationQuery(const ToolCall& call) {
  return PlanSql(call, executor::v1::RESULT_FORMAT_MUTATION, "Mutation Result");
}

PlannedCall PlanLifecycleOperation(const ToolCall& call) {
  return PlanSql(call, executor::v1::RESULT_FORMAT_MUTATION,
                 "Lifecycle Result");
}

bool MayUseReferencedObjects(const std::string& sql, const ToolCall& call) {
  return std::ranges::any_of(
      ListVisibleProviders(call), [&](absl::string_view provider) {
        const RoleContext context =
            MakeRoleContext(call, std::string(provider));
        AccessSet access_set(context.catalog);
        std::deque<ResolvedStatement> resolved_statements;
        const absl::StatusOr<ParsedSql> parsed =
            ParseAndClassifySql(sql, context);
        if (!parsed.ok())
          return ToFailure(parsed.status()).type() == "BadRequest";
        return CheckPayload(parsed->statements, context, resolved_statements,
                            access_set)
                   .ok() &&
               std::ranges::none_of(resolved_statements,
                                    &ResolvedStatement::has_unknown_column);
      });
}

}  // namespace postern::policy
