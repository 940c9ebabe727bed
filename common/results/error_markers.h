#ifndef POSTERN_COMMON_RESULTS_ERROR_MARKERS_H_
#define POSTERN_COMMON_RESULTS_ERROR_MARKERS_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace postern {

// Plain SQL cannot raise a custom error, so a failed assertion casts this text
// to boolean. The executor detects the text in the resulting error.
inline constexpr char kRowPolicyViolationMarker[] =
    "postern: a row rule is broken";

// Returns SQL that raises an error with `marker` unless `condition` is true.
// concat() is STABLE, which prevents constant folding of the failing cast.
inline std::string BuildAssertionSql(
    absl::string_view condition,
    absl::string_view marker = kRowPolicyViolationMarker) {
  return absl::StrCat("CASE WHEN ", condition,
                      " THEN true ELSE pg_catalog.concat('", marker,
                      "')::pg_catalog.bool END");
}

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_ERROR_MARKERS_H_
