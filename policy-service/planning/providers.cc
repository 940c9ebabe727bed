#include "policy-service/planning/providers.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/planning/plan_builder.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/static_result.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

absl::StatusOr<v1::CredentialsReload> BuildCredentialsReload(
    const ToolCall& call, CallFacts& facts) {
  std::vector<absl::string_view> names = ListVisibleProviders(call);
  if (!call.GetStringArgument("provider").empty() || names.empty()) {
    RETURN_IF_ERROR(ChooseProvider(call).status());
    names = {call.GetStringArgument("provider")};
  }
  const config::Config& config = call.config();
  v1::CredentialsReload reload;
  reload.mutable_request()->set_config_version(config.version);
  reload.set_text_as_json(call.IsJsonFormat());
  if (const auto& variables = config.env_file_variable_names;
      variables.has_value()) {
    reload.set_has_env_file(true);
    reload.mutable_env_file_variables()->Assign(variables->begin(),
                                                variables->end());
  }
  for (const absl::string_view provider : names) {
    const auto origin = config.connection_origins.find(std::string(provider));
    reload.mutable_request()->add_providers(std::string(provider));
    reload.add_sources(
        origin == config.connection_origins.end() ? "inline" : origin->second);
  }
  // A role that cannot open a session may not reload credentials either.
  const std::string first_provider(names.front());
  const AccessSet access_set(MakeRoleContext(call, first_provider).catalog);
  ASSIGN_OR_RETURN(const DatabasePlan planned,
                   StartPlan(call, config::ToolFamily::kSql, first_provider,
                             access_set, facts));
  RETURN_IF_ERROR(CheckForNul(planned.plan));
  return reload;
}

}  // namespace

std::vector<absl::string_view> ListVisibleProviders(const ToolCall& call) {
  const auto& catalogs = call.policy().catalogs();
  std::vector<absl::string_view> names;
  for (const auto& [name, catalog] : catalogs) {
    if (catalogs.size() == 1 ||
        std::ranges::any_of(
            call.policy().entities(),
            [&, provider_catalog = &catalog](const Entity& entity) {
              return entity.catalog == provider_catalog &&
                     entity.IsVisibleTo(call.role());
            })) {
      names.emplace_back(name);
    }
  }
  return names;
}

absl::StatusOr<std::string> ChooseProvider(const ToolCall& call) {
  const std::vector<absl::string_view> visible_providers =
      ListVisibleProviders(call);
  absl::string_view name = call.GetStringArgument("provider");
  if (name.empty())
    name = visible_providers.size() == 1 ? visible_providers.front()
                                         : config::kDefaultProvider;
  if (std::ranges::count(visible_providers, name) > 0) return std::string(name);
  return MakeRefusal(
      "InvalidArguments",
      absl::StrCat("There is no provider ", Quote(name), ".",
                   FormatSuggestionOrList(name, visible_providers)));
}

PlannedCall ListProviders(const ToolCall& call) {
  constexpr uint32_t kMajorVersionDivisor = 10000;
  OrderedJson rows = OrderedJson::array();
  for (const absl::string_view provider : ListVisibleProviders(call)) {
    const std::string name(provider);
    const uint32_t version =
        MakeRoleContext(call, name).catalog.catalog().server_version();
    rows.push_back(
        {{"name", name},
         {"version", absl::StrCat(version / kMajorVersionDivisor, ".",
                                  version % kMajorVersionDivisor)}});
  }
  return RespondWithRows(call, std::move(rows));
}

PlannedCall PlanReloadCredentials(const ToolCall& call) {
  return PlanWithFacts(call, BuildCredentialsReload);
}

}  // namespace postern::policy
