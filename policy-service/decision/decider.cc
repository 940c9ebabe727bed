#include "policy-service/decision/decider.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/decision/write_planner.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"
#include "policy-service/planning/plan_builder.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/planning/tool_schema.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/tools/tools.h"
#include "policy-service/tools/typed/execute_entity.h"

namespace postern::policy {
namespace {

absl::Status MakeUnknownToolError(const CompiledPolicy& policy,
                                  const v1::Call& call) {
  std::vector<absl::string_view> names;
  for (const Tool& tool : GetBuiltInTools()) {
    if (policy.config().IsToolEnabled(tool.id))
      names.push_back(config::GetToolName(tool.id));
  }
  for (const Entity* routine : ListCustomTools(policy, call.caller().role()))
    names.emplace_back(routine->custom_tool);
  return MakeRefusal("ToolNotFound",
                     absl::StrCat("Unknown tool ", Quote(call.tool()), ".",
                                  FormatSuggestionOrList(call.tool(), names)));
}

// Moves `facts` into `decision`, with the defaults that CallFacts specifies.
void SetFacts(const ToolCall& call, bool is_custom_tool, CallFacts facts,
              v1::Decision& decision) {
  audit::v1::Analysis& analysis = *decision.mutable_analysis();
  analysis = std::move(facts.analysis);
  if (analysis.query_class().empty())
    analysis.set_query_class(
        std::string(GetQueryClassName(QueryClass::kSelect)));
  if (analysis.arguments_json().empty()) {
    // A cursor contains row values, and its decryption key is stored near the
    // audit log.
    const bool has_cursor =
        !is_custom_tool && !call.GetStringArgument("after").empty();
    analysis.set_arguments_json(has_cursor
                                    ? call.DumpArgumentsWith("after", "?")
                                    : call.request().arguments_json());
  }
  for (std::string& rule : facts.rules) decision.add_rules(std::move(rule));
}

// Completes `planned` and moves it into `decision`, which must have its facts.
absl::Status SetPlan(const ToolCall& call, DatabasePlan planned,
                     v1::Decision& decision) {
  RETURN_IF_ERROR(CheckForNul(planned.plan));
  if (planned.write_summary.has_value()) {
    const WriteSummary& summary = *planned.write_summary;
    ASSIGN_OR_RETURN(
        std::optional<v1::ApprovalPrompt> prompt,
        PlanWriteEffect(call, decision.analysis(), summary,
                        planned.requires_approval(), planned.plan));
    if (prompt.has_value())
      *decision.mutable_approval_prompt() = *std::move(prompt);
  }
  if (planned.page_start.has_value())
    *decision.mutable_page_start() = *std::move(planned.page_start);
  decision.set_verdict(planned.verdict);
  *decision.mutable_plan() = std::move(planned.plan);
  return absl::OkStatus();
}

// Sets the verdict and the action of `decision`, or returns the refusal.
absl::Status SetOutcome(const ToolCall& call, PlannedCall::Outcome outcome,
                        v1::Decision& decision) {
  if (const auto* refusal = std::get_if<absl::Status>(&outcome))
    return *refusal;
  if (auto* planned = std::get_if<DatabasePlan>(&outcome))
    return SetPlan(call, std::move(*planned), decision);
  decision.set_verdict(v1::VERDICT_ALLOW);
  if (auto* reload = std::get_if<v1::CredentialsReload>(&outcome)) {
    *decision.mutable_credentials_reload() = std::move(*reload);
  } else {
    *decision.mutable_result() =
        std::move(std::get<executor::v1::Result>(outcome));
  }
  return absl::OkStatus();
}

// Plans `call`. Logs the arguments only if they reach a planner: arguments that
// no planner has inspected may contain SQL with a password.
absl::Status PlanCall(const CompiledPolicy& policy, const v1::Call& call,
                      TemplateDecision& result) {
  v1::Decision& decision = result.decision;
  const absl::Span<const Tool> tools = GetBuiltInTools();
  const std::optional<config::ToolId> id = config::FindToolId(call.tool());
  const Tool* tool =
      id.has_value() ? std::ranges::find(tools, *id, &Tool::id) : tools.end();
  const bool is_custom = tool == tools.end();
  if (is_custom &&
      std::ranges::count(ListCustomTools(policy, call.caller().role()),
                         call.tool(), &Entity::custom_tool) == 0) {
    return MakeUnknownToolError(policy, call);
  }
  decision.set_uses_typed_errors(is_custom || config::GetToolFamily(tool->id) ==
                                                  config::ToolFamily::kTyped);
  if (!is_custom && !policy.config().IsToolEnabled(tool->id)) {
    return MakeRefusal("ToolDisabled",
                       "This tool is switched off. Use those in tools/list.");
  }
  const absl::StatusOr<Json> arguments = ParseJson(call.arguments_json());
  if (!arguments.ok() || !arguments->is_object()) {
    return MakeRefusal("InvalidArguments",
                       "The arguments must be a JSON object.");
  }
  if (!is_custom) RETURN_IF_ERROR(CheckArguments(*arguments, tool->parameters));

  const ToolCall tool_call(policy, call, *arguments);
  PlannedCall planned =
      is_custom ? PlanCustomTool(tool_call) : tool->plan(tool_call);
  SetFacts(tool_call, is_custom, std::move(planned.facts), decision);
  if (auto* database_plan = std::get_if<DatabasePlan>(&planned.outcome))
    result.slots = std::move(database_plan->slots);
  return SetOutcome(tool_call, std::move(planned.outcome), decision);
}

}  // namespace

v1::Decision Decide(const CompiledPolicy& policy, const v1::Call& call) {
  return DecideWithSlots(policy, call).decision;
}

TemplateDecision DecideWithSlots(const CompiledPolicy& policy,
                                 const v1::Call& call) {
  TemplateDecision result;
  v1::Decision& decision = result.decision;
  if (const absl::Status status = PlanCall(policy, call, result);
      !status.ok()) {
    Failure& failure = *decision.mutable_result()->mutable_failure();
    failure = ToFailure(status);
    decision.set_verdict(failure.type() == "ToolNotFound"
                             ? v1::VERDICT_UNKNOWN_TOOL
                             : v1::VERDICT_REFUSE);
  }
  audit::v1::Analysis& analysis = *decision.mutable_analysis();
  const std::string& role = call.caller().role();
  analysis.set_role(role);
  analysis.set_mode(
      std::string(config::GetModeName(policy.config().GetRoleMode(role))));
  analysis.set_policy_digest(policy.config().digest);
  if (call.stored_policy_digest() != analysis.policy_digest())
    analysis.set_rules_json(policy.config().rules_json);
  // The guards of a write have parameters of their own.
  if (decision.plan().statements_size() != 1) result.slots.reset();
  return result;
}

}  // namespace postern::policy
