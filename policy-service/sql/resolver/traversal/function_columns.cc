#include "policy-service/sql/resolver/traversal/function_columns.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

constexpr uint32_t kTsvectorOid = 3614;

void AppendDefinedColumns(tree::Value definitions,
                          std::vector<absl::string_view>& names) {
  for (const tree::Element item : tree::GetElements(definitions)) {
    const tree::Element definition = tree::UnwrapNode(item).second;
    // JSON_TABLE has "name", and may nest "columns".
    for (const char* key : {"colname", "name"}) {
      if (tree::IsPresent(definition[key]))
        names.push_back(tree::GetStringView(definition[key]));
    }
    AppendDefinedColumns(definition["columns"], names);
  }
}

// Returns true if the type `oid` is unknown, or is a row or an array of rows.
// unnest() also expands a tsvector into rows.
bool MayHoldRows(uint32_t oid, const CatalogIndex& catalog) {
  if (catalog.FindTypeByOid(oid) == nullptr) return true;
  const pg::Type& type = catalog.GetBaseType(oid);
  return type.kind() == "c" || type.kind() == "p" ||
         type.oid() == kTsvectorOid ||
         (type.element_oid() != 0 && MayHoldRows(type.element_oid(), catalog));
}

// Returns the overloads of `call` except unnest(tsvector), which MayHoldRows()
// covers.
std::vector<const pg::Function*> ListOverloads(tree::Value call,
                                               const CatalogIndex& catalog) {
  std::vector<const pg::Function*> overloads =
      catalog.FindFunctions(tree::ToName(call["funcname"]));
  std::erase_if(overloads, [](const pg::Function* function) {
    return function->origin() == pg::ORIGIN_BUILT_IN &&
           function->name() == "unnest" && function->has_outputs();
  });
  return overloads;
}

// Returns false only if `expression` is known to be a scalar or an array of
// scalars.
bool MayYieldRows(tree::Value expression, const ResolvedStatement& resolved,
                  const CatalogIndex& catalog) {
  if (!tree::IsPresent(expression)) return true;
  const auto any_may_yield_rows = [&](tree::Value list) {
    return std::ranges::any_of(
        tree::GetElements(list), [&](tree::Element item) {
          return MayYieldRows(tree::ToValue(item), resolved, catalog);
        });
  };
  const std::pair<absl::string_view, tree::Element> node =
      tree::UnwrapNode(expression.value());
  const tree::Value body = tree::ToValue(node.second);
  if (node.first == "A_ArrayExpr") return any_may_yield_rows(body["elements"]);
  if (node.first == "CoalesceExpr") return any_may_yield_rows(body["args"]);
  if (node.first == "TypeCast") {
    const pg::Type* type =
        catalog.FindType(tree::ToName(body["typeName"]["names"]));
    return type == nullptr || MayHoldRows(type->oid(), catalog);
  }
  if (node.first == "ColumnRef") {
    const auto binding = resolved.bindings.find(tree::GetLocation(body));
    return binding == resolved.bindings.end() ||
           MayHoldRows(binding->second.column.flow_node->type_oid, catalog);
  }
  if (node.first != "FuncCall") return node.first != "A_Const";
  const bool has_row_argument = any_may_yield_rows(body["args"]);
  // PostgreSQL can read name(row) as row.name, and unnest(a, b) returns rows.
  if (tree::GetElements(body["args"]).size() == 1
          ? has_row_argument
          : tree::GetLastString(body["funcname"]) == "unnest")
    return true;
  return std::ranges::any_of(
      ListOverloads(body, catalog), [&](const pg::Function* function) {
        const pg::Type& type = catalog.GetBaseType(function->return_oid());
        const bool is_polymorphic =
            type.kind() == "p" && type.name().starts_with("any");
        return is_polymorphic ? has_row_argument
                              : MayHoldRows(type.oid(), catalog);
      });
}

}  // namespace

std::vector<absl::string_view> ListDeclaredColumns(
    tree::Element source, absl::string_view alias,
    const ResolvedStatement& resolved, const CatalogIndex& catalog) {
  std::vector<absl::string_view> names;
  AppendDefinedColumns(source["coldeflist"], names);
  AppendDefinedColumns(source["columns"], names);
  const std::vector<tree::Element> functions =
      tree::GetElements(source["functions"]);
  for (const tree::Element function : functions)
    AppendDefinedColumns(function["List"]["items"].at(1)["List"]["items"],
                         names);
  if (!names.empty() || functions.size() != 1) return names;
  const tree::Value call = functions[0]["List"]["items"].at(0);
  if (!alias.empty() && !MayYieldRows(call, resolved, catalog) &&
      std::ranges::none_of(ListOverloads(call["FuncCall"], catalog),
                           &pg::Function::has_outputs))
    names.push_back(alias);
  return names;
}

}  // namespace postern::policy
