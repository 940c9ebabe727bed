#ifndef POSTERN_AUDIT_SERVICE_RECORD_ON_DEMAND_H_
#define POSTERN_AUDIT_SERVICE_RECORD_ON_DEMAND_H_

#include <string_view>
#include <utility>

#include "absl/strings/string_view.h"
#include "simdjson.h"

namespace postern::audit {

// Returns the string in a simdjson On-Demand `result`, or an empty string for
// an error or another type. Scans of the whole log use that API, as
// ParseEntry() builds a tree.
template <typename Result>
absl::string_view ReadOnDemandString(Result result) {
  std::string_view text;
  return std::move(result).get(text) == simdjson::SUCCESS
             ? absl::string_view(text.data(), text.size())
             : "";
}

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_RECORD_ON_DEMAND_H_
