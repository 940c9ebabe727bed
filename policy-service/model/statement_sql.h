#ifndef POSTERN_POLICY_SERVICE_MODEL_STATEMENT_SQL_H_
#define POSTERN_POLICY_SERVICE_MODEL_STATEMENT_SQL_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/parameter_slots.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::policy {

// Helpers for building statements. The typed tools alias the relation as t, and
// bind every value as a parameter.

using Statement = executor::v1::Statement;

// Returns the quoted, schema-qualified name of `entity`.
std::string BuildObjectNameSql(const Entity& entity);

inline std::string BuildFieldSql(const Field& field) {
  return BuildFieldValueSql("t", field);
}

// Adds `field` as the next result column of `statement`, and returns its SQL.
std::string AddOutputColumn(const Field& field, Statement& statement);

// Adds a statement to `plan` and marks it to be prepared. `tag` is its
// `command_tag_prefix`.
Statement& AddStatement(const char* tag, executor::v1::Plan& plan);

// Adds a parameter to `statement` and returns its placeholder. `field` names
// the field that the caller supplied `value` for, or is empty.
std::string BindParameter(std::string value, const std::string& field,
                          Statement& statement);

// Returns the row rule of `access` as an SQL condition, or "" if there is none.
// A column in `new_values` is replaced by the mapped expression. Adds each
// parameter that holds a claim to `slots`, unless that is null.
absl::StatusOr<std::string> BuildRowRuleSql(
    const Access& access, const Claims& claims, Statement& statement,
    const std::map<const Field*, std::string>& new_values = {},
    absl::string_view alias = "t", ParameterSlots* slots = nullptr);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_STATEMENT_SQL_H_
