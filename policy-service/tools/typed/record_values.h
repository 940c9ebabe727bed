#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_RECORD_VALUES_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_RECORD_VALUES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/field.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {

// Parses the JSON objects that contain the field values of a write. An error
// carries a Failure.

struct FieldValue {
  const Field* field;
  std::optional<std::string> text;  // PostgreSQL input text; nullopt for null.
};

struct RecordValues {
  std::vector<FieldValue> values;
  // The fields skipped because request-body-strict is false.
  std::vector<std::string> ignored_fields;
};

// Parses the field values in `argument`. A value that is invalid for its field
// fails with `invalid_value_error_type`.
absl::StatusOr<RecordValues> ParseRecordValues(
    const ToolCall& call, const Target& target, absl::string_view argument,
    absl::string_view invalid_value_error_type);

// Parses the argument "keys" into one value per key field, in key order.
absl::StatusOr<std::vector<FieldValue>> ParseKeyValues(
    const ToolCall& call, const Target& target,
    absl::string_view invalid_value_error_type);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_RECORD_VALUES_H_
