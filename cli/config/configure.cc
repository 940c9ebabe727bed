#include "cli/config/configure.h"

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/config/config_file.h"
#include "cli/config/flag_values.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/loader/flags.h"
#include "common/config/tool_id.h"
#include "common/json/json.h"

namespace postern::cli {
namespace {

using KeyPath = std::vector<std::string>;

// Assigns `value` to `node`, or to its "enabled" member if `node` is an object
// and `value` is a boolean.
void SetValue(OrderedJson& node, const OrderedJson& value) {
  (node.is_object() && value.is_boolean() ? node["enabled"] : node) = value;
}

OrderedJson& GetOrCreateChild(OrderedJson& parent, const std::string& key) {
  if (parent.is_boolean()) parent = {{"enabled", parent}};
  return parent[key];
}

// Enables or disables the tool at `keys`, a path within dml-tools or sql-tools.
// Setting one tool leaves the others unchanged; "enabled" sets all tools.
void SetToolSwitch(OrderedJson& tool_group, bool is_sql, const KeyPath& keys,
                   bool is_enabled) {
  if (tool_group.is_null()) tool_group = !is_sql;
  if (keys.empty() || keys[0] == "enabled") {
    SetValue(tool_group, is_enabled);
    if (is_enabled && tool_group.is_object()) {
      for (OrderedJson& tool : tool_group) SetValue(tool, true);
    }
    return;
  }
  if (is_enabled && GetOrCreateChild(tool_group, "enabled") == false) {
    tool_group["enabled"] = true;
    for (const config::ToolId tool : config::ListToolIds(
             is_sql ? config::ToolFamily::kSql : config::ToolFamily::kTyped))
      SetValue(tool_group[config::GetToolKey(tool)], false);
  }
  if (tool_group.is_object() && tool_group.contains("enabled") &&
      tool_group["enabled"].is_null())
    tool_group["enabled"] = true;
  SetValue(GetOrCreateChild(tool_group, keys[0]), is_enabled);
}

void SetValueAtPath(OrderedJson& root, const KeyPath& keys,
                    const OrderedJson& value) {
  OrderedJson* node = &root;
  for (auto key = keys.begin(); key != keys.end(); ++key) {
    node = &GetOrCreateChild(*node, *key);
    const KeyPath remaining_keys(key + 1, keys.end());
    if (bool is_enabled = false;
        keys[0] == "runtime" && (*key == "dml-tools" || *key == "sql-tools") &&
        (remaining_keys.size() < 2 ||
         remaining_keys == KeyPath{remaining_keys[0], "enabled"})) {
      // Accept the same boolean formats as the config loader.
      if (absl::SimpleAtob(
              value.is_string() ? value.get<std::string>() : DumpJson(value),
              &is_enabled))
        return SetToolSwitch(*node, *key == "sql-tools", remaining_keys,
                             is_enabled);
      if (node->is_null()) *node = *key == "dml-tools";
    }
  }
  SetValue(*node, value);
}

// Sets `keys` to the first interpretation of `text` that has the key's type:
// "42" can be a number, a string or a one-element list. Only a type error
// selects the next interpretation; any other error is reported to the user.
void SetValueFromText(const std::string& file, OrderedJson& root,
                      const KeyPath& keys, const std::string& text) {
  std::vector<OrderedJson> candidate_values;
  candidate_values.push_back(ParseScalar(text));
  if (const auto json = ParseJsonFile(text); json.ok() && json->is_structured())
    candidate_values.front() = *json;
  candidate_values.emplace_back(text);
  // Do not interpret malformed JSON as a comma-separated list.
  if (text.find_first_of("[{") != text.find_first_not_of(' ') || text.empty())
    candidate_values.emplace_back(SplitList(text));
  const std::string type_error =
      absl::StrCat(absl::StrJoin(keys, "."), ": Expected ");
  for (const OrderedJson& value : candidate_values) {
    OrderedJson candidate_root = root;
    SetValueAtPath(candidate_root, keys, value);
    if (!absl::StrContains(
            LoadConfigFromJson(file, candidate_root).status().message(),
            type_error))
      return void(root = std::move(candidate_root));
  }
  SetValueAtPath(root, keys, candidate_values.front());
}

absl::Status RunConfigure(const std::string& file,
                          const std::vector<std::string>& arguments) {
  absl::Status usage_error = absl::InvalidArgumentError(
      "Give each key a value, as in --runtime.mcp.mode read_only. Quote a "
      "value that has spaces.");
  if (arguments.empty()) return usage_error;
  RETURN_IF_ERROR(EditConfig(file, [&](OrderedJson& root) {
    for (auto argument = arguments.begin(); argument != arguments.end();
         ++argument) {
      const size_t equals_offset = argument->find('=');
      if (!argument->starts_with("--") || (equals_offset == std::string::npos &&
                                           argument + 1 == arguments.end()))
        return absl::Status(usage_error);
      const KeyPath keys =
          absl::StrSplit(argument->substr(0, equals_offset).substr(2), '.');
      SetValueFromText(file, root, keys,
                       equals_offset == std::string::npos
                           ? *++argument
                           : argument->substr(equals_offset + 1));
    }
    return absl::OkStatus();
  }));
  absl::PrintF("Updated %s.\n", file);
  return absl::OkStatus();
}

}  // namespace

void AddConfigureCommand(Command& program) {
  const auto file = std::make_shared<std::string>(config::kDefaultFile);
  const auto arguments = std::make_shared<std::vector<std::string>>();
  Command command = program.AddSubcommand(
      "configure", "Set keys of a config, each as --DOTTED.KEY VALUE");
  command.AddOption("-c,--config", "FILE", *file, "The file to change");
  command.CaptureRemainingArguments(*arguments);
  command.AddExamples(
      "postern configure --runtime.mcp.dml-tools.delete-record false\npostern "
      "configure --runtime.roles.support.groups helpdesk,oncall");
  command.SetAction(
      [file, arguments] { return RunConfigure(*file, *arguments); });
}

}  // namespace postern::cli
