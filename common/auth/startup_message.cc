#include "common/auth/startup_message.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/http/http_listener.h"

namespace postern {

// The next server on the same port may already have replaced the file.
StartupMessage::~StartupMessage() {
  if (!file_fingerprint_.empty() &&
      GetFileFingerprint(file_path_) == file_fingerprint_)
    unlink(file_path_.c_str());
}

void StartupMessage::AddLine(absl::string_view line) {
  absl::StrAppend(&full_text_, line, "\n");
  absl::StrAppend(&redacted_text_, line, "\n");
}

void StartupMessage::AddSecretLine(absl::string_view line,
                                   absl::string_view redacted_line) {
  absl::StrAppend(&full_text_, line, "\n");
  absl::StrAppend(&secret_text_, line, "\n");
  if (!redacted_line.empty())
    absl::StrAppend(&redacted_text_, redacted_line, "\n");
}

absl::Status StartupMessage::Print(const std::string& state_dir,
                                   const HttpListener& listener) {
  std::string output = full_text_;
  if (!secret_text_.empty() && isatty(STDOUT_FILENO) == 0) {
    const std::string authority = listener.GetAuthority();
    file_path_ = absl::StrCat(state_dir, "/credentials-",
                              authority.substr(authority.rfind(':') + 1));
    RETURN_IF_ERROR(CreatePrivateDirectory(state_dir));
    if (unlink(file_path_.c_str()) != 0 && errno != ENOENT)
      return MakeSystemError("Cannot replace " + file_path_);
    RETURN_IF_ERROR(CreateFileOnce(file_path_, secret_text_));
    file_fingerprint_ = GetFileFingerprint(file_path_);
    output =
        absl::StrCat(redacted_text_, "Credentials file: ", file_path_, "\n");
  }
  std::fputs(output.c_str(), stdout);
  std::fflush(stdout);
  return absl::OkStatus();
}

}  // namespace postern
