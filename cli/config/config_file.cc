#include "cli/config/config_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cli/config/json_edit.h"
#include "cli/support/output.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/base/unicode_escape.h"
#include "common/config/loader/loader.h"
#include "common/config/widening.h"

namespace postern::cli {
namespace {

absl::StatusOr<config::Config> LoadConfigFromText(const std::string& path,
                                                  const std::string& text) {
  if (!IsUtf8(text))
    return absl::InvalidArgumentError("A value is not valid UTF-8.");
  return config::LoadConfigForEditing(path, [&](const std::string& name) {
    return name == path ? text : ReadFile(name);
  });
}

// Returns the number of validation errors in `status`, which lists one per
// line.
int64_t CountProblems(const absl::Status& status) {
  return status.ok()
             ? 0
             : std::max<int64_t>(1, std::ranges::count(status.message(), '\n'));
}

// Returns lines that describe the access that an edit widens and the warnings
// that it adds.
std::string DescribeEdit(const absl::StatusOr<config::Config>& before,
                         const absl::StatusOr<config::Config>& after) {
  if (!before.ok() || !after.ok()) {
    return "This edit may widen access. The config had problems, so the two "
           "versions cannot be compared.\n";
  }
  std::string text;
  for (const std::string& line : config::ListWidenings(*before, *after)) {
    absl::StrAppend(&text, text.empty() ? "This edit widens access:\n" : "",
                    "  ", line, "\n");
  }
  for (const std::string& warning : after->warnings) {
    if (std::ranges::count(before->warnings, warning) == 0)
      absl::StrAppend(&text, warning, "\n");
  }
  return text;
}

absl::Status ReplaceFile(const std::string& path, const std::string& text) {
  struct stat old_file_status{};
  std::string temporary_path = path + ".XXXXXX";
  const int fd = mkstemp(temporary_path.data());
  if (fd < 0 || stat(path.c_str(), &old_file_status) != 0)
    return MakeSystemError("Cannot create a temporary file next to " + path);
  const absl::Cleanup remove_cleanup = [&] {
    close(fd);
    unlink(temporary_path.c_str());
  };
  // Only root can change the owner; for other users the file stays owned by the
  // current user.
  std::ignore = fchown(fd, old_file_status.st_uid, old_file_status.st_gid);
  if (fchmod(fd, old_file_status.st_mode) == 0 &&
      write(fd, text.data(), text.size()) == std::ssize(text) &&
      fsync(fd) == 0 && std::rename(temporary_path.c_str(), path.c_str()) == 0)
    return absl::OkStatus();
  return MakeSystemError("Cannot write " + path);
}

}  // namespace

absl::StatusOr<config::Config> LoadConfigFromJson(const std::string& path,
                                                  const OrderedJson& json) {
  return LoadConfigFromText(path, FormatPrettyJson(json));
}

absl::Status CreateConfig(const std::string& path, const OrderedJson& json) {
  if (access(path.c_str(), F_OK) == 0)
    return absl::AlreadyExistsError(path +
                                    " exists. Change it with add, update or "
                                    "configure, or name a new file with -c.");
  RETURN_IF_ERROR(LoadConfigFromJson(path, json).status());
  return CreateFileOnce(path, FormatPrettyJson(json));
}

absl::Status EditConfig(
    const std::string& path,
    absl::FunctionRef<absl::Status(OrderedJson&)> apply_edit) {
  if (absl::Status read_status = ReadFile(path).status();
      absl::IsInvalidArgument(read_status))
    return read_status;
  std::error_code error;
  const std::filesystem::path target = std::filesystem::canonical(path, error);
  if (error)
    return absl::NotFoundError(
        absl::StrCat("Cannot read ", path, ": ", error.message(),
                     ". `postern init` makes a config."));
  const int directory_fd =
      open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Cleanup unlock_cleanup = [directory_fd] { close(directory_fd); };
  if (flock(directory_fd, LOCK_EX) != 0)
    return MakeSystemError("Cannot lock the directory of " + path);

  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const absl::StatusOr<config::Config> old_config =
      LoadConfigFromText(path, text);
  absl::Status old_status = old_config.status();
  const absl::StatusOr<OrderedJson> before = ParseJsonFile(text);
  if (!before.ok() || !before->is_object()) return old_status;
  OrderedJson after = *before;
  try {
    RETURN_IF_ERROR(apply_edit(after));
  } catch (const OrderedJson::exception&) {
    // A value on the key path is not an object or array.
    return old_status.ok() ? absl::InvalidArgumentError(
                                 "The key path passes through a value that is "
                                 "not an object. "
                                 "Nothing was changed.")
                           : old_status;
  }
  const std::string edited_text = EditJsonText(text, *before, after);
  const absl::StatusOr<config::Config> new_config =
      LoadConfigFromText(path, edited_text);
  if (CountProblems(new_config.status()) > CountProblems(old_status))
    return absl::InvalidArgumentError(
        absl::StrCat("Nothing was changed. ", new_config.status().message()));
  RETURN_IF_ERROR(ReplaceFile(target, edited_text));
  return Print(
      EscapeInvisibleCharacters(DescribeEdit(old_config, new_config), "\n"));
}

}  // namespace postern::cli
