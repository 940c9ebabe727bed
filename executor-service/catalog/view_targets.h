#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_VIEW_TARGETS_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_VIEW_TARGETS_H_

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace postern::executor {

// Sentinel column number for a whole-row reference.
inline constexpr int kWholeRow = 0;

// One output of a view's query. Columns are identified by pg_attribute.attnum.
struct ViewTarget {
  int column_number = 0;
  // False for a plain reference to a column, which is then its only source.
  bool is_computed = false;
  // The relation OID and column number of each column that the value depends
  // on.
  std::set<std::pair<uint32_t, int>> sources;
};

// Returns the outermost target list of `query_tree`, which is the text of a
// view's pg_rewrite.ev_action.
std::vector<ViewTarget> ParseViewTargets(absl::string_view query_tree);

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_VIEW_TARGETS_H_
