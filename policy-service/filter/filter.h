#ifndef POSTERN_POLICY_SERVICE_FILTER_FILTER_H_
#define POSTERN_POLICY_SERVICE_FILTER_FILTER_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"

namespace postern::policy {

// Compiles the filter language of docs/tools.md. An error carries a Failure.

// Returns the field `name`, or an error if it is unknown or inaccessible.
using FieldFinder =
    absl::FunctionRef<absl::StatusOr<const Field*>(const std::string& name)>;

// Compiles a caller's `filter`, which may not use claims.
absl::StatusOr<Condition> CompileFilter(absl::string_view filter,
                                        FieldFinder find_field,
                                        const CatalogIndex& catalog);

// Compiles a row `rule` from the config, which may use claims and all fields of
// `entity`.
absl::StatusOr<Condition> CompileRowRule(absl::string_view rule,
                                         const Entity& entity);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_FILTER_FILTER_H_
