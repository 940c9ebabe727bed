#ifndef POSTERN_COMMON_CONFIG_LOADER_RUNTIME_READER_H_
#define POSTERN_COMMON_CONFIG_LOADER_RUNTIME_READER_H_

#include "common/config/config.h"
#include "common/config/loader/node.h"

namespace postern::config {

// Reads the file's "runtime" into `config`, and reports its problems.
void ReadRuntime(const Node& runtime, Config& config);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_RUNTIME_READER_H_
