#include "policy-service/redaction/argument_redaction.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/json/json.h"
#include "policy-service/model/entity.h"
#include "policy-service/redaction/filter_redaction.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/redaction/secret_keys.h"
#include "policy-service/redaction/sql_redaction.h"
#include "policy-service/tools/library/query_template.h"

namespace postern::policy {
namespace {

// The names under which a call can pass values to an entity or library query.
class InputNames {
 public:
  void Add(const std::string& name, bool is_secret) {
    is_secret_[name] |= is_secret;
    has_secret_ |= is_secret;
  }

  NameClass Classify(absl::string_view name) const {
    if (const auto it = is_secret_.find(name); it != is_secret_.end())
      return it->second ? NameClass::kSecret : NameClass::kNonSecret;
    return has_secret_ || is_secret_.empty() || IsSecretKey(name)
               ? NameClass::kPossiblySecret
               : NameClass::kNonSecret;
  }

 private:
  absl::flat_hash_map<std::string, bool> is_secret_;
  bool has_secret_ = false;
};

InputNames GetEntityInputs(const SecretIndex& index, const Entity& entity) {
  InputNames inputs;
  if (entity.relation != nullptr) {
    const SecretIndex::NameSet& secret_columns =
        index.GetSecretColumns(*entity.relation);
    for (const Field& field : entity.fields)
      inputs.Add(field.name, secret_columns.contains(field.column->name()));
  }
  for (const Overload& overload : entity.overloads) {
    for (int i = 0; i < std::ssize(overload.parameters); ++i) {
      const std::string& name = overload.parameters[i].name;
      inputs.Add(name, IsSecretKey(name) ||
                           index.IsSecretParameter(*overload.function, i));
    }
  }
  return inputs;
}

// Looks up the entity by `name`, regardless of the caller's permissions.
InputNames GetEntityInputs(const SecretIndex& index, absl::string_view name) {
  const std::vector<Entity>& entities = index.policy().entities();
  const auto it = std::ranges::lower_bound(
      entities, name, {},
      [](const Entity& entity) -> absl::string_view { return entity.name; });
  return it != entities.end() && it->name == name ? GetEntityInputs(index, *it)
                                                  : InputNames();
}

// Renders the template with a sentinel for each parameter in turn, to detect
// whether SQL redaction would hash that parameter.
InputNames GetLibraryInputs(const SecretIndex& index,
                            const std::string& hash_key,
                            const Json& arguments) {
  constexpr char kSentinel[] = "730591846";
  const auto& queries = index.policy().config().queries;
  const auto it = queries.find(
      std::string(GetStringOrEmpty(GetMemberOrNull(arguments, "id"))));
  InputNames inputs;
  if (it == queries.end()) return inputs;
  Json query = ParseJson(it->second).value_or(Json::object());
  for (Json& parameter : query["params"]) {
    if (parameter["type"] != "identifier")
      parameter = {{"name", parameter["name"]}, {"type", "string"}};
  }
  Json values = GetMemberOrNull(arguments, "params");
  for (const Json& parameter : query["params"]) {
    if (GetMemberOrNull(parameter, "type") == "string")
      values[ToText(GetMemberOrNull(parameter, "name"))] = "1";
  }
  for (const Json& parameter : query["params"]) {
    const std::string name = ToText(GetMemberOrNull(parameter, "name"));
    if (GetMemberOrNull(parameter, "type") == "identifier") {
      inputs.Add(name, /*is_secret=*/false);
      continue;
    }
    const auto render_redacted_sql = [&](const char* value) {
      values[name] = value;
      return HashSecretLiterals(index, hash_key,
                                RenderQuery(query, values).sql);
    };
    // A hash depends on the value, so replacing the plaintext sentinels
    // reproduces `sql_with_default` only if no occurrence was hashed.
    const std::string sql_with_sentinel = render_redacted_sql(kSentinel);
    const std::string sql_with_default = render_redacted_sql("1");
    inputs.Add(name,
               IsSecretKey(name) ||
                   absl::StrReplaceAll(sql_with_sentinel, {{kSentinel, "1"}}) !=
                       sql_with_default);
  }
  return inputs;
}

// `record` maps field or parameter names to values.
bool RedactRecord(const std::string& hash_key, const InputNames& inputs,
                  Json& record) {
  const auto is_secret_key = [&](absl::string_view key) {
    return IsSecretKey(key) || inputs.Classify(key) == NameClass::kSecret;
  };
  bool is_changed = false;
  for (const auto& member : record.items()) {
    is_changed |= inputs.Classify(member.key()) == NameClass::kNonSecret
                      ? RedactJson(hash_key, is_secret_key, member.value())
                      : HashJsonValue(hash_key, member.value());
  }
  return is_changed;
}

bool RedactTypedArguments(const std::string& hash_key, const InputNames& inputs,
                          Json& arguments) {
  bool is_changed = false;
  for (const char* name : {"data", "fields", "keys", "parameters"}) {
    if (GetMemberOrNull(arguments, name).is_object())
      is_changed |= RedactRecord(hash_key, inputs, arguments[name]);
  }
  if (std::optional<std::string> filter = RedactFilter(
          hash_key,
          [&](absl::string_view name) { return inputs.Classify(name); },
          GetStringOrEmpty(GetMemberOrNull(arguments, "filter")))) {
    arguments["filter"] = *std::move(filter);
    is_changed = true;
  }
  if (GetMemberOrNull(arguments, "having").is_object() &&
      inputs.Classify(GetStringOrEmpty(GetMemberOrNull(arguments, "field"))) ==
          NameClass::kSecret) {
    for (Json& bound : arguments["having"])
      is_changed |= HashJsonValue(hash_key, bound);
  }
  return is_changed;
}

}  // namespace

bool RedactArguments(const SecretIndex& index, const std::string& hash_key,
                     const std::string& tool, Json& arguments) {
  const auto& custom_tools = index.policy().custom_tools();
  if (const auto it = custom_tools.find(tool); it != custom_tools.end())
    return RedactRecord(hash_key, GetEntityInputs(index, *it->second),
                        arguments);
  if (GetMemberOrNull(arguments, "sql").is_string()) {
    const std::string sql = arguments["sql"];
    arguments["sql"] = HashSecretLiterals(index, hash_key, sql);
    return arguments["sql"] != sql;
  }
  if (GetMemberOrNull(arguments, "params").is_object())
    return RedactRecord(hash_key, GetLibraryInputs(index, hash_key, arguments),
                        arguments["params"]);
  return arguments.contains("entity") &&
         RedactTypedArguments(
             hash_key,
             GetEntityInputs(index, GetStringOrEmpty(arguments["entity"])),
             arguments);
}

}  // namespace postern::policy
