#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_LITERAL_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_LITERAL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace postern::policy {

// A literal token whose value can be sent as a parameter.
struct Literal {
  // The type that PostgreSQL gives the token. A string takes its type from the
  // context.
  enum class Type : uint8_t { kInt4, kInt8, kNumeric, kString };

  // Returns the size that a column's declared length or precision limits: the
  // bytes of a string, or the digits before a number's decimal point.
  size_t GetSize() const {
    return type == Type::kString ? value.size()
                                 : std::min(value.find('.'), value.size());
  }

  Type type;
  std::string value;
};

// Parses the text of one literal token: an unsigned decimal number without an
// exponent, or a plain string without a backslash. Returns nullopt for any
// other form.
std::optional<Literal> ParseLiteral(absl::string_view token);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_LITERAL_H_
