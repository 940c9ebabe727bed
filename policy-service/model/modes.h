#ifndef POSTERN_POLICY_SERVICE_MODEL_MODES_H_
#define POSTERN_POLICY_SERVICE_MODEL_MODES_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// The kind of effect that a call can have on the database.
enum class QueryClass : uint8_t {
  kSelect,
  kMutationCreate,
  kMutationDelete,
  kLifecycle,
  kUnknown,
};

// Returns the name used in the audit log, such as "mutation_create".
absl::string_view GetQueryClassName(QueryClass query_class);

// Returns the class of a payload that contains both `first` and `second`.
// Deletes and lifecycle calls have equal rank; a tie returns `first`.
QueryClass GetMorePrivilegedClass(QueryClass first, QueryClass second);

// Returns the verdict that `mode` assigns to `query_class`.
v1::Verdict GetVerdict(config::Mode mode, QueryClass query_class);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_MODES_H_
