#ifndef POSTERN_POLICY_SERVICE_PLANNING_TOOL_SCHEMA_H_
#define POSTERN_POLICY_SERVICE_PLANNING_TOOL_SCHEMA_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "nlohmann/json_fwd.hpp"

namespace postern::policy {

// One parameter of a tool. Used for both schema generation and argument
// validation.
struct Parameter {
  enum class Type : uint8_t { kString, kInteger, kNumber, kBoolean, kObject };

  std::string name;
  Type type;
  std::string description;
  bool is_required = false;
  // True if the value is an array of `type`.
  bool is_list = false;
  // Case-insensitive. Empty allows any value.
  std::vector<std::string> allowed_values;
  std::vector<Parameter> members;  // For kObject. Empty allows any member.
};

// Returns the JSON Schema of an object with `parameters` as its properties, in
// the subset that every model vendor accepts.
nlohmann::json BuildJsonSchema(absl::Span<const Parameter> parameters);

// Validates `arguments` against `parameters`. An error carries a Failure that
// names the argument and contains no value.
absl::Status CheckArguments(const nlohmann::json& arguments,
                            absl::Span<const Parameter> parameters);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_PLANNING_TOOL_SCHEMA_H_
