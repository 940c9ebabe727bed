#include "policy-service/sql/analysis/leakproof_analysis.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::IsPresent;
using tree::Value;

// Marks `start_node` and its inputs as exposed. The planner derives conditions
// through equalities, so with `includes_equal_nodes` every node equal to an
// exposed node is marked too.
void MarkExposed(DataFlowNode* start_node, bool includes_equal_nodes) {
  std::vector<std::pair<DataFlowNode*, bool>> pending = {
      {start_node, includes_equal_nodes}};
  while (!pending.empty()) {
    const auto [flow_node, propagates_to_equals] = pending.back();
    pending.pop_back();
    if (propagates_to_equals ? flow_node->exposes_equals
                             : flow_node->is_exposed)
      continue;
    flow_node->is_exposed = true;
    flow_node->exposes_equals = propagates_to_equals;
    for (DataFlowNode* input : flow_node->inputs)
      pending.emplace_back(input, propagates_to_equals);
    for (DataFlowNode* outer : flow_node->correlated_nodes)
      pending.emplace_back(outer, false);
    if (!propagates_to_equals) continue;
    for (DataFlowNode* equal_node : flow_node->equal_nodes)
      pending.emplace_back(equal_node, true);
  }
}

void MarkIndexCandidate(DataFlowNode* start_node) {
  std::vector<DataFlowNode*> pending = {start_node};
  while (!pending.empty()) {
    DataFlowNode* flow_node = pending.back();
    pending.pop_back();
    if (flow_node->type_oid != 0 &&
        !std::exchange(flow_node->is_index_candidate, true))
      pending.insert(pending.end(), flow_node->inputs.begin(),
                     flow_node->inputs.end());
  }
}

// A comparison operand. If `type_oid` is nonzero, it is a stored value or a
// constant.
struct Operand {
  uint32_t type_oid = 0;
  DataFlowNode* flow_node = nullptr;
  const ResolvedStatement::Binding* binding = nullptr;
  std::string constant_sql;
};

class LeakproofAnalyzer {
 public:
  LeakproofAnalyzer(const StatementFacts& facts, const CatalogIndex& catalog,
                    const LiteralParameters& parameters,
                    ResolvedStatement& resolved)
      : facts_(facts),
        catalog_(catalog),
        parameters_(parameters),
        resolved_(resolved) {}

  void Run() {
    // A volatile condition is evaluated for each row, even if it references no
    // column.
    resolved_.exposes_all |= MayCallVolatileFunction(facts_, catalog_);
    std::vector<DataFlowNode*> exposed_nodes = resolved_.escaped_nodes;
    if (std::ranges::any_of(resolved_.tables, &TableUse::is_protected_view))
      exposed_nodes.insert(exposed_nodes.end(),
                           resolved_.outer_join_nodes.begin(),
                           resolved_.outer_join_nodes.end());
    for (const auto& [left, right] : resolved_.join_pairs) {
      if (!AnalyzeComparison("=", {left->type_oid, left},
                             {right->type_oid, right}))
        exposed_nodes.insert(exposed_nodes.end(), {left, right});
    }
    for (const Conjunct& conjunct : resolved_.conjuncts) {
      if (!IsSemiJoin(conjunct) &&
          !IsLeakproof(conjunct.node, conjunct.where_depth))
        exposed_nodes.push_back(conjunct.flow_node);
    }
    for (DataFlowNode* flow_node : exposed_nodes)
      MarkExposed(flow_node, /*includes_equal_nodes=*/true);
    for (DataFlowNode* flow_node : resolved_.sort_key_nodes)
      MarkIndexCandidate(flow_node);
  }

 private:
  Operand ReadOperand(Value node) const {
    if (IsPresent(node["ColumnRef"])) {
      const auto it =
          resolved_.bindings.find(tree::GetLocation(node["ColumnRef"]));
      if (it == resolved_.bindings.end()) return {};
      DataFlowNode* flow_node = it->second.column.flow_node;
      return {flow_node->type_oid, flow_node, &it->second};
    }
    Constant constant =
        ReadConstant(node, facts_, catalog_, parameters_).value_or(Constant());
    return {.type_oid = constant.type_oid,
            .constant_sql = std::move(constant.sql)};
  }

  // Implements only the unambiguous cases of PostgreSQL's operator resolution.
  bool HasLeakproofOperator(const std::string& symbol, uint32_t left,
                            uint32_t right) const {
    if (left == kUnknownOid) left = right;
    if (right == kUnknownOid) right = left;
    const auto find_operator = [&] {
      return FindExactOperator({.name = symbol}, left, right, catalog_);
    };
    const pg::Function* function = find_operator();
    if (function == nullptr) {
      for (uint32_t* operand_type : {&left, &right})
        *operand_type = catalog_.GetBaseType(*operand_type).oid();
      function = find_operator();
    }
    if (function == nullptr) {
      for (uint32_t* operand_type : {&left, &right})
        *operand_type = *operand_type == kVarcharOid ? kTextOid : *operand_type;
      function = find_operator();
    }
    return function != nullptr && function->is_leakproof();
  }

  bool AnalyzeComparison(const std::string& symbol, const Operand& left,
                         const Operand& right) {
    if (left.type_oid == 0 || right.type_oid == 0) return false;
    const auto [cache_entry, is_new] = leakproof_cache_.try_emplace(
        std::tuple(symbol, left.type_oid, right.type_oid));
    if (is_new)
      cache_entry->second =
          HasLeakproofOperator(symbol, left.type_oid, right.type_oid);
    if (cache_entry->second && left.flow_node != nullptr &&
        right.flow_node != nullptr) {
      for (const auto& [source_node, target_node] :
           {std::pair(left.flow_node, right.flow_node),
            std::pair(right.flow_node, left.flow_node)}) {
        source_node->equal_nodes.push_back(target_node);
        MarkIndexCandidate(source_node);
      }
    }
    return cache_entry->second;
  }

  // "a IN (SELECT b ...)" in WHERE always becomes a join.
  bool IsSemiJoin(const Conjunct& conjunct) {
    const Value sublink = conjunct.node["SubLink"];
    if (!conjunct.where_depth.has_value() ||
        tree::GetStringView(sublink["subLinkType"]) != "ANY_SUBLINK" ||
        IsPresent(sublink["operName"]))
      return false;
    const auto inner = resolved_.subqueries.find(tree::GetLocation(sublink));
    const Operand outer = ReadOperand(sublink["testexpr"]);
    return inner != resolved_.subqueries.end() && outer.binding != nullptr &&
           outer.binding->depth == conjunct.where_depth &&
           AnalyzeComparison("=", outer,
                             {inner->second->type_oid, inner->second});
  }

  // `where_depth` is set if `node` is a top-level conjunct of a WHERE clause.
  bool IsLeakproof(Element node,
                   std::optional<int> where_depth = std::nullopt) {
    const auto [kind, body] = tree::UnwrapNode(node);
    if (kind == "BoolExpr") {
      return std::ranges::all_of(
          GetElements(body["args"]),
          [this](Element operand) { return IsLeakproof(operand); });
    }
    if (kind == "NullTest" || kind == "BooleanTest")
      return ReadOperand(body["arg"]).type_oid != 0;
    if (kind != "A_Expr")
      return ReadOperand(Value(Element(node))).type_oid == kBoolOid;
    const absl::string_view expression_kind = tree::GetStringView(body["kind"]);
    const std::string symbol = tree::ToName(body["name"]).ToString();
    if (expression_kind == "AEXPR_OP")
      return IsLeakproofComparison(symbol, body["lexpr"], body["rexpr"],
                                   where_depth);
    const Operand left = ReadOperand(body["lexpr"]);
    const std::vector<Element> list =
        GetElements(body["rexpr"]["List"]["items"]);
    if (expression_kind == "AEXPR_IN")
      return IsLeakproofTest(left, {symbol}, list,
                             {symbol == "=" ? " IN (" : " NOT IN (", ", ", ")"},
                             where_depth);
    if (expression_kind == "AEXPR_BETWEEN")
      return IsLeakproofTest(left, {">=", "<="}, list,
                             {" BETWEEN ", " AND ", ""}, where_depth);
    if (expression_kind != "AEXPR_OP_ANY" || symbol != "=") return false;
    return IsPresent(body["rexpr"]["A_Const"])
               ? IsLeakproofTest(left, {symbol}, {body["rexpr"].value()},
                                 {" = ANY (", "", ")"}, where_depth)
               : IsLeakproofTest(
                     left, {symbol},
                     GetElements(body["rexpr"]["A_ArrayExpr"]["elements"]),
                     {" = ANY (ARRAY[", ", ", "])"}, where_depth);
  }

  bool IsLeakproofComparison(const std::string& symbol, Value left, Value right,
                             std::optional<int> where_depth) {
    static const auto& kCommutators = *new std::map<std::string, std::string>{
        {"=", "="}, {"<>", "<>"}, {"<", ">"},
        {">", "<"}, {"<=", ">="}, {">=", "<="}};
    const auto commutator = kCommutators.find(symbol);
    if (commutator == kCommutators.end() || !IsPresent(left)) return false;
    if (IsPresent(left["RowExpr"])) {
      return std::ranges::equal(GetElements(left["RowExpr"]["args"]),
                                GetElements(right["RowExpr"]["args"]),
                                [&](Element a, Element b) {
                                  return IsLeakproofTest(
                                      ReadOperand(Value(std::move(a))),
                                      {symbol}, {b}, {}, std::nullopt);
                                }) &&
             IsPresent(right["RowExpr"]);
    }
    const bool is_column_on_left = IsPresent(left["ColumnRef"]);
    const std::string& effective_symbol =
        is_column_on_left ? symbol : commutator->second;
    return (is_column_on_left ||
            AnalyzeComparison(symbol, ReadOperand(left), ReadOperand(right))) &&
           IsLeakproofTest(
               ReadOperand(is_column_on_left ? left : right),
               {effective_symbol}, {(is_column_on_left ? right : left).value()},
               {absl::StrCat(" ", effective_symbol, " "), "", ""}, where_depth);
  }

  // Returns true if comparing `left` with each of `values` is leakproof.
  // `delimiters` holds the SQL prefix, separator and suffix for `values`.
  bool IsLeakproofTest(const Operand& left,
                       const std::vector<std::string>& symbols,
                       const std::vector<Element>& values,
                       const std::array<std::string, 3>& delimiters,
                       std::optional<int> where_depth) {
    std::vector<std::string> constants;
    for (Element value : values) {
      Operand right = ReadOperand(Value(std::move(value)));
      for (const std::string& symbol : symbols) {
        if (!AnalyzeComparison(symbol, left, right)) return false;
      }
      if (right.flow_node == nullptr)
        constants.push_back(std::move(right.constant_sql));
    }
    if (left.binding == nullptr || values.empty()) return !values.empty();
    const Column& column = left.binding->column;
    if (column.table != nullptr && left.binding->depth == where_depth &&
        constants.size() == values.size()) {
      column.table->filters.emplace_back(
          column.field,
          absl::StrCat(delimiters[0], absl::StrJoin(constants, delimiters[1]),
                       delimiters[2]));
    } else {
      MarkIndexCandidate(left.flow_node);
    }
    return true;
  }

  const StatementFacts& facts_;
  const CatalogIndex& catalog_;
  const LiteralParameters& parameters_;
  ResolvedStatement& resolved_;
  absl::flat_hash_map<std::tuple<std::string, uint32_t, uint32_t>, bool>
      leakproof_cache_;
};

}  // namespace

bool MayCallVolatileFunction(const StatementFacts& facts,
                             const CatalogIndex& catalog) {
  absl::flat_hash_set<std::string> seen_names;
  const auto is_volatile = [](const pg::Function* function) {
    return function != nullptr && function->volatility() == "v";
  };
  const auto has_volatile_function = [&](const pg::Operator* overload) {
    return overload->origin() != pg::ORIGIN_BUILT_IN &&
           is_volatile(catalog.FindFunctionByOid(overload->function_oid()));
  };
  return std::ranges::any_of(
             facts.functions,
             [&](const FunctionCall& call) {
               return seen_names.insert(call.name.ToString()).second &&
                      std::ranges::any_of(catalog.FindFunctions(call.name),
                                          is_volatile);
             }) ||
         std::ranges::any_of(facts.operators, [&](const SqlName& symbol) {
           return seen_names.insert(symbol.ToString()).second &&
                  std::ranges::any_of(catalog.FindOperators(symbol),
                                      has_volatile_function);
         });
}

void AnalyzeLeakproofness(const StatementFacts& facts,
                          const CatalogIndex& catalog,
                          const LiteralParameters& parameters,
                          ResolvedStatement& resolved) {
  LeakproofAnalyzer(facts, catalog, parameters, resolved).Run();
}

}  // namespace postern::policy
