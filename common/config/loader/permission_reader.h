#ifndef POSTERN_COMMON_CONFIG_LOADER_PERMISSION_READER_H_
#define POSTERN_COMMON_CONFIG_LOADER_PERMISSION_READER_H_

#include "common/config/config.h"
#include "common/config/loader/node.h"

namespace postern::config {

// Reads the "permissions" list of an entity or a pattern. If several entries
// cover the same role and action, all their rules apply. Reports errors through
// `node`.
Permissions ReadPermissions(const Node& node, bool is_routine);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_PERMISSION_READER_H_
