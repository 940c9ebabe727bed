#include "policy-service/sql/analysis/payload_check.h"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/analysis/function_check.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/traversal/resolver.h"

namespace postern::policy {
namespace {

constexpr absl::string_view kAllowedSettings[] = {
    "client_encoding",      "datestyle",      "intervalstyle",
    "server_encoding",      "server_version", "server_version_num",
    "statement_timeout",    "timezone",       "transaction_isolation",
    "transaction_read_only"};

absl::Status CheckPlaceholdersAndShow(const StatementFacts& facts) {
  if (facts.has_placeholder) {
    return MakeRefusal("BadRequest",
                       "Placeholders such as $1 have no values here. Write the "
                       "values as literals.");
  }
  const std::string setting = absl::AsciiStrToLower(facts.show_setting_name);
  if (!setting.empty() && std::ranges::count(kAllowedSettings, setting) == 0) {
    return MakeRefusal(
        "PermissionDenied",
        absl::StrCat("SHOW does not cover ", Quote(setting), ".",
                     FormatSuggestionOrList(setting, kAllowedSettings),
                     " SHOW TABLES lists the tables."));
  }
  return absl::OkStatus();
}

// A query plan would disclose the internals of a policy, view, routine, row
// security policy, or partitioned or foreign table. The plan of a write would
// disclose the target's rewrite rules and defaults, and with ANALYZE the
// triggers of other tables.
absl::Status CheckExplain(const StatementFacts& facts,
                          const RoleContext& context) {
  if (!facts.is_explain || context.policy.config().exposes_whole_database)
    return absl::OkStatus();
  AccessSet statement_access_set(context.catalog);
  ResolvedStatement resolved;
  RETURN_IF_ERROR(
      ResolveStatement(facts, context, statement_access_set, resolved));
  RETURN_IF_ERROR(CheckFunctions(facts, resolved, context,
                                 /*payload_writes=*/false,
                                 statement_access_set));
  if (facts.query_class == QueryClass::kSelect &&
      std::ranges::none_of(resolved.writes,
                           [](const WriteUse& write) {
                             return WritingRunsUserCode(
                                 *write.target->entity->relation);
                           }) &&
      std::ranges::none_of(statement_access_set.entities(),
                           [&](const Entity* entity) {
                             return entity->relation == nullptr ||
                                    entity->relation->kind() == "f" ||
                                    ReadingRunsUserCode(*entity->relation) ||
                                    !entity->relation->children().empty() ||
                                    entity->IsRestrictedFor(context.role);
                           })) {
    return absl::OkStatus();
  }
  return MakeRefusal(
      "PermissionDenied",
      "EXPLAIN is limited to plain tables, without field or row "
      "rules, views, partitions, routines or row security; for a write, to "
      "tables without triggers, rewrite rules or custom defaults; "
      "and ANALYZE to reads. Use validate_select_query, or run the "
      "statement itself.");
}

}  // namespace

absl::Status CheckPayload(const std::vector<StatementFacts>& statements,
                          const RoleContext& context,
                          std::deque<ResolvedStatement>& resolved_statements,
                          AccessSet& access_set) {
  for (const StatementFacts& facts : statements)
    access_set.RaiseQueryClass(facts.query_class);
  size_t work_units = 0;
  for (const StatementFacts& facts : statements) {
    RETURN_IF_ERROR(CheckPlaceholdersAndShow(facts));
    resolved_statements.emplace_back().work_units = work_units;
    RETURN_IF_ERROR(ResolveStatement(facts, context, access_set,
                                     resolved_statements.back()));
    work_units = resolved_statements.back().work_units;
    RETURN_IF_ERROR(CheckExplain(facts, context));
  }
  const auto is_write = [&] {
    return access_set.query_class() != QueryClass::kSelect;
  };
  const auto check_functions = [&](bool payload_writes) {
    for (size_t i = 0; i < statements.size(); ++i) {
      RETURN_IF_ERROR(CheckFunctions(statements[i], resolved_statements[i],
                                     context, payload_writes, access_set));
    }
    return absl::OkStatus();
  };
  const bool is_syntactic_write = is_write();
  RETURN_IF_ERROR(check_functions(is_syntactic_write));
  // A volatile routine may have raised the query class to a write.
  if (is_write() != is_syntactic_write) RETURN_IF_ERROR(check_functions(true));
  for (size_t i = 0; i < statements.size(); ++i) {
    if (resolved_statements[i].consumed_redaction.has_value() &&
        (!resolved_statements[i].writes.empty() ||
         resolved_statements[i].calls_volatile_routine))
      return MakeRedactedWriteError(*resolved_statements[i].consumed_redaction);
  }
  return absl::OkStatus();
}

}  // namespace postern::policy
