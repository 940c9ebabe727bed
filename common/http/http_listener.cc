#include "common/http/http_listener.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include <limits>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "common/base/address.h"
#include "common/base/status_macros.h"
#include "common/flags/command_line.h"
#include "common/flags/grpc_server_options.h"

namespace postern {
namespace {

using boost::asio::ip::tcp;

bool IsListening(int socket) {
  int listening = 0;
  socklen_t size = sizeof(listening);
  getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size);
  return listening != 0;
}

// The usual soft limit is below max-connections.
void RaiseFileDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void HttpListener::AddFlags(Command& command,
                            const std::string& service_description) {
  const std::string option_prefix = "--" + flag_prefix;
  command.AddOption(option_prefix + "host", "ADDRESS", host,
                    "The address to serve " + service_description + " on");
  command.AddIntegerOption(option_prefix + "port", port, 0, kMaxPort,
                           "Its port; 0 picks a free one");
  command.AddOption(option_prefix + "https-dir", "DIR", https_dir,
                    "Holds tls.crt and tls.key, to serve it over HTTPS");
}

void HttpListener::AddSocketFlag(Command& command) {
  command.AddIntegerOption(
      "--" + flag_prefix + "listen-fd", socket, 0,
      std::numeric_limits<int>::max(),
      "An inherited socket to serve on, in place of the address and port");
}

std::vector<std::string> HttpListener::BuildChildFlags() const {
  std::vector<std::string> flags = {
      absl::StrCat("--", flag_prefix, "listen-fd=", socket)};
  if (!https_dir.empty())
    flags.push_back(absl::StrCat("--", flag_prefix, "https-dir=", https_dir));
  return flags;
}

absl::Status HttpListener::Open() {
  RaiseFileDescriptorLimit();
  if (!https_dir.empty()) {
    ASSIGN_OR_RETURN(tls, TlsContext::Load(https_dir));
  }
  if (socket >= 0) {
    if (IsListening(socket)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "--", flag_prefix, "listen-fd is not a listening socket."));
  }
  boost::asio::io_context context;
  try {
    const tcp::endpoint endpoint =
        *tcp::resolver(context).resolve(host, absl::StrCat(port)).begin();
    socket = tcp::acceptor(context, endpoint).release();
    return absl::OkStatus();
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("Cannot listen on ", host, " port ", port, ": ",
                     error.code().message(), ". Choose another --", flag_prefix,
                     "host or --", flag_prefix, "port."));
  }
}

std::string HttpListener::GetAuthority() const {
  tcp::endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  getsockname(socket, endpoint.data(), &size);
  const std::string ip = endpoint.address().to_string();
  return absl::StrCat(endpoint.address().is_v6() ? "[" + ip + "]" : ip, ":",
                      endpoint.port());
}

std::string HttpListener::GetOrigin() const {
  return (tls.has_value() ? "https://" : "http://") + GetAuthority();
}

bool HttpListener::is_loopback() const {
  return IsLoopbackHost(GetHost(GetAuthority()));
}

absl::Status HttpListener::CheckEncryption(bool mesh_encrypts) const {
  if (tls.has_value()) return absl::OkStatus();
  return CheckPlainText(GetHost(GetAuthority()), mesh_encrypts,
                        "--" + flag_prefix + "https-dir");
}

}  // namespace postern
