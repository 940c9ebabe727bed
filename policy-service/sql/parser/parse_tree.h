#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_PARSE_TREE_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_PARSE_TREE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "simdjson.h"

// Accessors for libpg_query's JSON, which omits default values: an absent value
// is returned as empty or zero.
namespace postern::policy::tree {

using Element = simdjson::dom::element;
using Object = simdjson::dom::object;
using Value = simdjson::simdjson_result<Element>;  // May be absent.

inline bool IsPresent(Value value) {
  return value.error() == simdjson::SUCCESS;
}

inline Value ToValue(Element element) { return {std::move(element)}; }

// Returns a view into the parse tree's storage.
inline absl::string_view GetStringView(Value value) {
  std::string_view text;
  if (value.get(text) != simdjson::SUCCESS) return {};
  return {text.data(), text.size()};
}

inline std::string GetString(Value value) {
  return std::string(GetStringView(value));
}

inline uint64_t GetUint64(Value value) {
  uint64_t number = 0;
  return value.get(number) == simdjson::SUCCESS ? number : 0;
}

inline std::vector<Element> GetElements(Value value) {
  std::vector<Element> items;
  if (simdjson::dom::array list; value.get(list) == simdjson::SUCCESS) {
    for (const Element item : list) items.push_back(item);
  }
  return items;
}

// Returns the byte offset of `node` in the parsed text.
inline size_t GetLocation(Value node) { return GetUint64(node["location"]); }

// Returns the kind and the fields of a `node` that is wrapped as {"Kind":
// {fields}}.
inline std::pair<absl::string_view, Element> UnwrapNode(Element node) {
  Object object;
  if (node.get(object) != simdjson::SUCCESS || object.size() == 0)
    return {"", node};
  const auto [kind, fields] = *object.begin();
  return {{kind.data(), kind.size()}, fields};
}

// Returns the value of the last String node in `list`.
inline absl::string_view GetLastString(Value list) {
  absl::string_view last_string;
  for (const Element item : GetElements(list)) {
    if (IsPresent(item["String"]))
      last_string = GetStringView(item["String"]["sval"]);
  }
  return last_string;
}

// Returns true if `node` is "*" or "name.*".
inline bool IsStar(Value node) {
  const std::vector<Element> fields = GetElements(node["ColumnRef"]["fields"]);
  return !fields.empty() && IsPresent(fields.back()["A_Star"]);
}

inline SqlName GetRangeVarName(Element range) {
  return {GetString(range["catalogname"]), GetString(range["schemaname"]),
          GetString(range["relname"])};
}

// Converts `parts`, a list of String nodes such as a qualified name, to a
// SqlName.
inline SqlName ToName(Value parts) {
  SqlName name;
  for (const Element part : GetElements(parts)) {
    name.database += name.schema;  // A fourth part then matches no database.
    name.schema = std::move(name.name);
    name.name =
        IsPresent(part["A_Star"]) ? "*" : GetString(part["String"]["sval"]);
  }
  return name;
}

}  // namespace postern::policy::tree

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_PARSE_TREE_H_
