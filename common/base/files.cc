#include "common/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace postern {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  // Error messages include `path`, so reject a value that may contain a
  // password.
  if (absl::StrContains(path, "://") ||
      absl::StrContains(absl::AsciiStrToLower(path), "password="))
    return absl::InvalidArgumentError(
        "A URL or connection string stands where a file's name belongs. Give a "
        "database with --dsn or POSTERN_DSN.");
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return MakeSystemError("Cannot read " + path);
  const absl::Cleanup close_file = [fd] { close(fd); };
  std::string content;
  std::array<char, 16384> buffer{};
  while (true) {
    const ssize_t size = read(fd, buffer.data(), buffer.size());
    if (size < 0) return MakeSystemError("Cannot read " + path);
    if (size == 0) return content;
    content.append(buffer.data(), size);
  }
}

absl::Status CreateFileOnce(const std::string& path,
                            absl::string_view content) {
  if (access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  std::string temp_path = path + ".XXXXXX";
  const int fd = mkostemp(temp_path.data(), O_CLOEXEC);
  if (fd < 0) return MakeSystemError("Cannot create " + path);
  const absl::Cleanup remove_temp_file = [&] {
    close(fd);
    unlink(temp_path.c_str());
  };
  if (write(fd, content.data(), content.size()) != std::ssize(content) ||
      fsync(fd) != 0 ||
      (link(temp_path.c_str(), path.c_str()) != 0 && errno != EEXIST)) {
    return MakeSystemError("Cannot create " + path);
  }
  return absl::OkStatus();
}

std::string GetDefaultStateDirectory() {
  const char* state_home = std::getenv("XDG_STATE_HOME");
  if (state_home != nullptr && state_home[0] == '/') {
    return absl::StrCat(state_home, "/postern");
  }
  const char* home = std::getenv("HOME");
  return absl::StrCat(home == nullptr ? "." : home, "/.local/state/postern");
}

absl::Status CreatePrivateDirectory(const std::string& path) {
  std::error_code ignored_error;
  std::filesystem::create_directories(
      std::filesystem::path(std::string(absl::StripSuffix(path, "/")))
          .parent_path(),
      ignored_error);
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    return MakeSystemError("Cannot create the directory " + path);
  }
  return absl::OkStatus();
}

std::string GetFileFingerprint(const std::string& path) {
  struct stat file_status{};
  if (stat(path.c_str(), &file_status) != 0) return "";
  return absl::StrCat(file_status.st_ino, ":", file_status.st_size, ":",
                      file_status.st_ctim.tv_sec, ".",
                      file_status.st_ctim.tv_nsec);
}

absl::Status MakeSystemError(absl::string_view action) {
  const int error = errno;
  return {
      absl::ErrnoToStatusCode(error),
      absl::StrCat(action, ": ", std::generic_category().message(error), ".")};
}

}  // namespace postern
