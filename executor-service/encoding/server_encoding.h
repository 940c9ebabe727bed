#ifndef POSTERN_EXECUTOR_SERVICE_ENCODING_SERVER_ENCODING_H_
#define POSTERN_EXECUTOR_SERVICE_ENCODING_SERVER_ENCODING_H_

#include <optional>
#include <string>

#include "executor-service/encoding/value_encoder.h"
#include "proto/executor/v1/executor.pb.h"

struct pg_result;

namespace postern::executor {

// Returns the number of trailing control columns (sort key, visibility, check)
// in `statement`.
int CountControlColumns(const v1::Statement& statement);

// Returns true if `encoder` can encode a column of `statement` from its text
// representation.
bool CanEncodeFromText(const ValueEncoder& encoder,
                       const v1::Statement& statement);

// Returns true if a result column of `statement` has an unknown type or
// requires server-side encoding.
bool MayNeedServerEncoding(const v1::Statement& statement,
                           const ValueEncoders& encoders);

// Returns SQL that wraps `statement` and applies to_jsonb to each of `columns`
// that cannot be encoded from text. Returns an empty string if there is no such
// column, and nullopt if `statement` cannot be nested.
std::optional<std::string> BuildServerEncodingSql(
    const v1::Statement& statement, const pg_result* columns,
    const ValueEncoders& encoders);

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_ENCODING_SERVER_ENCODING_H_
