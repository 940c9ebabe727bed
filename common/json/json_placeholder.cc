#include "common/json/json_placeholder.h"

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace postern {

std::string SubstitutePlaceholders(absl::string_view json,
                                   absl::Span<const absl::string_view> values) {
  size_t capacity = json.size() + 1;
  for (const absl::string_view value : values) capacity += value.size();
  std::string result;
  result.reserve(capacity);
  for (const absl::string_view value : values) {
    const size_t offset = json.find(kJsonPlaceholder[0]);
    if (offset == absl::string_view::npos) break;
    result.append(json.data(), offset).append(value.data(), value.size());
    json.remove_prefix(offset + 1);
  }
  result.append(json.data(), json.size());
  return result;
}

}  // namespace postern
