#include "common/config/loader/permission_reader.h"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/grants.h"
#include "common/config/loader/node.h"

namespace postern::config {
namespace {

void ReadFieldRule(const Node& fields, Grant& grant) {
  fields.ExpectKeys({"include", "exclude", "mask", "only-readable"});
  for (const auto& [column, mask] : fields["mask"].GetMembers()) {
    mask.ReadRequiredString();
    grant.masks[column] =
        static_cast<Mask>(mask.ReadChoice(GetMaskNames())
                              .value_or(static_cast<size_t>(Mask::kRedact)));
  }
  grant.named_columns = fields["include"].ReadStrings();
  if (std::erase(grant.named_columns, "*") == 0 &&
      fields["include"].is_present())
    grant.include = grant.named_columns;
  grant.exclude = fields["exclude"].ReadStrings();
  if (std::erase(grant.exclude, "*") > 0) grant.include.emplace();
}

void ReadRowRule(const Node& policy, bool is_routine, Grant& grant) {
  policy.ExpectKeys({"database", "request"});
  if (!absl::StripAsciiWhitespace(policy["request"].ReadString()).empty()) {
    grant.error =
        "\"policy.request\" is not supported. Write the condition in "
        "\"policy.database\", which can test claims.";
  }
  if (!policy["database"].is_present()) return;
  const std::string& rule = grant.row_rules.emplace_back(
      absl::StripAsciiWhitespace(policy["database"].ReadString()));
  if (rule.empty()) {
    grant.error =
        "\"policy.database\" is empty. Write a rule, or remove the key to "
        "allow all rows.";
  } else if (is_routine) {
    grant.error =
        "A row rule cannot be enforced on a routine. Remove "
        "\"policy.database\", and test the claims inside the routine, which "
        "can read the setting request.jwt.claims.";
  }
}

// Returns the actions that one item of "actions" covers.
Actions ReadActionName(const Node& node, bool is_routine) {
  const Node name = node.is_object() ? node["action"] : node;
  Actions valid_actions = is_routine
                              ? Actions{Action::kExecute}
                              : Actions{Action::kCreate, Action::kRead,
                                        Action::kUpdate, Action::kDelete};
  const std::string text = name.ReadRequiredString();
  if (text == "*") return valid_actions;
  const std::optional<size_t> index =
      text.empty() ? std::nullopt : name.ReadChoice(GetActionNames());
  if (!index.has_value()) return {};
  const auto action = static_cast<Action>(*index);
  if (!valid_actions.contains(action)) {
    name.ReportError(is_routine ? "A stored procedure allows only \"execute\"."
                                : "Only a source of type \"stored-procedure\" "
                                  "allows \"execute\".");
    return {};
  }
  if (const Node masks = node["fields"]["mask"];
      action != Action::kRead && !masks.GetMembers().empty())
    masks.ReportError("Only \"read\" takes masks.");
  return {action};
}

// Limits `actions` to the columns of the read action, without naming them.
void LimitToReadableColumns(const Actions& actions, Grants& grants) {
  Grant readable_grant{.include = std::vector<std::string>()};
  if (const auto read_entry = grants.find(Action::kRead);
      read_entry != grants.end()) {
    readable_grant = {.include = read_entry->second.include,
                      .exclude = read_entry->second.exclude,
                      .masks = read_entry->second.masks};
  }
  for (const Action action : actions)
    IntersectGrant(readable_grant, grants[action]);
}

Grants ReadActions(const Node& list, bool is_routine) {
  Grants grants;
  Actions only_readable_actions;
  for (const Node& node : list.GetItems()) {
    if (node.is_object()) node.ExpectKeys({"action", "fields", "policy"});
    Grant grant;
    ReadFieldRule(node["fields"], grant);
    ReadRowRule(node["policy"], is_routine, grant);
    const bool is_only_readable =
        node["fields"]["only-readable"].ReadBool(false);
    for (const Action action : ReadActionName(node, is_routine)) {
      IntersectGrant(grant, grants[action]);
      if (is_only_readable) only_readable_actions.insert(action);
    }
  }
  LimitToReadableColumns(only_readable_actions, grants);
  return grants;
}

}  // namespace

Permissions ReadPermissions(const Node& node, bool is_routine) {
  if (!node.is_present())
    node.ReportError("A list of roles and their actions is required.");
  Permissions permissions;
  for (const Node& item : node.GetItems()) {
    item.ExpectKeys({"role", "actions"});
    const Grants grants = ReadActions(item["actions"], is_routine);
    const std::string role =
        absl::AsciiStrToLower(item["role"].ReadRequiredString());
    const auto [entry, is_first] = permissions.emplace(role, grants);
    if (is_first) continue;
    IntersectGrants(grants, entry->second);
    if (entry->second.size() < grants.size()) {
      item["role"].ReportError(absl::StrCat(
          "The role ", Quote(role),
          " has an earlier entry that lacks some of these actions. Merge the "
          "two entries."));
    }
  }
  return permissions;
}

}  // namespace postern::config
