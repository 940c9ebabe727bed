#include "common/config/loader/entity_reader.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/config/config.h"
#include "common/config/loader/node.h"
#include "common/config/loader/permission_reader.h"

namespace postern::config {
namespace {

// Splits "schema.table" at each dot outside [brackets].
std::vector<std::string> SplitObjectName(const std::string& name) {
  std::vector<std::string> parts(1);
  bool in_brackets = false;
  for (size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    if (in_brackets && name.compare(i, 2, "]]") == 0) {
      parts.back() += name[++i];
    } else if (in_brackets ? c == ']' : c == '[' && parts.back().empty()) {
      in_brackets = !in_brackets;
    } else if (c == '.' && !in_brackets) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

void ReadParameters(const Node& node, Entity& entity) {
  if (node.is_object()) {
    for (const auto& [name, value] : node.GetMembers()) {
      entity.parameters.push_back(
          {.name = name, .default_json = value.ReadJsonText()});
    }
    return;
  }
  for (const Node& item : node.GetItems()) {
    item.ExpectKeys({"name", "description", "required", "default"});
    entity.parameters.push_back({item["name"].ReadRequiredString(),
                                 item["description"].ReadUncheckedString(),
                                 item["required"].ReadBool(true),
                                 item["default"].ReadJsonText()});
  }
}

void ReadSource(const Node& source, Entity& entity) {
  if (source.is_object()) {
    source.ExpectKeys({"object", "type", "key-fields", "parameters"});
    entity.is_routine =
        source["type"].ReadChoice({"stored-procedure", "table", "view"}) == 0;
    entity.key_columns = source["key-fields"].ReadStrings();
    ReadParameters(source["parameters"], entity);
  }
  const Node object = source.is_object() ? source["object"] : source;
  const std::vector<std::string> parts =
      SplitObjectName(object.ReadRequiredString());
  if (parts.size() > 2) {
    object.ReportError(
        "Expected name or schema.name. Put a part that has a dot in "
        "[brackets].");
  }
  if (parts.size() == 2) entity.schema = parts.front();
  entity.object = parts.back();
}

void ReadFields(const Node& node, Entity& entity) {
  std::vector<std::string> key_columns;
  for (const Node& field : node["fields"].GetItems()) {
    field.ExpectKeys({"name", "alias", "description", "primary-key"});
    entity.fields.push_back({field["name"].ReadRequiredString(),
                             field["alias"].ReadString(),
                             field["description"].ReadUncheckedString()});
    if (field["primary-key"].ReadBool(false)) {
      key_columns.push_back(entity.fields.back().column);
    }
  }
  if (!key_columns.empty()) entity.key_columns = std::move(key_columns);
  // Read after "fields", which takes precedence if both list a column.
  for (const auto& [column, alias] : node["mappings"].GetMembers()) {
    entity.fields.push_back({column, alias.ReadRequiredString()});
  }
}

// Converts `entity` to snake_case: "GetBook" to "get_book". Model APIs accept
// only short ASCII tool names.
std::string MakeCustomToolName(const std::string& entity,
                               const Node& error_node) {
  constexpr size_t kMaxToolNameBytes = 64;
  std::string name;
  char previous_char = 0;
  for (const char c : entity) {
    if (absl::ascii_isupper(c) && (absl::ascii_islower(previous_char) ||
                                   absl::ascii_isdigit(previous_char))) {
      name += '_';
    }
    if (absl::ascii_isalnum(c) || c == '-' || c == '_') {
      name += absl::ascii_tolower(c);
    } else if (!name.ends_with('_')) {
      name += '_';
    }
    previous_char = c;
  }
  if (name.empty() || name.size() > kMaxToolNameBytes) {
    error_node.ReportError(absl::StrCat("A tool's name has 1 to ",
                                        kMaxToolNameBytes,
                                        " characters. Rename the entity."));
  }
  return name;
}

// `node` is an entity, or a pattern's template.
void ReadEntityFlags(const Node& node, Entity& entity) {
  entity.allows_cascade = node["allow-cascade"].ReadBool(false);
  entity.bypasses_row_security = node["bypass-row-security"].ReadBool(false);
  const Node mcp = node["mcp"];
  entity.enabled = (mcp.is_object() ? mcp["dml-tools"] : mcp).ReadBool(true);
  if (mcp.is_object()) mcp.ExpectKeys({"dml-tools", "custom-tool"});
  const Node custom_tool_node = mcp["custom-tool"];
  if (!custom_tool_node.ReadBool(false)) return;
  if (!entity.is_routine) {
    custom_tool_node.ReportError(
        "Only a source of type \"stored-procedure\" can be a tool.");
  }
  entity.custom_tool = MakeCustomToolName(entity.name, custom_tool_node);
}

}  // namespace

Entity ReadEntity(const std::string& name, const Node& node) {
  node.ExpectKeys({"source", "description", "fields", "mappings", "mcp",
                   "permissions", "relationships", "rest", "graphql", "cache",
                   "health", "allow-cascade", "bypass-row-security"});
  Entity entity{.name = name,
                .description = node["description"].ReadUncheckedString()};
  ReadSource(node["source"], entity);
  ReadFields(node, entity);
  entity.permissions = ReadPermissions(node["permissions"], entity.is_routine);
  ReadEntityFlags(node, entity);
  return entity;
}

EntityPattern ReadEntityPattern(const std::string& key, const Node& node) {
  node.ExpectKeys({"patterns", "template", "permissions"});
  const Node patterns = node["patterns"];
  patterns.ExpectKeys({"include", "exclude", "name"});
  EntityPattern pattern{
      key,
      patterns["include"].ReadStrings(),
      patterns["exclude"].ReadStrings(),
      {.name = patterns["name"].ReadString("{schema}_{object}")}};
  if (!patterns["include"].is_present()) pattern.include = {"%.%"};
  node["template"].ExpectKeys({"mcp", "rest", "graphql", "cache", "health",
                               "allow-cascade", "bypass-row-security"});
  ReadEntityFlags(node["template"], pattern.prototype);
  pattern.prototype.permissions =
      ReadPermissions(node["permissions"], /*is_routine=*/false);
  return pattern;
}

}  // namespace postern::config
