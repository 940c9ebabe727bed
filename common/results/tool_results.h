#ifndef POSTERN_COMMON_RESULTS_TOOL_RESULTS_H_
#define POSTERN_COMMON_RESULTS_TOOL_RESULTS_H_

#include "absl/strings/string_view.h"
#include "common/json/json.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern {

// Builds results for the SQL tools that return no database rows. Each result
// has structured content, and text that is Markdown or the same content as
// JSON.

// Renders `rows`, an array of objects with the same keys, as a table.
executor::v1::Result MakeTableResult(const OrderedJson& structured_content,
                                     const OrderedJson& rows,
                                     bool text_as_json);

// Renders `records`, an array of objects, as "key: value" lines.
executor::v1::Result MakeRecordsResult(const OrderedJson& structured_content,
                                       absl::string_view title,
                                       const OrderedJson& records,
                                       bool text_as_json);

// For validate_select_query. `error` is empty if the SQL is valid.
executor::v1::Result MakeValidationResult(absl::string_view error,
                                          bool text_as_json);

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_TOOL_RESULTS_H_
