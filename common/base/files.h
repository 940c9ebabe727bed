#ifndef POSTERN_COMMON_BASE_FILES_H_
#define POSTERN_COMMON_BASE_FILES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace postern {

// Returns the content of the file at `path`. An error includes the path and the
// cause.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Returns a string that changes whenever the file at `path` changes, following
// symbolic links. Empty if the file does not exist.
std::string GetFileFingerprint(const std::string& path);

// A replacement for ReadFile(), for callers that track or fake file reads.
using FileReader =
    absl::FunctionRef<absl::StatusOr<std::string>(const std::string& path)>;

// Creates `path` with `content` and mode 0600, unless it exists. Creation is
// atomic: concurrent processes all see the same complete file.
absl::Status CreateFileOnce(const std::string& path, absl::string_view content);

// Returns Postern's state directory according to the XDG Base Directory
// Specification.
std::string GetDefaultStateDirectory();

// Creates `path` with mode 0700 unless it exists.
absl::Status CreatePrivateDirectory(const std::string& path);

// Returns an error with the message "`action`: DESCRIPTION OF ERRNO."
absl::Status MakeSystemError(absl::string_view action);

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_FILES_H_
