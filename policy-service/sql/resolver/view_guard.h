// PostgreSQL may evaluate a caller's condition on a row before a view's own
// filter. The SQL and typed tools use these functions to prevent evaluation of
// a non-leakproof condition on the rows that a view filters out.

#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_VIEW_GUARD_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_VIEW_GUARD_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"

namespace postern::policy {

// Returns true if `entity` is a view with rows hidden by its own filter or by a
// row policy.
bool IsProtectedView(const Entity& entity, const config::Config& config);

// Returns true if an expression in the view, or in an underlying view, computes
// `field`. Any condition on such a field can raise an error.
bool IsComputedByView(const Entity& entity, const Field& field);

// Returns a leakproof condition that is true for the row `alias` only if the
// view contains that row. Used for a write, whose target cannot be fenced. If
// the view lacks its table's primary key, rows are compared by `tested_fields`.
// An error carries a Failure.
absl::StatusOr<std::string> RenderViewGuard(const Entity& entity,
                                            absl::string_view alias,
                                            const Fields& tested_fields);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_VIEW_GUARD_H_
