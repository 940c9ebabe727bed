// The SQL operations that preserve their semantics on masked text.

#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_MASKED_OPERATIONS_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_MASKED_OPERATIONS_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {

// How a function's result depends on a redacted argument.
enum class FunctionEffect : uint8_t {
  kUnknown,
  kIgnoresValue,      // Depends only on the argument's type or nullness.
  kPreservesText,     // The same text, except for case or padding.
  kConvertsRow,       // The same row as JSON.
  kEmbedsValue,       // A composite value that contains the argument.
  kAggregatesValues,  // Like kEmbedsValue, across several rows.
};

// Returns the effect of the FuncCall node `call` on a redacted argument.
FunctionEffect GetFunctionEffect(tree::Element call);

// Returns true if the FuncCall `call` extracts a part of its first argument
// that `mask` preserves, as right(card, 4) does.
bool ExtractsUnmaskedPart(tree::Element call, config::Mask mask);

// Returns true if the A_Expr `comparison` compares its other operand with
// `literals` that match the output format of `mask`.
bool TestsMaskedText(tree::Element comparison, tree::Value literals,
                     config::Mask mask);

// Returns the value of the string literal `node`, with or without a cast.
std::optional<absl::string_view> ReadStringLiteral(tree::Value node);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_MASKED_OPERATIONS_H_
