#ifndef POSTERN_POLICY_SERVICE_CACHE_NORMALIZED_TEXT_H_
#define POSTERN_POLICY_SERVICE_CACHE_NORMALIZED_TEXT_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "policy-service/sql/parser/literal.h"

namespace postern::policy {

// SQL or a typed tool's filter, split into its structure and its values.
struct NormalizedText {
  struct LiteralToken {
    size_t location;
    Literal literal;
  };

  // The tokens, with each of `literals` replaced by its type. It omits white
  // space and comments, except hints.
  std::string shape;
  std::vector<LiteralToken> literals;  // In order of location.
  // True if a literal or comment may label a secret, as in password=x.
  bool may_label_secret = false;
};

// Splits `sql` with PostgreSQL's scanner. The literals are those that
// ParseLiteral() accepts. Returns nullopt if `sql` does not scan.
std::optional<NormalizedText> NormalizeSql(const std::string& sql);

// Splits `filter` with the filter lexer. The literals are its strings, numbers
// and UUIDs. Returns nullopt if `filter` does not scan.
std::optional<NormalizedText> NormalizeFilter(const std::string& filter);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_CACHE_NORMALIZED_TEXT_H_
