#ifndef POSTERN_POLICY_SERVICE_MODEL_FIELD_H_
#define POSTERN_POLICY_SERVICE_MODEL_FIELD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {

// A column as exposed to a role.
struct Field {
  std::string name;
  std::string description;
  // For a masked field, a placeholder column with the same name and the mask's
  // result type.
  const pg::Column* column;
  size_t index = 0;  // Index into the entity's fields.
  std::optional<config::Mask> mask;
};

using Fields = std::vector<const Field*>;

// Both return null if no field matches.
const Field* FindField(const Fields& fields, absl::string_view name);
const Field* FindColumn(const Fields& fields, absl::string_view column);

// Returns true if an insert must supply a value for `field`.
bool IsRequired(const Field& field);

// Return SQL for `field` in the relation `alias`: the stored column, and the
// value after any mask, respectively.
std::string BuildStoredColumnSql(absl::string_view alias, const Field& field);
std::string BuildFieldValueSql(absl::string_view alias, const Field& field);

// Returns true if `column` is an interval with fields or a precision, such as
// INTERVAL DAY. PostgreSQL reads a literal for it, but no parameter, in those
// units.
inline bool IsQualifiedInterval(const pg::Column& column) {
  constexpr uint32_t kIntervalOid = 1186;
  return column.type_oid() == kIntervalOid && column.type_modifier() != 0;
}

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_FIELD_H_
