#include "executor-service/encoding/server_encoding.h"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/quoted_text.h"
#include "executor-service/encoding/value_encoder.h"

namespace postern::executor {

int CountControlColumns(const v1::Statement& statement) {
  return static_cast<int>(statement.sort_key_column_count()) +
         (statement.has_visibility_column() ? 1 : 0) +
         (statement.has_check_column() ? 1 : 0);
}

bool CanEncodeFromText(const ValueEncoder& encoder,
                       const v1::Statement& statement) {
  return !encoder.needs_server_encoding() ||
         (encoder.has_local_date_format() &&
          statement.command_tag_prefix().empty());
}

bool MayNeedServerEncoding(const v1::Statement& statement,
                           const ValueEncoders& encoders) {
  return statement.returns_rows() &&
         (statement.column_type_oids().empty() ||
          std::ranges::any_of(statement.column_type_oids(), [&](uint32_t oid) {
            return encoders.GetEncoder(oid).needs_server_encoding();
          }));
}

std::optional<std::string> BuildServerEncodingSql(
    const v1::Statement& statement, const PGresult* columns,
    const ValueEncoders& encoders) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  bool needs_conversion = false;
  for (int i = 0; i < PQnfields(columns); ++i) {
    const bool should_convert =
        i < PQnfields(columns) - CountControlColumns(statement) &&
        !CanEncodeFromText(encoders.GetEncoder(PQftype(columns, i)), statement);
    needs_conversion |= should_convert;
    inputs.push_back(absl::StrCat("c", i));
    outputs.push_back(absl::StrCat(should_convert ? "pg_catalog.to_jsonb" : "",
                                   "(c", i, ") AS ",
                                   QuoteIdentifier(PQfname(columns, i))));
  }
  if (!needs_conversion) return "";
  if (statement.command_tag_prefix().empty()) return std::nullopt;
  // The line break ends a trailing comment.
  return absl::StrCat("WITH q (", absl::StrJoin(inputs, ", "), ") AS (",
                      statement.sql(), "\n) SELECT ",
                      absl::StrJoin(outputs, ", "), " FROM q");
}

}  // namespace postern::executor
