#ifndef POSTERN_COMMON_CONFIG_LOADER_ENTITY_READER_H_
#define POSTERN_COMMON_CONFIG_LOADER_ENTITY_READER_H_

#include <string>

#include "common/config/config.h"
#include "common/config/loader/node.h"

namespace postern::config {

// Reads one member of "entities". Reports errors through `node`.
Entity ReadEntity(const std::string& name, const Node& node);

// Reads one member of "autoentities". Reports errors through `node`.
EntityPattern ReadEntityPattern(const std::string& key, const Node& node);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_ENTITY_READER_H_
