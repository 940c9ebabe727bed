#include "cli/config/validate.h"

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/config/catalogs.h"
#include "cli/config/json_edit.h"
#include "cli/config/role_lint.h"
#include "common/base/files.h"
#include "common/base/unicode_escape.h"
#include "common/config/loader/flags.h"
#include "common/config/loader/json_source_map.h"
#include "common/config/loader/loader.h"
#include "edge/auth/http_authenticator.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::cli {
namespace {

struct ValidateFlags {
  std::string file = config::kDefaultFile;
  bool output_json = false;
};

// Maps role and entity to pairs of action name and rule summary.
using PermissionsByRole = std::map<
    std::string,
    std::map<std::string, std::vector<std::pair<std::string, std::string>>>>;

struct ValidationResult {
  std::vector<std::string> problems;
  std::vector<std::string> notices;
  config::Config config;
  PermissionsByRole permissions;
};

PermissionsByRole CollectPermissions(
    const policy::CompiledPolicy& compiled_policy) {
  std::set<std::string> roles;
  for (const config::Role& role : compiled_policy.config().roles)
    roles.insert(role.name);
  for (const policy::Entity& entity : compiled_policy.entities()) {
    for (const auto& [role, unused] : entity.permissions) roles.insert(role);
  }
  PermissionsByRole permissions;
  for (const std::string& role : roles) {
    auto& entities = permissions[role];
    for (const policy::Entity& entity : compiled_policy.entities()) {
      for (const auto& [action, access] : entity.GetPermissions(role))
        entities[entity.name].emplace_back(config::GetActionName(action),
                                           access.summary);
      if (!entity.custom_tool.empty() && entity.IsGrantedTo(role))
        entities[entity.name].emplace_back("call",
                                           "as the tool " + entity.custom_tool);
    }
  }
  return permissions;
}

ValidationResult ValidateConfigFile(const std::string& file) {
  ValidationResult result;
  absl::StatusOr<config::Config> config = config::LoadConfig(file, ReadFile);
  if (!config.ok()) {
    result.problems = absl::StrSplit(config.status().message(), '\n');
    if (result.problems.size() > 1)
      result.problems.erase(result.problems.begin());  // Drop the heading line.
    return result;
  }
  result.config = *std::move(config);
  result.problems = LintRoles(result.config);
  const config::JsonSourceMap source_map =
      config::JsonSourceMap::FromText(ReadFile(file).value_or(""));
  const auto report_problem = [&](const std::string& key,
                                  absl::string_view problem) {
    result.problems.push_back(absl::StrCat(
        file, ":", source_map.Find(key).first->line, ": ", problem));
  };
  if (const absl::Status status =
          edge::CheckProvider(result.config, /*is_loopback=*/true);
      !status.ok())
    report_problem("runtime.host.authentication.provider", status.message());
  auto catalogs = ReadCatalogs(result.config);
  if (!catalogs.ok()) {
    report_problem("data-source.connection-string",
                   catalogs.status().message());
    return result;
  }
  const policy::CompiledPolicy compiled_policy(result.config,
                                               *std::move(catalogs));
  result.problems.insert(result.problems.end(),
                         compiled_policy.diagnostics().errors.begin(),
                         compiled_policy.diagnostics().errors.end());
  result.notices = compiled_policy.diagnostics().notices;
  for (const auto& [role, problem] : compiled_policy.unsafe_roles())
    report_problem("runtime.roles." + role, problem);
  result.permissions = CollectPermissions(compiled_policy);
  return result;
}

std::string FormatResultJson(const ValidationResult& result) {
  OrderedJson json = {{"valid", result.problems.empty()},
                      {"problems", result.problems},
                      {"notices", result.notices},
                      {"roles", OrderedJson::object()}};
  for (const auto& [role, entities] : result.permissions) {
    OrderedJson& entry = json["roles"][role] = {
        {"mode",
         std::string(config::GetModeName(result.config.GetRoleMode(role)))},
        {"entities", OrderedJson::object()}};
    for (const auto& [entity, actions] : entities) {
      for (const auto& [action, rules] : actions)
        entry["entities"][entity][action] = rules;
    }
  }
  return FormatPrettyJson(json);
}

std::string FormatResultText(const ValidationResult& result) {
  std::string text;
  for (const auto& [role, entities] : result.permissions) {
    absl::StrAppend(&text, role, ", in the mode ",
                    config::GetModeName(result.config.GetRoleMode(role)),
                    entities.empty() ? ", may use nothing.\n" : ", may:\n");
    size_t width = 0;
    for (const auto& [entity, actions] : entities)
      width = std::max(width, entity.size());
    const auto add_action = [](std::string* out, const auto& action) {
      absl::StrAppend(out, action.first, action.second.empty() ? "" : " ",
                      action.second);
    };
    for (const auto& [entity, actions] : entities)
      absl::StrAppendFormat(&text, "  %-*s  %s\n", width, entity,
                            absl::StrJoin(actions, "; ", add_action));
  }
  for (const std::string& notice : result.notices)
    absl::StrAppend(&text, notice, "\n");
  for (const std::string& problem : result.problems)
    absl::StrAppend(&text, problem, "\n");
  return EscapeInvisibleCharacters(text, "\n");
}

absl::Status RunValidate(const ValidateFlags& flags) {
  const ValidationResult result = ValidateConfigFile(flags.file);
  std::cout << (flags.output_json ? FormatResultJson(result)
                                  : FormatResultText(result));
  if (result.problems.empty() && !flags.output_json)
    std::cout << flags.file << " is valid.\n";
  std::cout.flush();
  if (result.problems.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(flags.file, " has ", result.problems.size(),
                   result.problems.size() == 1 ? " problem." : " problems."));
}

}  // namespace

void AddValidateCommand(Command& program) {
  const auto flags = std::make_shared<ValidateFlags>();
  Command command = program.AddSubcommand(
      "validate",
      "Check a config against its database, and show who may do what");
  command.AddOption("-c,--config", "FILE", flags->file, "The file to check");
  command.AddFlag("--json", flags->output_json, "Print the findings as JSON");
  command.AddExamples(
      "postern validate\npostern validate -c staging.json --json");
  command.SetAction([flags] { return RunValidate(*flags); });
}

}  // namespace postern::cli
