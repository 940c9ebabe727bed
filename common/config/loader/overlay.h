#ifndef POSTERN_COMMON_CONFIG_LOADER_OVERLAY_H_
#define POSTERN_COMMON_CONFIG_LOADER_OVERLAY_H_

#include <string>
#include <vector>

#include "common/json/json.h"

namespace postern::config {

// Merges `overlay` into `base`, which are whole config files. Objects merge,
// and other values replace. A short form, such as `"mcp": false`, merges with
// the object that it abbreviates. Null removes an entity or a pattern, and is a
// problem in place of any other value of `base`. Returns the problems, each as
// "KEY: TEXT".
std::vector<std::string> MergeOverlay(const OrderedJson& overlay,
                                      OrderedJson& base);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_OVERLAY_H_
