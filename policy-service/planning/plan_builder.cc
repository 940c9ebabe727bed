#include "policy-service/planning/plan_builder.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"
#include "policy-service/model/search_path.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

void AddRuleDescriptions(const AccessSet& access_set, const std::string& role,
                         std::vector<std::string>& rules) {
  for (const Entity* entity : access_set.entities()) {
    for (const auto& [action, access] : entity->GetPermissions(role)) {
      rules.push_back(absl::StrCat("entity ", Quote(entity->name), ": may ",
                                   config::GetActionName(action),
                                   access.summary.empty() ? "" : " ",
                                   access.summary));
    }
  }
}

}  // namespace

absl::Status SetIdentity(const CompiledPolicy& policy, const v1::Caller& caller,
                         const Claims& claims,
                         executor::v1::SessionContext& session) {
  session.set_claims_json(caller.claims_json());
  const config::Role* identity =
      policy.config().FindDatabaseIdentity(caller.role());
  if (identity == nullptr) return absl::OkStatus();
  if (policy.unsafe_roles().contains(identity->name)) {
    return MakeRefusal(
        "PermissionDenied",
        absl::StrCat("The role ", Quote(caller.role()),
                     " is disabled: its database-role failed validation. Tell "
                     "the operator; the gateway's log has the cause."));
  }
  session.set_database_role(identity->database_role);
  session.clear_settings();
  for (const auto& [name, value] : identity->settings) {
    executor::v1::Setting& setting = *session.add_settings();
    setting.set_name(name);
    setting.set_value(value);
    if (absl::string_view claim = value;
        absl::ConsumePrefix(&claim, "@claims.")) {
      ASSIGN_OR_RETURN(*setting.mutable_value(),
                       claims.GetSingleValue(std::string(claim),
                                             /*accepts_json=*/true));
    }
  }
  return absl::OkStatus();
}

absl::Status ClassifyCall(const ToolCall& call, const AccessSet& access_set,
                          CallFacts& facts) {
  const QueryClass query_class = access_set.query_class();
  facts.analysis.set_query_class(std::string(GetQueryClassName(query_class)));
  access_set.PopulateAnalysis(facts.analysis);
  if (call.request().explain())
    AddRuleDescriptions(access_set, call.role(), facts.rules);
  if (GetVerdict(call.mode(), query_class) != v1::VERDICT_REFUSE)
    return absl::OkStatus();
  return ToStatus(MakeFailure(
      "PermissionDenied",
      absl::StrCat("The mode is ", config::GetModeName(call.mode()),
                   ", which refuses the class ", GetQueryClassName(query_class),
                   ". Only reads can run.")));
}

absl::StatusOr<DatabasePlan> StartPlan(const ToolCall& call,
                                       config::ToolFamily category,
                                       const std::string& provider,
                                       const AccessSet& access_set,
                                       CallFacts& facts) {
  facts.analysis.set_provider(provider);
  DatabasePlan planned;
  planned.verdict = GetVerdict(call.mode(), access_set.query_class());
  executor::v1::Plan& plan = planned.plan;
  plan.set_is_write(access_set.query_class() != QueryClass::kSelect);
  if (plan.is_write()) planned.write_summary.emplace(access_set);
  plan.set_runs_user_code(access_set.runs_user_code());

  executor::v1::Limits& limits = *plan.mutable_limits();
  limits.set_timeout_ms(
      call.config().GetRoleLimits(call.role()).statement_timeout_ms);
  limits.set_byte_limit(call.byte_limit());

  executor::v1::SessionContext& session = *plan.mutable_session();
  session.set_provider(provider);
  session.set_config_version(call.config().version);
  session.set_catalog_fingerprint(access_set.catalog().catalog().fingerprint());
  access_set.PopulateSession(session);
  session.set_uses_extension_schemas(
      std::ranges::any_of(access_set.entities(), [&](const Entity* entity) {
        return NeedsExtensionSchemas(*entity, call.role(),
                                     category == config::ToolFamily::kTyped);
      }));
  RETURN_IF_ERROR(SetIdentity(call.policy(), call.request().caller(),
                              call.claims(), session));
  return planned;
}

absl::Status CheckForNul(const executor::v1::Plan& plan) {
  const auto has_nul = [](const std::string& text) {
    return absl::StrContains(text, '\0');
  };
  bool contains_nul = std::ranges::any_of(plan.session().settings(), has_nul,
                                          &executor::v1::Setting::value);
  for (const executor::v1::Statement& statement : plan.statements()) {
    contains_nul |= std::ranges::any_of(statement.parameters(), has_nul);
  }
  if (!contains_nul) return absl::OkStatus();
  return MakeRefusal(
      "InvalidArguments",
      "A value has a NUL character, which PostgreSQL's text cannot "
      "hold. Remove it.");
}

}  // namespace postern::policy
