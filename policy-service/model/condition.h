#ifndef POSTERN_POLICY_SERVICE_MODEL_CONDITION_H_
#define POSTERN_POLICY_SERVICE_MODEL_CONDITION_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/field.h"

namespace postern::policy {

// A compiled filter or row rule: an SQL condition on one row, with placeholders
// for columns and values. Shared by the typed tools and raw SQL.
struct Condition {
  // A column, a value or a claim.
  struct Operand {
    enum class Form : uint8_t {
      kPlain,
      kList,  // All values, as an array.
      // The following forms are LIKE patterns.
      kContains,
      kStartsWith,
      kEndsWith,
    };

    // Returns the parameter value of an operand that is not a column. Fails
    // with a Failure if its claim is missing or invalid for `type`.
    absl::StatusOr<std::string> RenderValue(const Claims& claims) const;

    const Field* column = nullptr;
    std::string claim;
    std::vector<std::string> values;  // In PostgreSQL's text input format.
    Form form = Form::kPlain;
    // The exposed type of the other operand, and its name if it is a field.
    std::string type;
    std::string field;
    // Set if the value is the text of this token of the filter, and any other
    // value of the same kind would compile to the same condition.
    std::optional<size_t> token_index;
  };

  // A top-level conjunct of the form column = value.
  struct Equality {
    const Field* field;
    std::string text;
  };

  struct SqlRenderer {
    absl::FunctionRef<std::string(const Field& field)> render_column;
    absl::FunctionRef<std::string(std::string value, const Operand& operand)>
        render_value;
  };

  // Returns the placeholder for operands[index] in `text`.
  static std::string MakePlaceholder(size_t index);

  // Renders `sql_template`, which is `text` or the text of an Equality, as SQL.
  // Fails with a Failure if a claim is missing or invalid for its column's
  // type.
  absl::StatusOr<std::string> Render(absl::string_view sql_template,
                                     const Claims& claims,
                                     const SqlRenderer& renderer) const;

  // Returns human-readable SQL in which claims appear by name.
  std::string ToString() const;

  std::string text;
  std::vector<Operand> operands;
  std::vector<Equality> equalities;
  // True if evaluating the condition can raise an error for some row values.
  bool may_raise = false;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_CONDITION_H_
