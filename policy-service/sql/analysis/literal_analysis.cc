#include "policy-service/sql/analysis/literal_analysis.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/field.h"
#include "policy-service/model/write_protection.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/literal.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;
using tree::Value;

constexpr size_t kAnySize = std::numeric_limits<size_t>::max();
// Such integers fit an int4, and so does the sum of two.
constexpr size_t kMaxInt4Digits = 9;

// Returns true if reading a value of type `oid` involves no domain or row type.
bool IsPlainType(uint32_t oid, const CatalogIndex& catalog) {
  const pg::Type* type = catalog.FindTypeByOid(oid);
  return type != nullptr && (type->kind() == "b" || type->kind() == "e") &&
         (type->element_oid() == 0 ||
          IsPlainType(type->element_oid(), catalog));
}

// Returns the greatest size of a literal of `type` that always converts to the
// type of `column`, or zero if there is none.
size_t GetMaxAssignableSize(Literal::Type type, const pg::Column& column) {
  constexpr uint32_t kFloat4Oid = 700;
  constexpr uint32_t kFloat8Oid = 701;
  const uint32_t oid = column.type_oid();
  if (type == Literal::Type::kString && oid != kNumericOid)
    return column.type_modifier() == 0 ? kAnySize : column.max_length();
  if (type == Literal::Type::kString) return 0;
  if (oid == kInt2Oid) return 4;
  if (oid == kInt4Oid)
    return type == Literal::Type::kInt4 ? kAnySize : kMaxInt4Digits;
  if (oid == kInt8Oid) return type == Literal::Type::kNumeric ? 18 : kAnySize;
  if (oid == kFloat4Oid || oid == kFloat8Oid) return kAnySize;
  if (oid != kNumericOid) return 0;
  if (column.type_modifier() == 0) return kAnySize;
  // Rounding can add a digit. A negative scale reads as a large one.
  const uint32_t precision_and_scale = column.type_modifier() - 5;
  const uint32_t precision = precision_and_scale >> 16;
  const uint32_t scale = precision_and_scale & 0xFFFF;
  return precision > scale ? precision - scale - 1 : 0;
}

// Returns true if `select` compares its outputs with each other, aggregates
// included: for DISTINCT, or to resolve a repeated name in ORDER BY.
bool ComparesOutputs(Element select) {
  if (IsPresent(select["distinctClause"])) return true;
  if (!IsPresent(select["sortClause"])) return false;
  absl::flat_hash_set<absl::string_view> names;
  for (const Element item : GetElements(select["targetList"])) {
    const Value target = item["ResTarget"];
    if (IsPresent(target["val"]["ColumnRef"])) continue;
    const absl::string_view name =
        IsPresent(target["name"])
            ? GetStringView(target["name"])
            : tree::GetLastString(target["val"]["FuncCall"]["funcname"]);
    if (!names.insert(name).second) return true;
  }
  return false;
}

class LiteralFinder {
 public:
  LiteralFinder(const ResolvedStatement& resolved, const SqlText& text,
                const RoleContext& context)
      : resolved_(resolved), text_(text), context_(context) {}

  std::vector<BindableLiteral> Find(Element statement) && {
    VisitChildren(statement);
    for (const WriteUse& write : resolved_.writes) {
      if (write.target->entity->relation->kind() == "v") continue;
      if (write.kind == "InsertStmt") AddInsertedValues(write);
      if (write.kind == "UpdateStmt") AddUpdatedValues(write);
    }
    std::erase_if(literals_, [&](const BindableLiteral& literal) {
      return fixed_locations_.contains(literal.location);
    });
    std::ranges::sort(literals_, {}, &BindableLiteral::location);
    return std::move(literals_);
  }

 private:
  // A column that is an operand, with the range of `literals_` beside it.
  struct ColumnUse {
    absl::string_view name;
    bool is_aggregated;
    size_t first_literal;
    size_t end_literal;
  };

  void VisitChildren(Element node) {
    if (tree::Object object; node.get(object) == simdjson::SUCCESS) {
      for (const auto [key, value] : object) VisitNode(key, value);
    } else if (simdjson::dom::array list; node.get(list) == simdjson::SUCCESS) {
      for (const Element item : list) VisitChildren(item);
    }
  }

  void VisitNode(std::string_view key, Element node) {
    // ON CONFLICT matches its condition with that of a partial index, and an
    // aggregate with DISTINCT matches its ORDER BY with its arguments.
    if (key == "infer" || key == "ColumnRef" || key == "A_Const" ||
        (key == "FuncCall" && IsPresent(node["agg_distinct"])))
      return;
    if (key == "A_Expr") VisitOperator(node);
    if ((key == "SelectStmt" || key == "larg" || key == "rarg") &&
        (IsPresent(node["groupClause"]) || ComparesOutputs(node)))
      return VisitGroupedQuery(node);
    const bool was_aggregated = is_aggregated_;
    if (key == "FuncCall" && !IsPresent(node["over"]))
      is_aggregated_ |= std::ranges::all_of(
          context_.catalog.FindFunctions(tree::ToName(node["funcname"])),
          [](const pg::Function* function) { return function->kind() == "a"; });
    VisitChildren(node);
    is_aggregated_ = was_aggregated;
  }

  // GROUP BY, DISTINCT and ORDER BY match equal expressions in different
  // clauses, and two parameters are never equal. So a column that is used in
  // two outputs or keys keeps its literals.
  void VisitGroupedQuery(Element select) {
    const bool was_aggregated = std::exchange(is_aggregated_, false);
    const bool compares_outputs = ComparesOutputs(select);
    const tree::Object clauses = select.get_object().value_unsafe();
    std::vector<ColumnUse> uses;
    absl::flat_hash_map<absl::string_view, absl::flat_hash_set<size_t>>
        items_by_column;
    size_t item_index = 0;
    for (const auto [key, clause] : clauses) {
      if (key == "whereClause" || key == "fromClause" || key == "withClause") {
        VisitChildren(clause);
        continue;
      }
      for (const Element item : clause.is_array()
                                    ? GetElements(tree::ToValue(clause))
                                    : std::vector{clause}) {
        const size_t first_use = column_uses_.size();
        VisitChildren(item);
        ++item_index;
        for (size_t i = first_use; i < column_uses_.size(); ++i) {
          if (column_uses_[i].is_aggregated && !compares_outputs) continue;
          if (IsPresent(item["GroupingSet"])) ++item_index;  // Several keys.
          uses.push_back(column_uses_[i]);
          items_by_column[column_uses_[i].name].insert(item_index);
        }
      }
    }
    for (const ColumnUse& use : uses) {
      if (items_by_column[use.name].size() == 1) continue;
      for (size_t i = use.first_literal; i < use.end_literal; ++i)
        fixed_locations_.insert(literals_[i].location);
    }
    is_aggregated_ = was_aggregated;
  }

  void VisitOperator(Element expression) {
    static constexpr absl::string_view kSymbols[] = {
        "=",   "<>",  "<", ">", "<=", ">=", "~~",
        "~~*", "!~~", "+", "-", "*",  "||"};
    static constexpr absl::string_view kKinds[] = {
        "AEXPR_OP", "AEXPR_OP_ANY", "AEXPR_IN", "AEXPR_LIKE", "AEXPR_ILIKE"};
    const absl::string_view kind = GetStringView(expression["kind"]);
    const bool is_column_on_left = IsPresent(expression["lexpr"]["ColumnRef"]);
    const Value reference =
        expression[is_column_on_left ? "lexpr" : "rexpr"]["ColumnRef"];
    if (!IsPresent(reference)) return;
    const bool is_supported =
        kind == "AEXPR_BETWEEN" ||
        (std::ranges::count(kKinds, kind) > 0 &&
         std::ranges::count(kSymbols, tree::GetLastString(expression["name"])) >
             0);
    const absl::string_view name = tree::GetLastString(reference["fields"]);
    const size_t first_literal = literals_.size();
    const auto binding = resolved_.bindings.find(tree::GetLocation(reference));
    if (is_supported && (is_column_on_left || kind == "AEXPR_OP") &&
        binding != resolved_.bindings.end() &&
        IsPlainColumn(*binding->second.column.flow_node)) {
      const Value operand = expression[is_column_on_left ? "rexpr" : "lexpr"];
      AddOperand(operand, name);
      for (const Element item : GetElements(operand["List"]["items"]))
        AddOperand(tree::ToValue(item), name);
    }
    column_uses_.push_back(
        {name, is_aggregated_, first_literal, literals_.size()});
  }

  // The checks on a masked column read the values that it is compared with.
  bool IsPlainColumn(const DataFlowNode& flow_node) const {
    return flow_node.type_oid != 0 && !flow_node.redaction.has_value() &&
           IsPlainType(context_.catalog.GetBaseType(flow_node.type_oid).oid(),
                       context_.catalog);
  }

  void AddOperand(Value operand, absl::string_view column) {
    const Value sum = operand["A_Expr"];
    if (!IsPresent(sum))
      return AddLiteral(ReadBindableLiteral(operand), column, kAnySize);
    const absl::string_view symbol = tree::GetLastString(sum["name"]);
    if (GetStringView(sum["kind"]) != "AEXPR_OP" ||
        (symbol != "+" && symbol != "-"))
      return;
    const std::optional<BindableLiteral> terms[] = {
        ReadBindableLiteral(sum["lexpr"]), ReadBindableLiteral(sum["rexpr"])};
    if (std::ranges::any_of(terms, [](const auto& term) {
          return !term.has_value() ||
                 term->literal.type != Literal::Type::kInt4 ||
                 term->literal.GetSize() > kMaxInt4Digits;
        }))
      return;
    for (const std::optional<BindableLiteral>& term : terms)
      AddLiteral(term, column, kMaxInt4Digits);
  }

  void AddInsertedValues(const WriteUse& write) {
    const auto& table_columns = write.target->entity->relation->columns();
    const std::vector<Element> targets = GetElements(write.node["cols"]);
    const Value source = write.node["selectStmt"]["SelectStmt"];
    // With one of these, the rows are a subquery.
    for (const char* clause : {"sortClause", "limitCount", "limitOffset",
                               "withClause", "lockingClause"}) {
      if (IsPresent(source[clause])) return;
    }
    for (const Element row : GetElements(source["valuesLists"])) {
      const std::vector<Element> values = GetElements(row["List"]["items"]);
      for (size_t i = 0; i < values.size(); ++i) {
        if (i < targets.size() &&
            !IsPresent(targets[i]["ResTarget"]["indirection"])) {
          AddAssignment(write, GetStringView(targets[i]["ResTarget"]["name"]),
                        tree::ToValue(values[i]));
        } else if (targets.empty() && std::cmp_less(i, table_columns.size())) {
          AddAssignment(write, table_columns[static_cast<int>(i)].name(),
                        tree::ToValue(values[i]));
        }
      }
    }
  }

  void AddUpdatedValues(const WriteUse& write) {
    for (const Element item : GetElements(write.node["targetList"])) {
      const Value target = item["ResTarget"];
      if (!IsPresent(target["indirection"]))
        AddAssignment(write, GetStringView(target["name"]), target["val"]);
    }
  }

  void AddAssignment(const WriteUse& write, absl::string_view name,
                     Value value) {
    const Entity& entity = *write.target->entity;
    const auto field =
        std::ranges::find_if(entity.fields, [&](const Field& candidate) {
          return candidate.column->name() == name;
        });
    std::optional<BindableLiteral> bindable = ReadBindableLiteral(value);
    if (!bindable.has_value() || field == entity.fields.end() ||
        GetMask(entity, *field, context_.role).has_value() ||
        IsQualifiedInterval(*field->column) ||
        !IsPlainType(field->column->type_oid(), context_.catalog))
      return;
    size_t max_size = kAnySize;  // An INSERT evaluates all of its values.
    if (write.kind == "UpdateStmt") {
      const pg::Type* cast_type = context_.catalog.FindType(
          tree::ToName(value["TypeCast"]["typeName"]["names"]));
      if (cast_type != nullptr && cast_type->oid() != field->column->type_oid())
        return;
      max_size = GetMaxAssignableSize(bindable->literal.type, *field->column);
    }
    if (max_size > 0) AddLiteral(std::move(bindable), name, max_size);
  }

  void AddLiteral(std::optional<BindableLiteral> bindable,
                  absl::string_view column, size_t max_size) {
    if (!bindable.has_value() || bindable->literal.GetSize() > max_size) return;
    bindable->column = column;
    bindable->max_size = max_size;
    literals_.push_back(*std::move(bindable));
  }

  // Reads a number with an optional sign, or a string with an optional cast.
  std::optional<BindableLiteral> ReadBindableLiteral(Value node) const {
    const Value cast = node["TypeCast"];
    const Value constant =
        IsPresent(cast) ? cast["arg"]["A_Const"] : node["A_Const"];
    if (!IsPresent(constant)) return std::nullopt;
    const size_t location = tree::GetLocation(constant);
    size_t index = text_.GetTokenIndex(location);
    if (text_.GetLocation(index) != location) return std::nullopt;
    const bool is_negated = text_.MatchesToken(index, "-");
    if (is_negated) ++index;
    std::optional<Literal> literal = ParseLiteral(text_.GetToken(index));
    if (!literal.has_value()) return std::nullopt;
    BindableLiteral bindable{*std::move(literal), location, index, is_negated};
    if (!IsPresent(cast)) return bindable;
    const Value type_name = cast["typeName"];
    const pg::Type* type =
        context_.catalog.FindType(tree::ToName(type_name["names"]));
    if (bindable.literal.type != Literal::Type::kString || type == nullptr ||
        !IsPlainType(type->oid(), context_.catalog) ||
        IsPresent(type_name["typmods"]) || IsPresent(type_name["arrayBounds"]))
      return std::nullopt;
    if (tree::GetLocation(type_name) < location) {
      bindable.prefix_type = type;
      bindable.prefix_index = text_.GetTokenIndex(tree::GetLocation(type_name));
    }
    return bindable;
  }

  const ResolvedStatement& resolved_;
  const SqlText& text_;
  const RoleContext& context_;
  std::vector<BindableLiteral> literals_;
  absl::flat_hash_set<size_t> fixed_locations_;  // Of literals to leave out.
  std::vector<ColumnUse> column_uses_;
  // Whether the current node is inside an aggregate.
  bool is_aggregated_ = false;
};

}  // namespace

std::vector<BindableLiteral> FindBindableLiterals(
    const StatementFacts& facts, const ResolvedStatement& resolved,
    const SqlText& text, const RoleContext& context) {
  return LiteralFinder(resolved, text, context).Find(facts.tree);
}

}  // namespace postern::policy
