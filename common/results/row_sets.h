#ifndef POSTERN_COMMON_RESULTS_ROW_SETS_H_
#define POSTERN_COMMON_RESULTS_ROW_SETS_H_

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/results/markdown.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern {

// The encoded output of one of the caller's statements.
struct RowSet {
  // False if the statement has no result set, like an UPDATE without RETURNING.
  bool has_columns = false;
  uint64_t row_count = 0;
  std::string json_array = "[]";  // One object per row.
  MarkdownTableWriter table;      // Empty unless the reply's text is Markdown.
  std::string truncation_reason;  // Empty unless a limit removed rows.
  std::string command_tag;
};

// Renders the reply of run_select_query or run_mutation_query into
// `result.structured_json` and `result.escaped_text`. A mutation's reply also
// shows `now` and the row count of `result.indirect_changes`.
void RenderRowSets(const executor::v1::ResultSpec& spec,
                   absl::Span<const RowSet> row_sets, absl::Time now,
                   executor::v1::Result& result);

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_ROW_SETS_H_
