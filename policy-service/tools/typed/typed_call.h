#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_TYPED_CALL_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_TYPED_CALL_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Argument parsing and planning helpers shared by the typed tools. An error
// carries a Failure.

// The entity that a call names, and the role's access to it.
struct Target {
  // Returns the field `name` if `access` includes it. `argument` is the tool
  // argument that contained `name`. Hidden and nonexistent fields give the same
  // error, which is of `type` if the role has no field rule.
  absl::StatusOr<const Field*> FindField(
      absl::string_view name, absl::string_view argument,
      absl::string_view type = "BadRequest") const;

  const Entity& entity;
  const Access& access;
  const std::string& role;
  Action action;
};

// Fails if `field` is masked. Call it where the stored value is needed.
absl::Status CheckNotMasked(const Field& field);

// Returns true if `fields` include every key field of `entity`, unmasked.
bool ContainsKey(const Fields& fields, const Entity& entity);

// Resolves the argument "entity" for `action`. kExecute requires a routine.
// Records the entity in `facts` if the role lacks the permission.
absl::StatusOr<Target> FindTarget(const ToolCall& call, Action action,
                                  CallFacts& facts);

// Classifies `call` and starts a plan whose result is the records of `entity`.
absl::StatusOr<DatabasePlan> StartTypedPlan(const ToolCall& call,
                                            const Entity& entity,
                                            const AccessSet& access_set,
                                            CallFacts& facts);
absl::StatusOr<DatabasePlan> StartTypedPlan(const ToolCall& call,
                                            const Target& target,
                                            CallFacts& facts);

// Maps database errors whose SQLSTATE starts with `prefix` to the error `type`,
// unless an earlier prefix matches.
void MapSqlStateToErrorType(const char* prefix, const char* type,
                            executor::v1::Plan& plan);

// Sets the layout and the success message of the reply, and returns the
// RecordsSpec of `plan`.
executor::v1::RecordsSpec& SetRecordsReply(executor::v1::RecordsLayout layout,
                                           std::string message,
                                           executor::v1::Plan& plan);

// Returns the argument "first", or the default page size.
absl::StatusOr<int64_t> GetPageSize(const ToolCall& call);

// Returns the cursor at which the page starts. The argument "after" must come
// from a call with the same `scope`.
absl::StatusOr<v1::Cursor> GetPageStart(const ToolCall& call,
                                        absl::string_view scope);

inline absl::Status MakeInvalidArgumentsError(absl::string_view message) {
  return MakeRefusal("InvalidArguments", message);
}

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_TYPED_CALL_H_
