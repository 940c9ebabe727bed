#include "policy-service/sql/resolver/masked_operations.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/masked_text.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::IsPresent;

// Returns the unqualified name in `parts`, or an empty string if its schema is
// not pg_catalog.
std::string GetBuiltInName(tree::Value parts) {
  const SqlName name = tree::ToName(parts);
  return name.schema.empty() || name.schema == "pg_catalog" ? name.name : "";
}

// Supports only a `regex` of literal text with optional anchors.
std::optional<std::string> ConvertRegexToLike(const std::string& regex) {
  static const auto& kLiteralPattern =
      *new RE2(R"((\^?)((?:\\[.*+-]|[\w@. -])*)(\$?))");
  std::string start_anchor;
  std::string text;
  std::string end_anchor;
  if (!RE2::FullMatch(regex, kLiteralPattern, &start_anchor, &text,
                      &end_anchor))
    return std::nullopt;
  return absl::StrCat(start_anchor.empty() ? "%" : "",
                      absl::StrReplaceAll(text, {{"\\.", "."}, {".", "_"}}),
                      end_anchor.empty() ? "%" : "");
}

bool IsMaskedTextOperand(absl::string_view symbol, absl::string_view literal,
                         config::Mask mask) {
  if (symbol == "=" || symbol == "<>") return IsMaskedText(mask, literal);
  // Strip negation and case insensitivity, which do not affect the result.
  symbol = absl::StripSuffix(absl::StripPrefix(symbol, "!"), "*");
  if (symbol == "~~") return IsMaskedTextPattern(mask, literal);
  const std::optional<std::string> pattern =
      symbol == "~" ? ConvertRegexToLike(std::string(literal)) : std::nullopt;
  return pattern.has_value() && IsMaskedTextPattern(mask, *pattern);
}

}  // namespace

FunctionEffect GetFunctionEffect(Element call) {
  using enum FunctionEffect;
  using Effects = absl::flat_hash_map<absl::string_view, FunctionEffect>;
  static const auto& kEffects = *new Effects([] {
    Effects effects;
    const auto add_effect =
        [&](FunctionEffect effect,
            std::initializer_list<absl::string_view> names) {
          for (const absl::string_view name : names) effects[name] = effect;
        };
    add_effect(kIgnoresValue,
               {"count", "num_nonnulls", "num_nulls", "pg_typeof"});
    add_effect(kPreservesText, {"btrim", "lower", "ltrim", "rtrim", "upper"});
    add_effect(kConvertsRow, {"row_to_json", "to_json", "to_jsonb"});
    add_effect(
        kEmbedsValue,
        {"array_to_json", "array_to_string", "concat", "concat_ws", "format",
         "initcap", "json_build_array", "json_build_object", "json_strip_nulls",
         "jsonb_build_array", "jsonb_build_object", "jsonb_pretty",
         "jsonb_strip_nulls", "quote_literal", "quote_nullable"});
    add_effect(kAggregatesValues,
               {"any_value", "array_agg", "first_value", "json_agg",
                "json_object_agg", "jsonb_agg", "jsonb_object_agg", "lag",
                "last_value", "lead", "nth_value", "string_agg"});
    return effects;
  }());
  const auto it = kEffects.find(GetBuiltInName(call["funcname"]));
  if (it == kEffects.end()) return kUnknown;
  // A second argument of trim selects the characters to remove.
  return it->second == kPreservesText && GetElements(call["args"]).size() > 1
             ? kUnknown
             : it->second;
}

bool ExtractsUnmaskedPart(Element call, config::Mask mask) {
  constexpr uint64_t kLast4Length = 4;
  const std::string name = GetBuiltInName(call["funcname"]);
  const std::vector<Element> arguments = GetElements(call["args"]);
  if (arguments.size() < 2 || IsPresent(call["over"])) return false;
  const uint64_t last_argument =
      tree::GetUint64(arguments.back()["A_Const"]["ival"]["ival"]);
  if (mask == config::Mask::kLast4)
    return name == "right" && last_argument > 0 &&
           last_argument <= kLast4Length;
  return mask == config::Mask::kEmail &&
         ((name == "left" && last_argument == 1) ||
          (name == "split_part" && last_argument == 2 &&
           ReadStringLiteral(tree::ToValue(arguments[1])) == "@"));
}

bool TestsMaskedText(Element comparison, tree::Value literals,
                     config::Mask mask) {
  if (!IsPresent(literals) ||
      tree::GetStringView(comparison["kind"]) == "AEXPR_NULLIF")
    return false;
  const std::string symbol = GetBuiltInName(comparison["name"]);
  const std::vector<Element> operands =
      IsPresent(literals["List"]) ? GetElements(literals["List"]["items"])
      : IsPresent(literals["A_ArrayExpr"])
          ? GetElements(literals["A_ArrayExpr"]["elements"])
          : std::vector{literals.value()};
  return std::ranges::all_of(operands, [&](Element operand) {
    const auto literal = ReadStringLiteral(tree::ToValue(operand));
    return literal.has_value() ? IsMaskedTextOperand(symbol, *literal, mask)
                               : IsPresent(operand["A_Const"]["isnull"]);
  });
}

std::optional<absl::string_view> ReadStringLiteral(tree::Value node) {
  const tree::Value literal = IsPresent(node["TypeCast"])
                                  ? node["TypeCast"]["arg"]["A_Const"]["sval"]
                                  : node["A_Const"]["sval"];
  if (!IsPresent(literal)) return std::nullopt;
  return tree::GetStringView(literal["sval"]);
}

}  // namespace postern::policy
