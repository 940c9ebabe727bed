#include "policy-service/decision/write_planner.h"

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/status_macros.h"
#include "policy-service/approval/approval_prompt.h"
#include "policy-service/approval/binding.h"
#include "policy-service/approval/row_count.h"
#include "policy-service/effects/cascade_rules.h"
#include "policy-service/effects/change_tracking.h"
#include "policy-service/effects/write_guards.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

absl::StatusOr<std::optional<v1::ApprovalPrompt>> PlanWriteEffect(
    const ToolCall& call, const audit::v1::Analysis& analysis,
    const WriteSummary& summary, bool requires_approval,
    executor::v1::Plan& plan) {
  WriteStatements writes = WriteStatement::FindAll(summary, plan);
  const Relations changed_relations =
      ListChangedRelations(summary.access_set, writes);
  RETURN_IF_ERROR(CheckForeignTables(changed_relations));
  PlanChangeTracking(call, summary.access_set, writes, changed_relations, plan);
  for (WriteStatement& write : writes) {
    AddCascadeGuards(call, write, *plan.mutable_session());
    AddJsonNumberGuard(call, write);
    AddSkippedRowCheck(call, plan.commit_guards(), write);
  }
  std::optional<v1::ApprovalPrompt> prompt;
  if (requires_approval) {
    // The digest of the approval prompt must not depend on the approval.
    const RowCountPlan row_count_plan =
        PlanRowCount(call, plan, summary, writes);
    prompt = BuildApprovalPrompt(call, analysis, plan, summary,
                                 changed_relations, row_count_plan);
    BindToApproval(row_count_plan, call.request().approved_effect(),
                   *plan.mutable_session());
  }
  WriteStatement::InsertAuxiliaryStatements(std::move(writes), plan);
  return prompt;
}

}  // namespace postern::policy
