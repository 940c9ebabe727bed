#ifndef POSTERN_CLI_SUPPORT_SOCKET_DIRECTORY_H_
#define POSTERN_CLI_SUPPORT_SOCKET_DIRECTORY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace postern::cli {

// A temporary directory for the services' Unix sockets, accessible only to the
// current user. The destructor removes it.
class SocketDirectory {
 public:
  static absl::StatusOr<std::unique_ptr<SocketDirectory>> Create();
  ~SocketDirectory();

  std::string GetSocketPath(absl::string_view service) const;
  std::string GetSocketAddress(absl::string_view service) const;

 private:
  explicit SocketDirectory(std::string path) : path_(std::move(path)) {}

  const std::string path_;
};

}  // namespace postern::cli

#endif  // POSTERN_CLI_SUPPORT_SOCKET_DIRECTORY_H_
