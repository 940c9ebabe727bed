#include "cli/support/socket_directory.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"

namespace postern::cli {

absl::StatusOr<std::unique_ptr<SocketDirectory>> SocketDirectory::Create() {
  // TMPDIR and the state directory are not used, because a Unix socket path is
  // limited to 107 bytes.
  const char* runtime_directory = std::getenv("XDG_RUNTIME_DIR");
  const bool is_writable =
      runtime_directory != nullptr && access(runtime_directory, W_OK) == 0;
  std::string path =
      absl::StrCat(is_writable ? runtime_directory : "/tmp", "/postern-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) {
    return MakeSystemError("Cannot create a directory like " + path);
  }
  return absl::WrapUnique(new SocketDirectory(path));
}

SocketDirectory::~SocketDirectory() {
  std::error_code ignored_error;
  std::filesystem::remove_all(path_, ignored_error);
}

std::string SocketDirectory::GetSocketPath(absl::string_view service) const {
  return absl::StrCat(path_, "/", service);
}

std::string SocketDirectory::GetSocketAddress(absl::string_view service) const {
  return "unix:" + GetSocketPath(service);
}

}  // namespace postern::cli
