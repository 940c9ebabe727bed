#ifndef POSTERN_COMMON_CONFIG_LOADER_JSON_SOURCE_MAP_H_
#define POSTERN_COMMON_CONFIG_LOADER_JSON_SOURCE_MAP_H_

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace postern::config {

// The source range of a value in text that ParseJsonFile() accepts.
struct JsonSourceMap {
  static JsonSourceMap FromText(absl::string_view text);

  // Returns the deepest value along `path`, such as
  // "entities.orders.permissions[0]", and whether the full path matched.
  std::pair<const JsonSourceMap*, bool> Find(absl::string_view path) const;

  std::string key;  // For a member of an object.
  int line = 1;
  // Byte offsets of the key (`start` if there is no key), the value's start,
  // the value's end and the following comma.
  size_t key_start = 0;
  size_t start = 0;
  size_t end = 0;
  std::optional<size_t> comma_offset;
  std::vector<JsonSourceMap> children;
};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_JSON_SOURCE_MAP_H_
