#ifndef POSTERN_COMMON_AUTH_STARTUP_MESSAGE_H_
#define POSTERN_COMMON_AUTH_STARTUP_MESSAGE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/http/http_listener.h"

namespace postern {

// The addresses and credentials that a server prints once it is ready. If
// standard output is not a terminal, the credentials go to a file with mode
// 0600 instead, which exists until this object is destroyed.
class StartupMessage {
 public:
  StartupMessage() = default;
  StartupMessage(const StartupMessage&) = delete;
  StartupMessage& operator=(const StartupMessage&) = delete;
  ~StartupMessage();

  void AddLine(absl::string_view line);

  // Adds a `line` that contains a credential. Off a terminal, `redacted_line`
  // is printed instead, unless it is empty.
  void AddSecretLine(absl::string_view line,
                     absl::string_view redacted_line = "");

  // Prints the lines, followed by the path of the file if it writes one. The
  // file is in `state_dir`, and is named after the port of `listener` because
  // servers may share that directory. Call it once.
  absl::Status Print(const std::string& state_dir,
                     const HttpListener& listener);

 private:
  std::string full_text_;
  std::string redacted_text_;
  std::string secret_text_;
  std::string file_path_;
  std::string file_fingerprint_;  // Empty unless the file was written.
};

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_STARTUP_MESSAGE_H_
