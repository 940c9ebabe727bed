#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_SELECTION_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_SELECTION_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/parameter_slots.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {

// The rows that a read selects: those that satisfy the role's row rule and the
// caller's "filter".
//
// PostgreSQL may evaluate conditions in any order, and an error would disclose
// a row that the rule hides or a view filters out. A condition that can raise
// an error is therefore evaluated only on the visible rows. This includes any
// condition on a column that a view computes.
class Selection {
 public:
  // Builds the selection for `call` and binds its values to `statement`. An
  // error carries a Failure.
  static absl::StatusOr<Selection> FromCall(const ToolCall& call,
                                            const Target& target,
                                            Statement& statement);

  // Returns " FROM ... WHERE ..." for the selected rows that also satisfy
  // `condition`, if it is not empty. `tested_fields` are the fields that
  // `condition` compares with values.
  std::string BuildFromWhereSql(const std::string& condition = "",
                                const Fields& tested_fields = {}) const;

  // Sets whether the only statement of `plan`, which selects these rows, is
  // prepared, and whether it is a key read. Call after binding its parameters.
  void SetExecutionHints(executor::v1::Plan& plan) const;

  const ParameterSlots& slots() const { return slots_; }

 private:
  Selection(const Target& target, bool is_protected_view)
      : target_(target), is_protected_view_(is_protected_view) {}

  absl::Status AddFilter(const Condition& filter, const ToolCall& call,
                         Statement& statement);
  bool IsComputed(const Field* field) const;

  Target target_;
  bool is_protected_view_;
  ParameterSlots slots_;
  std::string row_rule_sql_;
  std::vector<std::string> conditions_;
  // For a view: the conditions that can fail, which go outside a fence.
  std::vector<std::string> fenced_conditions_;
  // The columns that the row rule or the filter equates with a value.
  std::vector<absl::string_view> equality_columns_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_SELECTION_H_
