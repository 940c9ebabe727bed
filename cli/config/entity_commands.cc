#include "cli/config/entity_commands.h"

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "cli/config/config_file.h"
#include "cli/config/flag_values.h"
#include "cli/config/json_edit.h"
#include "cli/config/permission_edit.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/loader/flags.h"

namespace postern::cli {
namespace {

struct FlagSpec {
  const char* name;
  const char* value_name;
  const char* help;
};

constexpr FlagSpec kSharedFlags[] = {
    {"source.type", "TYPE", "table, view or stored-procedure"},
    {"source.key-fields", "LIST", "The columns that name a row"},
    {"description", "TEXT", "What agents are told of it"},
    {"fields.include", "LIST", "The only columns that those actions cover"},
    {"fields.exclude", "LIST", "Further columns that they do not cover"},
    {"policy-database", "RULE", "The rows that they cover"},
    {"mcp.dml-tools", "BOOL", "false closes it to all tools"},
    {"mcp.custom-tool", "BOOL", "true makes a routine a tool of its own"},
    {"fields.name", "LIST", "Columns, for the three parallel lists below"},
    {"fields.alias", "LIST", "Their names in the typed tools"},
    {"fields.description", "LIST", "Their descriptions"},
    {"fields.primary-key", "LIST", "Whether each is part of the key"},
    {"parameters.name", "LIST",
     "A routine's parameters, for the three parallel lists below"},
    {"parameters.description", "LIST", "Their descriptions"},
    {"parameters.required", "LIST", "Whether each is required"},
    {"parameters.default", "LIST", "Their defaults"},
    {"rest", "BOOL", "Kept for Data API builder"},
    {"graphql", "BOOL", "Kept for Data API builder"}};

constexpr FlagSpec kRelationshipFlags[] = {
    {"relationship", "NAME", "Kept for Data API builder, with the three below"},
    {"cardinality", "WORD", "one or many"},
    {"target.entity", "NAME", "The other entity"},
    {"relationship.fields", "PAIRS", "source:target columns"}};

struct EntityFlags {
  std::string file = config::kDefaultFile;
  std::string name;
  // Keyed by long flag name; empty if the flag is not set.
  mutable std::map<std::string, std::string> values;

  const std::string& operator[](const std::string& flag) const {
    return values[flag];
  }
};

OrderedJson& NormalizeSourceObject(OrderedJson& entity) {
  OrderedJson& source = entity["source"];
  if (source.is_string()) source = {{"object", source}};
  return source;
}

void SetSource(const EntityFlags& flags, OrderedJson& entity) {
  if (!flags["source"].empty())
    (entity["source"].is_object() ? entity["source"]["object"]
                                  : entity["source"]) = flags["source"];
  if (!flags["source.type"].empty())
    NormalizeSourceObject(entity)["type"] = flags["source.type"];
  if (!flags["source.key-fields"].empty())
    NormalizeSourceObject(entity)["key-fields"] =
        SplitList(flags["source.key-fields"]);
}

// Applies --GROUP.name and its parallel list flags, --GROUP.KEY for each of
// `keys`.
absl::Status SetNamedItems(const EntityFlags& flags, const std::string& group,
                           const std::vector<std::string>& keys,
                           absl::FunctionRef<OrderedJson&()> get_list) {
  const std::vector<std::string> names = SplitList(flags[group + ".name"]);
  for (const std::string& name : names)
    FindOrAppendItem(get_list(), "name", name);
  for (const std::string& key : keys) {
    const std::string& flag_value = flags[absl::StrCat(group, ".", key)];
    if (flag_value.empty()) continue;
    const std::vector<std::string> values =
        names.size() == 1 ? std::vector{flag_value} : SplitList(flag_value);
    if (values.size() != names.size())
      return absl::InvalidArgumentError(
          absl::StrCat("--", group, ".", key, " needs one item for each of --",
                       group, ".name."));
    for (size_t i = 0; i < names.size(); ++i) {
      if (!values[i].empty())
        FindOrAppendItem(get_list(), "name", names[i])[key] =
            key == "alias" || key == "description" ? OrderedJson(values[i])
                                                   : ParseScalar(values[i]);
    }
  }
  return absl::OkStatus();
}

// Returns the parameters of `entity`, converting the {name: default} form to an
// array.
OrderedJson& NormalizeParameterList(OrderedJson& entity) {
  OrderedJson& parameters = NormalizeSourceObject(entity)["parameters"];
  if (parameters.is_object()) {
    OrderedJson list;
    for (const auto& item : parameters.items())
      list.push_back({{"name", item.key()}, {"default", item.value()}});
    parameters = list;
  }
  return parameters;
}

absl::Status SetAliases(const EntityFlags& flags, OrderedJson& entity) {
  for (const std::string& pair : SplitList(flags["map"])) {
    const std::vector<std::string> parts = absl::StrSplit(pair, ':');
    if (parts.size() != 2)
      return absl::InvalidArgumentError("--map takes a list of column:alias.");
    FindOrAppendItem(entity["fields"], "name", parts[0])["alias"] = parts[1];
  }
  return absl::OkStatus();
}

void SetRelationship(const EntityFlags& flags, OrderedJson& entity) {
  if (flags["relationship"].empty()) return;
  OrderedJson& relationship = entity["relationships"][flags["relationship"]];
  for (const char* key : {"cardinality", "target.entity"}) {
    if (!flags[key].empty()) relationship[key] = flags[key];
  }
  if (flags["relationship.fields"].empty()) return;
  const std::pair<std::string, std::string> source_and_target =
      absl::StrSplit(flags["relationship.fields"], ':');
  relationship["source.fields"] = SplitList(source_and_target.first);
  relationship["target.fields"] = SplitList(source_and_target.second);
}

absl::Status ApplyEntityFlags(const EntityFlags& flags, OrderedJson& entity) {
  SetSource(flags, entity);
  if (!flags["description"].empty())
    entity["description"] = flags["description"];
  RETURN_IF_ERROR(
      SetNamedItems(flags, "fields", {"alias", "description", "primary-key"},
                    [&]() -> OrderedJson& { return entity["fields"]; }));
  RETURN_IF_ERROR(SetNamedItems(
      flags, "parameters", {"description", "required", "default"},
      [&]() -> OrderedJson& { return NormalizeParameterList(entity); }));
  RETURN_IF_ERROR(SetAliases(flags, entity));
  for (const std::string key : {"dml-tools", "custom-tool"}) {
    if (flags["mcp." + key].empty()) continue;
    if (entity["mcp"].is_boolean())
      entity["mcp"] = {{"dml-tools", entity["mcp"]}};
    entity["mcp"][key] = ParseScalar(flags["mcp." + key]);
  }
  for (const char* key : {"rest", "graphql"}) {
    if (!flags[key].empty()) entity[key] = ParseScalar(flags[key]);
  }
  SetRelationship(flags, entity);
  return EditPermissions({flags["permissions"], flags["fields.include"],
                          flags["fields.exclude"], flags["policy-database"]},
                         entity);
}

absl::Status EditEntity(const EntityFlags& flags, bool is_add) {
  RETURN_IF_ERROR(EditConfig(flags.file, [&](OrderedJson& root) {
    OrderedJson& entities = root["entities"];
    if (entities.contains(flags.name) != is_add)
      return ApplyEntityFlags(flags, entities[flags.name]);
    if (is_add)
      return absl::AlreadyExistsError(
          absl::StrCat("There is an entity ", Quote(flags.name),
                       " already. Use `postern update`."));
    std::vector<absl::string_view> names;
    for (auto entity = entities.begin(); entity != entities.end(); ++entity)
      names.emplace_back(entity.key());
    return absl::NotFoundError(absl::StrCat(
        flags.file, " has no entity ", Quote(flags.name), ".",
        FormatSuggestion(flags.name, names), " `postern add` makes one."));
  }));
  absl::PrintF(
      "%s the entity %s in %s. `postern validate` checks it against the "
      "database.\n",
      is_add ? "Added" : "Updated", Quote(flags.name), flags.file);
  return absl::OkStatus();
}

void AddFlags(Command& command, absl::Span<const FlagSpec> specs,
              EntityFlags& flags) {
  for (const FlagSpec& spec : specs)
    command.AddOption(absl::StrCat("--", spec.name), spec.value_name,
                      flags.values[spec.name], spec.help);
}

}  // namespace

void AddEntityCommands(Command& program) {
  const auto flags = std::make_shared<EntityFlags>();
  Command add_command =
      program.AddSubcommand("add", "Add an entity to a config");
  Command update_command =
      program.AddSubcommand("update", "Change an entity of a config");
  for (Command* command : {&add_command, &update_command}) {
    const auto add_option = command == &add_command
                                ? &Command::AddRequiredOption
                                : &Command::AddOption;
    command->AddRequiredOption("name", "NAME", flags->name, "The entity");
    command->AddOption("-c,--config", "FILE", flags->file,
                       "The file to change");
    (command->*add_option)("-s,--source", "OBJECT", flags->values["source"],
                           "Its table, view or routine");
    (command->*add_option)("--permissions", "ROLE:ACTIONS",
                           flags->values["permissions"],
                           "A role, and actions to give it");
    AddFlags(*command, kSharedFlags, *flags);
    command->SetAction([flags, is_add = command == &add_command] {
      return EditEntity(*flags, is_add);
    });
  }
  update_command.AddOption("-m,--map", "PAIRS", flags->values["map"],
                           "A list of column:alias");
  AddFlags(update_command, kRelationshipFlags, *flags);
  add_command.AddExamples(
      "postern add orders --source public.orders --permissions "
      "support:read,update");
  update_command.AddExamples(
      "postern update orders --permissions support:read --fields.exclude card "
      "\\\n  --policy-database '@item.store eq @claims.store'");
}

}  // namespace postern::cli
