#ifndef POSTERN_POLICY_SERVICE_MODEL_SQL_VALUES_H_
#define POSTERN_POLICY_SERVICE_MODEL_SQL_VALUES_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "nlohmann/json_fwd.hpp"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {

// Mapping between JSON values and PostgreSQL types.

// Returns the type name exposed to clients: "int", "decimal", "string[]", ...
std::string GetExposedTypeName(uint32_t type_oid, const CatalogIndex& catalog);

// Returns the SQL type name, such as "int4" or "text[]".
std::string GetSqlTypeName(uint32_t type_oid, const CatalogIndex& catalog);

// `type` is a GetExposedTypeName() result.
bool IsIntegerType(absl::string_view type);
bool IsNumericType(absl::string_view type);

// Returns true if `text` is a decimal number, with an optional sign and
// exponent.
bool IsDecimalNumber(absl::string_view text);

// Returns true if values of `type_oid` can be sorted, grouped and compared for
// order.
bool IsSortable(uint32_t type_oid, const CatalogIndex& catalog);

// Returns "::" followed by the qualified name of `type`.
std::string BuildCastSql(const pg::Type& type);

// Returns `value_sql`, or for a date or time that the session's DateStyle would
// print ambiguously, its ISO text. Either is read back as the same value.
std::string BuildRoundTripSql(const std::string& value_sql, uint32_t type_oid,
                              const CatalogIndex& catalog);

// Converts the non-null `value` to PostgreSQL's text input format for
// `type_oid`. Accepts every form that results use, and also a string for any
// type except JSON. An error message has the form "expected ..." and contains
// no part of `value`.
absl::StatusOr<std::string> ToSqlText(const nlohmann::json& value,
                                      uint32_t type_oid,
                                      const CatalogIndex& catalog);

// Wraps a ToSqlText() `error` for the value of `name` in a Failure of `type`.
absl::Status MakeInvalidValueError(absl::string_view type,
                                   absl::string_view name,
                                   const absl::Status& error);

// Returns the PostgreSQL array literal of `items`.
std::string FormatArrayLiteral(absl::Span<const std::string> items);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_SQL_VALUES_H_
