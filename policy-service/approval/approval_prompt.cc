#include "policy-service/approval/approval_prompt.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "common/crypto/crypto.h"
#include "common/results/audit_names.h"
#include "policy-service/approval/caller_scope.h"
#include "policy-service/approval/row_count.h"
#include "policy-service/effects/change_tracking.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

// Returns a digest of the statements of `plan`, the identity they run as, and
// the facts in `prompt` other than the request text.
std::string ComputeDigest(const executor::v1::Plan& plan,
                          v1::ApprovalPrompt prompt) {
  executor::v1::Plan normalized_plan;
  executor::v1::SessionContext& session = *normalized_plan.mutable_session();
  session.set_provider(plan.session().provider());
  session.set_claims_json(RemovePerTokenClaims(plan.session().claims_json()));
  session.set_database_role(plan.session().database_role());
  *session.mutable_settings() = plan.session().settings();
  *normalized_plan.mutable_statements() = plan.statements();
  prompt.mutable_row_count()->clear_plan();
  prompt.clear_request();
  return Sha256(Sha256(normalized_plan.SerializeAsString()) +
                prompt.SerializeAsString());
}

std::set<std::string> ListWarnings(const executor::v1::CommitGuards& guards,
                                   const WriteSummary& summary,
                                   const Relations& changed_relations,
                                   const RowCountPlan& count_plan) {
  std::set<std::string> warnings = summary.warnings;
  for (const TableWrite& write : summary.writes) {
    if (write.entity->relation->kind() == "v")
      warnings.insert("It writes through a view to the tables behind it.");
  }
  const auto add_warning = [&](absl::string_view cause) {
    warnings.insert(absl::StrCat(
        cause,
        " may change further rows, which are not counted here. If more than ",
        count_plan.row_count.total_limit(),
        " change in all, the call is rolled back."));
  };
  if (count_plan.has_uncounted_cascades) add_warning("Foreign keys");
  if (std::ranges::any_of(changed_relations, &pg::Relation::has_trigger)) {
    add_warning("Triggers or rules");
  } else if (guards.has_change_tracking() &&
             guards.change_tracking().table_oids().empty() &&
             count_plan.row_count.unknown_reason().empty()) {
    add_warning("Functions");
  }
  return warnings;
}

}  // namespace

v1::ApprovalPrompt BuildApprovalPrompt(const ToolCall& call,
                                       const audit::v1::Analysis& analysis,
                                       const executor::v1::Plan& plan,
                                       const WriteSummary& summary,
                                       const Relations& changed_relations,
                                       const RowCountPlan& count_plan) {
  const v1::Caller& caller = call.request().caller();
  v1::ApprovalPrompt prompt;
  prompt.set_tool(call.request().tool());
  prompt.set_query_class(analysis.query_class());
  prompt.set_principal(caller.principal());
  prompt.set_role(caller.role());
  if (analysis.provider() != config::kDefaultProvider)
    prompt.set_provider(analysis.provider());
  for (const audit::v1::TableAccess& table : analysis.tables()) {
    if (table.access_path() != "direct" || table.operation() == "read")
      continue;
    executor::v1::TableChange& change = *prompt.add_changes();
    change.set_name(table.name());
    change.set_operation(table.operation());
  }
  for (const std::string& line : DescribeCallerScope(call, summary))
    prompt.add_caller_scope(line);
  *prompt.mutable_row_count() = count_plan.row_count;
  for (const std::string& warning : ListWarnings(plan.commit_guards(), summary,
                                                 changed_relations, count_plan))
    prompt.add_warnings(warning);
  if (analysis.sql().empty()) {
    prompt.set_arguments_json(analysis.arguments_json());
  } else {
    prompt.set_sql(analysis.sql());
  }
  prompt.set_channel(ParseAuditName<audit::v1::ApprovalChannel>(
      config::GetApprovalName(call.config().GetRoleApproval(call.role()))));
  prompt.set_plan_digest(ComputeDigest(plan, prompt));
  return prompt;
}

}  // namespace postern::policy
