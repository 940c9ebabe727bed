#include "policy-service/sql/parser/column_names.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {
namespace {

using tree::GetStringView;
using tree::IsPresent;

// A cast or CASE inherits the name of its operand only if `is_strong` is set.
struct InferredName {
  absl::string_view text;
  bool is_strong = true;
};

constexpr InferredName kUnnamedColumn = {"?column?", false};

InferredName InferColumnName(tree::Value node);

InferredName InferSubqueryName(tree::Element sublink) {
  const absl::string_view sublink_type = GetStringView(sublink["subLinkType"]);
  if (sublink_type == "EXISTS_SUBLINK") return {"exists"};
  if (sublink_type == "ARRAY_SUBLINK") return {"array"};
  if (sublink_type != "EXPR_SUBLINK") return kUnnamedColumn;
  const tree::Value first_target =
      sublink["subselect"]["SelectStmt"]["targetList"].at(0)["ResTarget"];
  if (!IsPresent(first_target) || tree::IsStar(first_target["val"])) return {};
  return {IsPresent(first_target["name"])
              ? GetStringView(first_target["name"])
              : InferColumnName(first_target["val"]).text};
}

InferredName InferColumnName(tree::Value node) {
  static const auto& kNamesByNodeKind =
      *new absl::flat_hash_map<absl::string_view, InferredName>{
          {"A_ArrayExpr", {"array"}},
          {"A_Const", kUnnamedColumn},
          {"BoolExpr", kUnnamedColumn},
          {"BooleanTest", kUnnamedColumn},
          {"CoalesceExpr", {"coalesce"}},
          {"GroupingFunc", {"grouping"}},
          {"MergeSupportFunc", {"merge_action"}},
          {"NullTest", kUnnamedColumn},
          {"RowExpr", {"row"}}};
  if (!IsPresent(node)) return kUnnamedColumn;
  const auto [kind, body] = tree::UnwrapNode(node.value());
  if (kind == "ColumnRef") return {tree::GetLastString(body["fields"])};
  if (kind == "FuncCall") return {tree::GetLastString(body["funcname"])};
  if (kind == "A_Expr")
    return GetStringView(body["kind"]) == "AEXPR_NULLIF"
               ? InferredName{"nullif"}
               : kUnnamedColumn;
  if (kind == "MinMaxExpr")
    return {GetStringView(body["op"]) == "IS_GREATEST" ? "greatest" : "least"};
  if (kind == "SubLink") return InferSubqueryName(body);
  if (kind == "CollateClause") return InferColumnName(body["arg"]);
  if (kind == "A_Indirection") {
    if (IsPresent(tree::GetElements(body["indirection"]).back()["A_Star"]))
      return {};
    const absl::string_view field = tree::GetLastString(body["indirection"]);
    return field.empty() ? InferColumnName(body["arg"]) : InferredName{field};
  }
  if (kind == "TypeCast" || kind == "CaseExpr") {
    const InferredName inner_name =
        InferColumnName(body[kind == "TypeCast" ? "arg" : "defresult"]);
    return inner_name.is_strong
               ? inner_name
               : InferredName{
                     kind == "TypeCast"
                         ? tree::GetLastString(body["typeName"]["names"])
                         : "case",
                     false};
  }
  const auto it = kNamesByNodeKind.find(kind);
  return it == kNamesByNodeKind.end() ? InferredName() : it->second;
}

}  // namespace

absl::string_view GetDefaultColumnName(tree::Value expression) {
  return InferColumnName(expression).text;
}

}  // namespace postern::policy
