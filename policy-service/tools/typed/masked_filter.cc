#include "policy-service/tools/typed/masked_filter.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/field.h"
#include "policy-service/model/masked_text.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

using Operand = Condition::Operand;
using Form = Operand::Form;

// Returns true if `sql_operator` compares a masked field with a literal `other`
// in the output format of `mask`.
bool IsMaskedTextComparison(absl::string_view sql_operator,
                            const Operand& other, config::Mask mask) {
  if (other.column != nullptr) return false;
  if (absl::EndsWith(sql_operator, " LIKE ")) {
    return IsMaskedTextPattern(
        mask, absl::StrCat(other.form == Form::kStartsWith ? "" : "%",
                           absl::StrReplaceAll(
                               other.values.front(),
                               {{"\\", "\\\\"}, {"%", "\\%"}, {"_", "\\_"}}),
                           other.form == Form::kEndsWith ? "" : "%"));
  }
  return (sql_operator == " = " || sql_operator == " <> " ||
          sql_operator == " = ANY (") &&
         std::ranges::all_of(other.values, [&](const std::string& value) {
           return IsMaskedText(mask, value);
         });
}

}  // namespace

absl::Status CheckMaskedFilter(const Condition& filter) {
  const auto is_masked = [](const Operand& operand) {
    return operand.column != nullptr && operand.column->mask.has_value();
  };
  if (std::ranges::none_of(filter.operands, is_masked)) return absl::OkStatus();
  // SQL text alternates with the indexes of operands, so the text between two
  // operands of one comparison is its operator.
  const std::vector<absl::string_view> parts =
      absl::StrSplit(filter.text, Condition::MakePlaceholder(0).front());
  const auto get_operand = [&](size_t part_index) -> const Operand& {
    size_t index = 0;
    return filter
        .operands[absl::SimpleAtoi(parts[part_index], &index) ? index : 0];
  };
  for (size_t i = 1; i < parts.size(); i += 2) {
    if (!is_masked(get_operand(i))) continue;
    const Field& field = *get_operand(i).column;
    const bool is_allowed =
        absl::StartsWith(parts[i + 1], " IS NULL") ||
        (i + 2 < parts.size() &&
         IsMaskedTextComparison(parts[i + 1], get_operand(i + 2),
                                *field.mask)) ||
        (i > 1 &&
         IsMaskedTextComparison(parts[i - 1], get_operand(i - 2), *field.mask));
    if (!is_allowed) return CheckNotMasked(field);
  }
  return absl::OkStatus();
}

}  // namespace postern::policy
