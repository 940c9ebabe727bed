#include "policy-service/model/field.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"

namespace postern::policy {

const Field* FindField(const Fields& fields, absl::string_view name) {
  const auto it = std::ranges::find(fields, name, &Field::name);
  return it == fields.end() ? nullptr : *it;
}

const Field* FindColumn(const Fields& fields, absl::string_view column) {
  const auto it = std::ranges::find_if(fields, [&](const Field* field) {
    return field->column->name() == column;
  });
  return it == fields.end() ? nullptr : *it;
}

bool IsRequired(const Field& field) {
  const pg::Column& column = *field.column;
  return column.not_null() && !column.has_default() && !column.is_generated();
}

std::string BuildStoredColumnSql(absl::string_view alias, const Field& field) {
  return absl::StrCat(alias, ".", QuoteIdentifier(field.column->name()));
}

std::string BuildFieldValueSql(absl::string_view alias, const Field& field) {
  // Indexed by config::Mask. No expression can raise an error, and each maps
  // null to null.
  static constexpr const char* kMaskTemplates[] = {
      // A value that is not a single email address is redacted.
      "(CASE WHEN $ ~ '\\A[^@[:space:]:,;<>()]+@([[:alnum:]-]+[.])+"
      "[[:alpha:]][[:alnum:]-]+\\Z' THEN pg_catalog.left($, 1) || '***@' || "
      "pg_catalog.split_part($, '@', 2) ELSE '****' || pg_catalog.left($, 0) "
      "END)",
      "('****' || pg_catalog.right($, CASE WHEN pg_catalog.length($) > 4 THEN "
      "4 ELSE 0 END))",
      "('****' || pg_catalog.left($, 0))"};
  std::string column_sql = BuildStoredColumnSql(alias, field);
  if (!field.mask.has_value()) return column_sql;
  return absl::StrReplaceAll(
      kMaskTemplates[static_cast<size_t>(*field.mask)],
      {{"$", column_sql + "::pg_catalog.text COLLATE pg_catalog.\"default\""}});
}

}  // namespace postern::policy
