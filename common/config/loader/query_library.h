#ifndef POSTERN_COMMON_CONFIG_LOADER_QUERY_LIBRARY_H_
#define POSTERN_COMMON_CONFIG_LOADER_QUERY_LIBRARY_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/base/files.h"

namespace postern::config {

// Reads the SQL templates in `directory`: each "queries/ID.json", merged with
// its entry in the optional "index.json". Returns each query's JSON keyed by
// id. An error includes the file and the cause.
absl::StatusOr<std::map<std::string, std::string>> ReadQueryLibrary(
    const std::string& directory, FileReader read_file);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_QUERY_LIBRARY_H_
