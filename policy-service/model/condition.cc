#include "policy-service/model/condition.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/sql_values.h"

namespace postern::policy {
namespace {

using Operand = Condition::Operand;
using Form = Operand::Form;

// NUL cannot occur in an identifier or keyword.
constexpr absl::string_view kPlaceholderDelimiter("\0", 1);

bool IsValidForType(absl::string_view value, absl::string_view type) {
  if (int64_t unused = 0; IsIntegerType(type))
    return absl::SimpleAtoi(value, &unused);
  if (IsNumericType(type)) return IsDecimalNumber(value);
  if (type == "boolean") {
    return absl::EqualsIgnoreCase(value, "true") ||
           absl::EqualsIgnoreCase(value, "false");
  }
  constexpr int kUuidDigits = 32;
  return type != "uuid" ||
         std::ranges::count_if(value, absl::ascii_isxdigit) == kUuidDigits;
}

absl::StatusOr<std::vector<std::string>> GetOperandValues(
    const Operand& operand, const Claims& claims) {
  if (operand.claim.empty()) return operand.values;
  std::vector<std::string> values;
  const bool is_json = operand.type == "json";
  if (operand.form == Form::kList) {
    ASSIGN_OR_RETURN(values, claims.GetValues(operand.claim, is_json));
  } else {
    ASSIGN_OR_RETURN(values.emplace_back(),
                     claims.GetSingleValue(operand.claim, is_json));
  }
  for (const std::string& value : values) {
    if (IsValidForType(value, operand.type)) continue;
    return MakeRefusal(
        "Forbidden",
        absl::StrCat("The rules need the claim ", Quote(operand.claim),
                     " to be of type ", operand.type,
                     ". Authenticate with a token whose claim has that type."));
  }
  return values;
}

std::string FormatOperandValues(std::vector<std::string> values, Form form) {
  if (form == Form::kPlain) return std::move(values.front());
  if (form == Form::kList) return FormatArrayLiteral(values);
  return absl::StrCat(
      form == Form::kStartsWith ? "" : "%",
      absl::StrReplaceAll(values.front(),
                          {{"\\", "\\\\"}, {"%", "\\%"}, {"_", "\\_"}}),
      form == Form::kEndsWith ? "" : "%");
}

absl::StatusOr<std::string> SubstitutePlaceholders(
    absl::string_view text,
    absl::FunctionRef<absl::StatusOr<std::string>(size_t)> render_operand) {
  std::string result;
  bool is_placeholder = true;
  for (const absl::string_view segment :
       absl::StrSplit(text, kPlaceholderDelimiter.front())) {
    is_placeholder = !is_placeholder;
    if (size_t index = 0; is_placeholder && absl::SimpleAtoi(segment, &index)) {
      ASSIGN_OR_RETURN(const std::string operand, render_operand(index));
      result += operand;
    } else {
      absl::StrAppend(&result, segment);
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<std::string> Operand::RenderValue(const Claims& claims) const {
  ASSIGN_OR_RETURN(std::vector<std::string> operand_values,
                   GetOperandValues(*this, claims));
  return FormatOperandValues(std::move(operand_values), form);
}

std::string Condition::MakePlaceholder(size_t index) {
  return absl::StrCat(kPlaceholderDelimiter, index, kPlaceholderDelimiter);
}

absl::StatusOr<std::string> Condition::Render(
    absl::string_view sql_template, const Claims& claims,
    const SqlRenderer& renderer) const {
  return SubstitutePlaceholders(
      sql_template, [&](size_t index) -> absl::StatusOr<std::string> {
        const Operand& operand = operands[index];
        if (operand.column != nullptr)
          return renderer.render_column(*operand.column);
        ASSIGN_OR_RETURN(std::string value, operand.RenderValue(claims));
        return renderer.render_value(std::move(value), operand);
      });
}

std::string Condition::ToString() const {
  return *SubstitutePlaceholders(text, [&](size_t index) {
    const Operand& operand = operands[index];
    if (operand.column != nullptr)
      return QuoteIdentifier(operand.column->column->name());
    if (operand.claim.empty())
      return QuoteLiteral(FormatOperandValues(operand.values, operand.form));
    return FormatOperandValues({"@claims." + operand.claim}, operand.form);
  });
}

}  // namespace postern::policy
