#ifndef POSTERN_CLI_CONFIG_CONFIG_FILE_H_
#define POSTERN_CLI_CONFIG_CONFIG_FILE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "common/json/json.h"

namespace postern::cli {

// Loads `json` as if it were the content of the config file `path`.
absl::StatusOr<config::Config> LoadConfigFromJson(const std::string& path,
                                                  const OrderedJson& json);

// Writes `json` to a new file at `path`, accessible only to its owner. Fails if
// the file exists or the config is invalid.
absl::Status CreateConfig(const std::string& path, const OrderedJson& json);

// Calls `apply_edit` on the content of `path` and saves the result atomically,
// preserving the unchanged text. If the edit fails or adds a validation error,
// the file is not modified. Prints any access that the edit widens. A lock
// serializes edits by concurrent processes.
absl::Status EditConfig(
    const std::string& path,
    absl::FunctionRef<absl::Status(OrderedJson&)> apply_edit);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_CONFIG_FILE_H_
