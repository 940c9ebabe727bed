#include "policy-service/redaction/query_tree.h"

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/column_names.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "simdjson.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;

bool IsExpansion(Element value) {
  const std::vector<Element> path =
      GetElements(value["A_Indirection"]["indirection"]);
  return tree::IsStar(tree::ToValue(value)) ||
         (!path.empty() && IsPresent(path.back()["A_Star"]));
}

void CollectOutput(Element query, QueryOutput& output) {
  if (IsPresent(query["larg"])) {
    CollectOutput(query["larg"].value(), output);
    return CollectOutput(query["rarg"].value(), output);
  }
  for (const Element row : GetElements(query["valuesLists"]))
    output.AddRow(GetElements(row["List"]["items"]));
  const std::vector<Element> targets = GetElements(
      query[IsPresent(query["relation"]) ? "returningList" : "targetList"]);
  if (targets.empty()) return;
  const bool is_first_arm = output.columns.empty();
  std::vector<Element> values;
  values.reserve(targets.size());
  for (const Element target : targets)
    values.push_back(target["ResTarget"]["val"].value());
  output.AddRow(values);
  for (size_t i = 0; is_first_arm && i < targets.size(); ++i) {
    if (IsExpansion(values[i])) continue;
    const tree::Value alias = targets[i]["ResTarget"]["name"];
    output.columns[i].name =
        IsPresent(alias) ? GetStringView(alias)
                         : GetDefaultColumnName(tree::ToValue(values[i]));
  }
}

}  // namespace

void VisitChildren(Element node, NodeVisitor visit) {
  const auto visit_container = [&](absl::string_view key, Element child) {
    if (child.is_object() || child.is_array()) visit(key, child);
  };
  if (tree::Object object; node.get(object) == simdjson::SUCCESS) {
    for (const auto [key, child] : object)
      visit_container({key.data(), key.size()}, child);
  } else if (simdjson::dom::array list; node.get(list) == simdjson::SUCCESS) {
    for (const Element child : list) visit_container("", child);
  }
}

bool IsValueBoundary(absl::string_view key, Element node) {
  static const auto& kBoundaries = *new absl::flat_hash_set<absl::string_view>{
      "NullTest",    "agg_filter",  "agg_order",    "distinctClause",
      "fromClause",  "groupClause", "havingClause", "limitCount",
      "limitOffset", "over",        "sortClause",   "typeName",
      "whereClause", "withClause",  "windowClause", "lockingClause"};
  return kBoundaries.contains(key) ||
         (key == "SubLink" &&
          GetStringView(node["subLinkType"]) == "EXISTS_SUBLINK");
}

std::vector<absl::string_view> GetNames(tree::Value list) {
  std::vector<absl::string_view> names;
  for (const Element item : GetElements(list))
    names.push_back(GetStringView(item["String"]["sval"]));
  return names;
}

std::vector<absl::string_view> GetStringConstants(Element node) {
  const auto [kind, body] = tree::UnwrapNode(node);
  if (kind == "A_Const") return {GetStringView(body["sval"]["sval"])};
  if (tree::Value operand = body[kind == "TypeCast" ? "arg" : "uidx"];
      IsPresent(operand))
    return GetStringConstants(operand.value());
  std::vector<absl::string_view> constants;
  for (const Element item : GetElements(body["elements"])) {
    for (const absl::string_view constant : GetStringConstants(item))
      constants.push_back(constant);
  }
  return constants;
}

void QueryOutput::AddRow(const std::vector<Element>& values) {
  if (!columns.empty() && columns.size() != values.size())
    has_exact_positions = false;
  if (columns.size() < values.size()) columns.resize(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    columns[i].values.push_back(values[i]);
    if (IsExpansion(values[i])) has_exact_positions = false;
  }
}

QueryOutput GetQueryOutput(Element query) {
  QueryOutput output;
  CollectOutput(query, output);
  return output;
}

}  // namespace postern::policy
