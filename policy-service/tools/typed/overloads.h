#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_OVERLOADS_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_OVERLOADS_H_

#include <string>

#include "absl/status/statusor.h"
#include "nlohmann/json_fwd.hpp"
#include "policy-service/model/entity.h"

namespace postern::policy {

// Matches a caller's values to a routine's parameters.

// Returns the name that a custom tool uses for the parameter at `index`: its
// declared name if that is a short ASCII identifier, else "argN". A call may
// use either name.
std::string GetToolParameterName(const RoutineParameter& parameter,
                                 size_t index);

// Returns the value in `arguments`, an object or null, for the parameter at
// `index`, or null if it is absent.
const nlohmann::json* FindArgumentValue(const nlohmann::json& arguments,
                                        const Overload& overload, size_t index);

// Returns the overload that accepts all names in `arguments`, has all its
// required values, and best matches the value types. An error carries a
// Failure.
absl::StatusOr<const Overload*> ChooseOverload(const Entity& routine,
                                               const nlohmann::json& arguments);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_OVERLOADS_H_
