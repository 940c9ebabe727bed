#include "policy-service/sql/resolver/redaction_checker.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/limits.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/field.h"
#include "policy-service/model/masked_text.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/masked_operations.h"
#include "policy-service/sql/resolver/relation_check.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;
using tree::Value;

bool IsAnyOf(absl::string_view name,
             std::initializer_list<absl::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// Returns the redaction of a composite value that contains `component`.
std::optional<Redaction> EmbedRedaction(std::optional<Redaction> component) {
  if (component.has_value()) {
    component->is_masked_text = false;
    component->row = nullptr;
  }
  return component;
}

}  // namespace

std::optional<Redaction> MergeRedactions(
    const std::optional<Redaction>& first,
    const std::optional<Redaction>& second) {
  if (!first.has_value() || !second.has_value())
    return first.has_value() ? first : second;
  Redaction merged = first->masked_field != nullptr ? *first : *second;
  merged.is_masked_text =
      first->is_masked_text && second->is_masked_text &&
      first->masked_field->mask == second->masked_field->mask;
  merged.is_from_one_row = first->is_from_one_row && second->is_from_one_row &&
                           first->table == second->table;
  if (first->row != second->row) merged.row = nullptr;
  return merged;
}

std::optional<Redaction> GetRowRedaction(const RangeTableEntry& entry) {
  std::optional<Redaction> redaction;
  for (TableUse* table : entry.hidden_columns.tables)
    redaction = MergeRedactions(redaction, Redaction{table});
  for (const Column& column : entry.columns)
    redaction = MergeRedactions(redaction, column.flow_node->redaction);
  return EmbedRedaction(redaction);
}

absl::Status MakeRedactedReadError(const Redaction& redaction) {
  if (const Field* field = redaction.masked_field) {
    return MakeRefusal("PermissionDenied",
                       DescribeMaskedRead(field->column->name(), *field->mask));
  }
  return MakeRefusal(
      "PermissionDenied",
      absl::StrCat("Under the field rule on ",
                   Quote(GetStringView(redaction.table->range["relname"])),
                   ", a star or a whole row has only the role's columns, so it "
                   "cannot be compared, matched by position or copied. List "
                   "the columns by name."));
}

absl::Status MakeRedactedWriteError(const Redaction& redaction) {
  if (redaction.masked_field == nullptr)
    return MakeRedactedReadError(redaction);
  return MakeRefusal(
      "PermissionDenied",
      absl::StrCat("The column ", Quote(redaction.masked_field->column->name()),
                   " is masked, so a write cannot read it, except to return "
                   "it. Select the rows first, then write by their key, with "
                   "literal values."));
}

void RedactionChecker::AddReference(size_t location,
                                    const std::optional<Redaction>& redaction) {
  if (redaction.has_value()) references_[location] = *redaction;
}

void RedactionChecker::RejectIfRedacted(
    const std::optional<Redaction>& redaction) {
  if (!redaction.has_value() || !status_.ok()) return;
  status_ = MakeRedactedReadError(*redaction);
}

void RedactionChecker::RejectInWrite(
    const std::optional<Redaction>& redaction) {
  if (!redaction.has_value() || !status_.ok()) return;
  status_ = MakeRedactedWriteError(*redaction);
}

void RedactionChecker::StopTracking(const std::optional<Redaction>& redaction) {
  if (!redaction.has_value()) return;
  if (redaction->masked_field != nullptr) RejectIfRedacted(redaction);
  RecordConsumed(*redaction);
}

std::nullopt_t RedactionChecker::RecordConsumed(const Redaction& redaction) {
  resolved_.consumed_redaction = redaction;
  return std::nullopt;
}

std::optional<Redaction> RedactionChecker::Evaluate(Value node) {
  if (references_.empty() || !IsPresent(node) || !status_.ok())
    return std::nullopt;
  std::optional<Redaction> result;
  if (tree::Object object; node.get(object) == simdjson::SUCCESS) {
    for (const auto [key, value] : object)
      result = MergeRedactions(result,
                               EvaluateNode({key.data(), key.size()}, value));
  }
  for (const Element item : GetElements(node))
    result = MergeRedactions(result, Evaluate(tree::ToValue(item)));
  return result;
}

std::optional<Redaction> RedactionChecker::EvaluateNode(absl::string_view kind,
                                                        Element node) {
  const Value body = tree::ToValue(node);
  if (kind == "ColumnRef" || kind == "SubLink") {
    RejectIfRedacted(Evaluate(node["testexpr"]));
    const auto it = references_.find(tree::GetLocation(body));
    if (it == references_.end()) return std::nullopt;
    return it->second;
  }
  if (kind == "A_Const" || kind == "SelectStmt") return std::nullopt;
  if (kind == "A_Expr") return EvaluateOperator(node);
  if (kind == "FuncCall") return EvaluateCall(node);
  if (kind == "CaseExpr") return EvaluateCase(node);
  if (kind == "WindowDef") {
    CheckWindow(body);
    return std::nullopt;
  }
  if (kind == "A_Indirection") {
    RejectIfRedacted(Evaluate(node["indirection"]));
    const absl::string_view name =
        GetStringView(node["indirection"].at(0)["String"]["sval"]);
    const std::optional<Redaction> value = Evaluate(node["arg"]);
    // If the value is not a row, `name` may be a function call.
    if (!name.empty() && value.has_value() && value->row == nullptr)
      RejectIfRedacted(value);
    const std::optional<Redaction> field = SelectField(value, name);
    if (GetElements(node["indirection"]).size() > 1) RejectIfRedacted(field);
    return field;
  }
  // "SET (a, b) = source" repeats the source for each column.
  if (kind == "MultiAssignRef" && tree::GetUint64(node["colno"]) != 1)
    return std::nullopt;

  const std::optional<Redaction> value = Evaluate(body);
  if (!value.has_value() || !absl::ascii_isupper(kind.front()) ||
      IsAnyOf(kind, {"CoalesceExpr", "CollateClause", "List", "MultiAssignRef",
                     "NamedArgExpr", "ResTarget"}))
    return value;
  if (kind == "GroupingFunc" || (kind == "NullTest" && value->is_masked_text))
    return RecordConsumed(*value);
  if (kind == "TypeCast" && !IsPresent(node["typeName"]["typmods"]) &&
      IsAnyOf(tree::GetLastString(node["typeName"]["names"]),
              {"json", "jsonb", "text", "varchar"}))
    return value;
  if (!IsAnyOf(kind, {"A_ArrayExpr", "JsonArrayConstructor", "JsonKeyValue",
                      "JsonObjectConstructor", "JsonValueExpr", "RowExpr"}))
    RejectIfRedacted(value);
  return EmbedRedaction(value);
}

std::optional<Redaction> RedactionChecker::EvaluateOperator(Element node) {
  const std::optional<Redaction> left = Evaluate(node["lexpr"]);
  const std::optional<Redaction> right = Evaluate(node["rexpr"]);
  const std::optional<Redaction> value = MergeRedactions(left, right);
  if (!value.has_value()) return std::nullopt;
  const std::string symbol = tree::ToName(node["name"]).ToString();
  if (symbol == "||") return EmbedRedaction(value);
  if (!right.has_value() && !left->is_masked_text) {
    if (symbol == "-") return EmbedRedaction(left);
    if (symbol == "->" || symbol == "->>")
      return SelectField(left, ReadStringLiteral(node["rexpr"]).value_or(""));
  }
  if (value->is_masked_text &&
      (left.has_value() || symbol == "=" || symbol == "<>") &&
      TestsMaskedText(node, node[left.has_value() ? "rexpr" : "lexpr"],
                      *value->masked_field->mask))
    return RecordConsumed(*value);
  RejectIfRedacted(value);
  return std::nullopt;
}

std::optional<Redaction> RedactionChecker::EvaluateCall(Element call) {
  RejectIfRedacted(Evaluate(call["agg_filter"]));
  CheckSortKeys(ReadKeys(call["agg_order"]));
  CheckWindow(call["over"]);
  const std::vector<Key> arguments = ReadKeys(call["args"]);
  if (IsPresent(call["agg_distinct"])) CheckGroupKeys(arguments);
  std::optional<Redaction> value;
  for (const Key& argument : arguments)
    value = MergeRedactions(value, argument.redaction);
  if (!value.has_value()) return std::nullopt;
  if (value->is_masked_text &&
      ExtractsUnmaskedPart(call, *value->masked_field->mask))
    return RecordConsumed(*value);
  // JSON object aggregates deduplicate their keys.
  if (absl::EndsWith(tree::GetLastString(call["funcname"]), "_object_agg"))
    RejectIfRedacted(arguments.front().redaction);

  switch (GetFunctionEffect(call)) {
    case FunctionEffect::kIgnoresValue:
      return RecordConsumed(*value);
    case FunctionEffect::kPreservesText:
      return value->is_masked_text ? value : EmbedRedaction(value);
    case FunctionEffect::kConvertsRow:
      value->is_masked_text = false;
      return value;
    case FunctionEffect::kEmbedsValue:
      return EmbedRedaction(value);
    case FunctionEffect::kUnknown:
      StopTracking(value);
      break;
    case FunctionEffect::kAggregatesValues:
      break;
  }
  value->is_from_one_row = false;
  return EmbedRedaction(value);
}

std::optional<Redaction> RedactionChecker::EvaluateCase(Element node) {
  RejectIfRedacted(Evaluate(node["arg"]));
  std::optional<Redaction> result = Evaluate(node["defresult"]);
  for (const Element branch : GetElements(node["args"])) {
    RejectIfRedacted(Evaluate(branch["CaseWhen"]["expr"]));
    result = MergeRedactions(result, Evaluate(branch["CaseWhen"]["result"]));
  }
  return result;
}

std::optional<Redaction> RedactionChecker::SelectField(
    const std::optional<Redaction>& value, absl::string_view name) {
  if (!value.has_value() || value->row == nullptr || name.empty())
    return EmbedRedaction(value);
  const std::vector<Column>& columns = value->row->columns;
  const auto it = std::ranges::find(columns, name, &Column::name);
  if (it != columns.end()) return it->flow_node->redaction;
  status_.Update(MakeColumnNotFoundError(name, columns, role_));
  return std::nullopt;
}

void RedactionChecker::CheckWindow(Value window) {
  if (!IsPresent(window)) return;
  CheckGroupKeys(ReadKeys(window["partitionClause"]));
  CheckSortKeys(ReadKeys(window["orderClause"]));
  for (const char* frame_bound : {"startOffset", "endOffset"})
    RejectIfRedacted(Evaluate(window[frame_bound]));
}

RedactionChecker::Key RedactionChecker::ReadKey(Value expression) {
  Key key{.redaction = Evaluate(expression)};
  if (!IsPresent(expression["ColumnRef"])) return key;
  const auto it =
      resolved_.bindings.find(tree::GetLocation(expression["ColumnRef"]));
  if (it != resolved_.bindings.end())
    key.flow_node = it->second.column.flow_node;
  return key;
}

std::vector<RedactionChecker::Key> RedactionChecker::ReadKeys(Value list) {
  std::vector<Key> keys;
  for (const Element item : GetElements(list)) {
    keys.push_back(ReadKey(IsPresent(item["SortBy"]) ? item["SortBy"]["node"]
                                                     : tree::ToValue(item)));
  }
  return keys;
}

void RedactionChecker::CheckGroupKeys(absl::Span<const Key> keys) {
  for (const Key& key : keys) CheckKey(key, keys);
}

void RedactionChecker::CheckSortKeys(absl::Span<const Key> keys) {
  for (size_t i = 0; i < keys.size(); ++i) {
    // A row value is sorted by each of its columns in order.
    CheckKey({.redaction = EmbedRedaction(keys[i].redaction)}, keys.first(i));
  }
}

void RedactionChecker::CheckDistinctRows(const RangeTableEntry& result) {
  std::vector<Key> keys;
  keys.reserve(result.columns.size() + result.hidden_columns.tables.size());
  for (const Column& column : result.columns)
    keys.push_back({column.flow_node, column.flow_node->redaction});
  for (TableUse* table : result.hidden_columns.tables)
    keys.push_back({.redaction = Redaction{table}});
  CheckGroupKeys(keys);
}

void RedactionChecker::CheckKey(const Key& key,
                                absl::Span<const Key> other_keys) {
  if (!key.redaction.has_value() || !status_.ok()) return;
  const Redaction& redaction = *key.redaction;
  const TableUse& table = *redaction.table;
  const auto is_key = [&](const DataFlowNode* flow_node) {
    resolved_.work_units += other_keys.size();
    return resolved_.work_units <= kMaxNameComparisons &&
           (std::ranges::count(other_keys, flow_node, &Key::flow_node) > 0 ||
            (redaction.row != nullptr &&
             std::ranges::count(redaction.row->columns, flow_node,
                                &Column::flow_node) > 0));
  };
  const auto is_determined = [&](const Field* field) {
    const auto column = std::ranges::find(table.columns, field, &Column::field);
    if (column == table.columns.end()) return false;
    resolved_.work_units += equalities_.size();
    return is_key(column->flow_node) ||
           std::ranges::any_of(equalities_, [&](const auto& pair) {
             return (pair.first == column->flow_node && is_key(pair.second)) ||
                    (pair.second == column->flow_node && is_key(pair.first));
           });
  };
  if (!redaction.is_from_one_row || table.is_repeated ||
      table.entity->key.empty() ||
      !std::ranges::all_of(table.entity->key, is_determined))
    RejectIfRedacted(redaction);
}

}  // namespace postern::policy
