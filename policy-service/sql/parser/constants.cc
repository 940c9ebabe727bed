#include "policy-service/sql/parser/constants.h"

#include <cstdint>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

using tree::IsPresent;

// libpg_query 15 omits the value of a zero or negative integer, so those values
// are read from the SQL text.
std::optional<Constant> ReadInteger(tree::Value literal,
                                    const StatementFacts& facts) {
  if (const uint64_t value = tree::GetUint64(literal["ival"]["ival"]);
      value > 0)
    return Constant{absl::StrCat(value), kInt4Oid};
  const absl::string_view remaining =
      absl::string_view(facts.text)
          .substr(tree::GetLocation(literal) - facts.offset);
  const absl::string_view text =
      remaining.substr(0, remaining.find_first_of(" \t\r\n,)]:"));
  int32_t value = 0;
  if (!absl::SimpleAtoi(text, &value) || value > 0) return std::nullopt;
  return Constant{absl::StrCat("(", value, ")"), kInt4Oid};
}

std::optional<Constant> ReadLiteral(tree::Value literal,
                                    const StatementFacts& facts,
                                    const LiteralParameters& parameters) {
  if (const auto it = parameters.find(tree::GetLocation(literal));
      it != parameters.end())
    return it->second;
  if (IsPresent(literal["ival"])) return ReadInteger(literal, facts);
  if (IsPresent(literal["sval"]))
    return Constant{QuoteLiteral(tree::GetStringView(literal["sval"]["sval"])),
                    kUnknownOid};
  if (IsPresent(literal["boolval"]))
    return Constant{IsPresent(literal["boolval"]["boolval"]) ? "true" : "false",
                    kBoolOid};
  int64_t value = 0;
  if (!absl::SimpleAtoi(tree::GetStringView(literal["fval"]["fval"]), &value))
    return std::nullopt;
  return Constant{absl::StrCat("(", value, ")"), kInt8Oid};
}

std::optional<Constant> ReadCast(tree::Value cast, const StatementFacts& facts,
                                 const CatalogIndex& catalog,
                                 const LiteralParameters& parameters) {
  const tree::Value name = cast["typeName"];
  const pg::Type* type = catalog.FindType(tree::ToName(name["names"]));
  const std::optional<Constant> value =
      ReadLiteral(cast["arg"]["A_Const"], facts, parameters);
  if (!value.has_value() || type == nullptr ||
      type->origin() != pg::ORIGIN_BUILT_IN || type->name() == "money" ||
      IsPresent(name["typmods"]) || IsPresent(name["arrayBounds"])) {
    return std::nullopt;
  }
  return Constant{value->sql + BuildCastSql(*type), type->oid()};
}

// Returns true if `base` is the current date or timestamp and `offset` is too
// small to cause an overflow.
bool IsSmallOffsetFromNow(const Constant& base, const Constant& offset) {
  static const auto& kSmallOffsetPattern = *new RE2(
      R"((?i)\d{1,5}|'(\d{1,4} ?(second|minute|hour|day|week|month)|\d{1,3} ?year)s?'::.*interval.*)");
  return base.sql.starts_with("CURRENT_") &&
         RE2::FullMatch(offset.sql, kSmallOffsetPattern);
}

std::optional<Constant> ReadSum(tree::Value sum, const StatementFacts& facts,
                                const CatalogIndex& catalog,
                                const LiteralParameters& parameters) {
  const SqlName symbol = tree::ToName(sum["name"]);
  if (tree::GetStringView(sum["kind"]) != "AEXPR_OP" ||
      (symbol.ToString() != "+" && symbol.ToString() != "-"))
    return std::nullopt;
  const std::optional<Constant> right =
      ReadConstant(sum["rexpr"], facts, catalog, parameters);
  const std::optional<Constant> left =
      ReadConstant(sum["lexpr"], facts, catalog, parameters);
  if (!left.has_value() || !right.has_value()) return std::nullopt;
  const pg::Function* function =
      FindExactOperator(symbol, left->type_oid, right->type_oid, catalog);
  if (function == nullptr || function->origin() != pg::ORIGIN_BUILT_IN)
    return std::nullopt;
  // An expression that is not constant-folded could raise an error on a hidden
  // row.
  const bool is_folded =
      function->volatility() == "i" && left->is_folded && right->is_folded;
  if (!is_folded && !IsSmallOffsetFromNow(*left, *right)) return std::nullopt;
  return Constant{
      absl::StrCat("(", left->sql, " ", symbol.name, " ", right->sql, ")"),
      function->return_oid(), is_folded};
}

}  // namespace

std::optional<Constant> ReadConstant(tree::Value node,
                                     const StatementFacts& facts,
                                     const CatalogIndex& catalog,
                                     const LiteralParameters& parameters) {
  if (!IsPresent(node)) return std::nullopt;
  const auto [kind, body] = tree::UnwrapNode(node.value());
  if (kind == "A_Const")
    return ReadLiteral(tree::ToValue(body), facts, parameters);
  if (kind == "TypeCast")
    return ReadCast(tree::ToValue(body), facts, catalog, parameters);
  if (kind == "A_Expr")
    return ReadSum(tree::ToValue(body), facts, catalog, parameters);
  const absl::string_view keyword = tree::GetStringView(body["op"]);
  if (keyword == "SVFOP_CURRENT_DATE")
    return Constant{"CURRENT_DATE", kDateOid, false};
  const bool is_now = kind == "FuncCall" &&
                      tree::ToName(body["funcname"]).ToString() == "now" &&
                      catalog.FindFunctions({.name = "now"}).size() == 1;
  if (is_now || keyword == "SVFOP_CURRENT_TIMESTAMP")
    return Constant{"CURRENT_TIMESTAMP", kTimestamptzOid, false};
  return std::nullopt;
}

const pg::Function* FindExactOperator(const SqlName& symbol, uint32_t left_oid,
                                      uint32_t right_oid,
                                      const CatalogIndex& catalog) {
  for (const pg::Operator* overload : catalog.FindOperators(symbol)) {
    if (overload->left_oid() == left_oid && overload->right_oid() == right_oid)
      return catalog.FindFunctionByOid(overload->function_oid());
  }
  return nullptr;
}

}  // namespace postern::policy
