#ifndef POSTERN_COMMON_CONFIG_LOADER_LOADER_H_
#define POSTERN_COMMON_CONFIG_LOADER_LOADER_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/files.h"
#include "common/config/config.h"

namespace postern::config {

// Loads the config at `path` with the ".env" in its directory, its overlay and
// its data source files. InvalidArgument lists each error on its own line, with
// its source location.
absl::StatusOr<Config> LoadConfig(const std::string& path,
                                  FileReader read_file);

// Like LoadConfig(), for a command that only edits or inspects the file: unset
// variables and a missing overlay are not errors.
absl::StatusOr<Config> LoadConfigForEditing(const std::string& path,
                                            FileReader read_file);

// Returns the implicit config for --dsn.
Config MakeWholeDatabaseConfig(const std::string& dsn);

// --mode caps, and --approval raises, every value that the file sets, for the
// server and for each role. --mode also replaces the default mode. Flags that
// are empty change nothing.
absl::Status ApplyOverrides(const Overrides& flags, Config& config);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_LOADER_H_
