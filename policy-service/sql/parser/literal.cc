#include "policy-service/sql/parser/literal.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"

namespace postern::policy {

std::optional<Literal> ParseLiteral(absl::string_view token) {
  // Every such number converts to each floating-point type.
  constexpr size_t kMaxDecimalBytes = 30;
  if (absl::StartsWith(token, "'")) {
    std::optional<std::string> value = ConsumeQuotedText(token);
    if (!value.has_value() || !token.empty() || absl::StrContains(*value, '\\'))
      return std::nullopt;
    return Literal{Literal::Type::kString, *std::move(value)};
  }
  if (token.empty() || token.size() > kMaxDecimalBytes ||
      token.find_first_not_of("0123456789.") != absl::string_view::npos)
    return std::nullopt;
  int64_t value = 0;
  if (!absl::SimpleAtoi(token, &value)) {
    // The negation of 2^63 is an int8.
    if (!absl::StrContains(token, '.')) return std::nullopt;
    return Literal{Literal::Type::kNumeric, std::string(token)};
  }
  // The negation of 2^31 is an int4.
  if (value == int64_t{INT32_MAX} + 1) return std::nullopt;
  return Literal{
      value <= INT32_MAX ? Literal::Type::kInt4 : Literal::Type::kInt8,
      std::string(token)};
}

}  // namespace postern::policy
