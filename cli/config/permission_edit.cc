#include "cli/config/permission_edit.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cli/config/flag_values.h"
#include "cli/config/json_edit.h"
#include "common/json/json.h"

namespace postern::cli {
namespace {

std::string GetActionName(const OrderedJson& action) {
  return absl::AsciiStrToLower(action.is_object() ? action.value("action", "")
                                                  : action.get<std::string>());
}

// Replaces each "*" entry of `actions` with one entry per name in
// `all_actions`, with the same rules.
void ExpandWildcardAction(OrderedJson& actions,
                          const std::vector<std::string>& all_actions) {
  OrderedJson expanded_actions = OrderedJson::array();
  for (const OrderedJson& action : actions) {
    if (GetActionName(action) != "*") {
      expanded_actions.push_back(action);
      continue;
    }
    for (const std::string& name : all_actions) {
      OrderedJson& copy = expanded_actions.emplace_back(action);
      (copy.is_object() ? copy["action"] : copy) = name;
      if (name != "read" && copy.contains("fields"))
        copy["fields"].erase("mask");
    }
  }
  actions = expanded_actions;
}

// Returns the member `key` of `object`, or null.
OrderedJson GetMember(const OrderedJson& object, const char* key) {
  return object.contains(key) ? object[key] : OrderedJson();
}

// Returns the entry for a new action `name` with the rules of
// `template_action`.
OrderedJson CopyRules(const OrderedJson& template_action,
                      const std::string& name, const PermissionFlags& flags) {
  OrderedJson action = {{"action", name}};
  const OrderedJson fields =
      name == "delete" ? OrderedJson() : GetMember(template_action, "fields");
  if (const OrderedJson exclude = GetMember(fields, "exclude");
      !exclude.empty())
    action["fields"]["exclude"] = exclude;
  // A copy of the read action's "include" would name its masked
  // columns, which makes them writable. A mask also hides secret columns.
  const OrderedJson include = GetMember(fields, "include");
  const bool has_explicit_include =
      include.is_array() && std::ranges::count(include, OrderedJson("*")) == 0;
  if (flags.include.empty() && GetActionName(template_action) == "read" &&
      (has_explicit_include || !GetMember(fields, "mask").empty()))
    action["fields"]["only-readable"] = true;
  if (const OrderedJson policy = GetMember(template_action, "policy");
      !policy.empty())
    action["policy"] = policy;
  return action.size() == 1 ? OrderedJson(name) : action;
}

// Returns the entries whose rules a new action inherits: the read entries if
// any exist, and otherwise all entries, since the rules of several entries
// apply together.
std::vector<OrderedJson> ListTemplateActions(const OrderedJson& actions) {
  const bool has_read = std::ranges::count(actions, "read", GetActionName) > 0;
  std::vector<OrderedJson> template_actions;
  for (const OrderedJson& action : actions) {
    if (!has_read || GetActionName(action) == "read")
      template_actions.push_back(action);
  }
  return template_actions;
}

void AddAction(const std::string& name,
               const std::vector<OrderedJson>& template_actions,
               const PermissionFlags& flags, OrderedJson& actions) {
  const size_t old_size = actions.size();
  for (const OrderedJson& template_action : template_actions) {
    OrderedJson action = CopyRules(template_action, name, flags);
    if (action.is_object() && std::ranges::count(actions, action) == 0)
      actions.push_back(std::move(action));
  }
  if (actions.size() == old_size) actions.push_back(name);
}

void ApplyRuleFlags(const PermissionFlags& flags, OrderedJson& action) {
  const auto get_rule = [&](const char* key) -> OrderedJson& {
    if (action.is_string()) action = {{"action", action}};
    return action[key];
  };
  if (!flags.include.empty()) {
    get_rule("fields")["include"] = SplitList(flags.include);
    get_rule("fields").erase("only-readable");
  }
  for (const std::string& column : SplitList(flags.exclude)) {
    OrderedJson& exclude = get_rule("fields")["exclude"];
    if (std::ranges::count(exclude, OrderedJson(column)) == 0)
      exclude.push_back(column);
  }
  if (!flags.row_policy.empty())
    get_rule("policy")["database"] = flags.row_policy;
}

}  // namespace

absl::Status EditPermissions(const PermissionFlags& flags,
                             OrderedJson& entity) {
  const std::string& text = flags.permissions;
  if ((text + flags.include + flags.exclude + flags.row_policy).empty())
    return absl::OkStatus();
  const size_t colon_offset = text.rfind(':');
  if (colon_offset == std::string::npos || colon_offset == 0 ||
      colon_offset + 1 == text.size())
    return absl::InvalidArgumentError(
        "Name the role and its actions, as in --permissions "
        "support:read,update.");
  const bool is_routine =
      entity["source"].is_object() &&
      absl::EqualsIgnoreCase(entity["source"].value("type", ""),
                             "stored-procedure");
  const std::vector<std::string> all_actions =
      SplitList(is_routine ? "execute" : "create,read,update,delete");
  OrderedJson& actions = FindOrAppendItem(entity["permissions"], "role",
                                          text.substr(0, colon_offset),
                                          /*ignore_case=*/true)["actions"];
  std::vector<std::string> names =
      SplitList(absl::AsciiStrToLower(text.substr(colon_offset + 1)));
  if (names != std::vector<std::string>{"*"} ||
      !std::ranges::all_of(actions, [](const auto& action) {
        return GetActionName(action) == "*";
      })) {
    ExpandWildcardAction(actions, all_actions);
    if (std::ranges::count(names, "*") > 0) names = all_actions;
  }
  const std::vector<OrderedJson> template_actions =
      ListTemplateActions(actions);
  for (const std::string& name : names) {
    if (std::ranges::count(actions, name, GetActionName) == 0)
      AddAction(name, template_actions, flags, actions);
    for (OrderedJson& action : actions) {
      if (GetActionName(action) == name) ApplyRuleFlags(flags, action);
    }
  }
  return absl::OkStatus();
}

}  // namespace postern::cli
