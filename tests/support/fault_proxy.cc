#include "tests/support/fault_proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"

namespace postern::test {
namespace {

sockaddr_in MakeLoopbackAddress(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(port),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

template <typename Address>
int ConnectSocket(int family, const Address& address) {
  const int socket_fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(socket_fd, reinterpret_cast<const sockaddr*>(&address),
              sizeof(address)) != 0)
    shutdown(socket_fd, SHUT_RDWR);
  return socket_fd;
}

}  // namespace

FaultProxy::FaultProxy(std::string target)
    : target_(std::move(target)),
      listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = MakeLoopbackAddress(0);
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(listener_, generic_address, size) != 0 ||
      listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, generic_address, &size) != 0)
    throw std::runtime_error("Cannot listen on a loopback port.");
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this] { Serve(); });
}

FaultProxy::~FaultProxy() {
  is_stopping_ = true;
  thread_.join();
  close(listener_);
}

void FaultProxy::FailAtMessage(int count, bool is_persistent) {
  const std::scoped_lock lock(mutex_);
  countdown_ = count;
  is_persistent_ = is_persistent;
}

void FaultProxy::FailAtText(std::string text, bool is_delivered,
                            bool is_persistent) {
  const std::scoped_lock lock(mutex_);
  trigger_text_ = std::move(text);
  is_delivered_ = is_delivered;
  is_persistent_ = is_persistent;
}

bool FaultProxy::ClearFault() {
  const std::scoped_lock lock(mutex_);
  countdown_ = 0;
  trigger_text_.clear();
  return std::exchange(is_triggered_, false);
}

void FaultProxy::Serve() {
  while (!is_stopping_ || !connections_.empty()) {
    std::vector<pollfd> events;
    for (const Connection& connection : connections_) {
      for (const int socket_fd : connection.sockets)
        events.push_back({socket_fd, POLLIN, 0});
    }
    events.push_back({listener_, POLLIN, 0});
    poll(events.data(), events.size(), /*timeout=*/10);
    const std::scoped_lock lock(mutex_);
    for (size_t i = connections_.size(); i-- > 0;) {
      const auto try_forward = [&](size_t source_index) {
        return events[(2 * i) + source_index].revents == 0 ||
               ForwardData(connections_[i], source_index);
      };
      if (!is_stopping_ && !(is_triggered_ && is_persistent_) &&
          try_forward(0) && try_forward(1))
        continue;
      for (const int socket_fd : connections_[i].sockets) close(socket_fd);
      connections_.erase(connections_.begin() + static_cast<ptrdiff_t>(i));
    }
    if (events.back().revents != 0) Accept();
  }
}

void FaultProxy::Accept() {
  sockaddr_un unix_address{.sun_family = AF_UNIX};
  const bool is_unix = target_.starts_with("unix:");
  if (is_unix)
    target_.copy(unix_address.sun_path, sizeof(unix_address.sun_path) - 1, 5);
  const Connection connection{
      {accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC),
       is_unix
           ? ConnectSocket(AF_UNIX, unix_address)
           : ConnectSocket(AF_INET, MakeLoopbackAddress(std::stoi(target_)))}};
  const int option_value = 1;
  for (const int socket_fd : connection.sockets)
    setsockopt(socket_fd, IPPROTO_TCP, TCP_NODELAY, &option_value,
               sizeof(option_value));
  connections_.push_back(connection);
}

bool FaultProxy::ForwardData(Connection& connection, size_t source_index) {
  std::array<char, 65536> buffer{};
  const ssize_t size =
      read(connection.sockets[source_index], buffer.data(), buffer.size());
  if (size <= 0) return false;
  if (source_index == 0) ++request_count_;
  const bool has_text =
      source_index == 0 && !trigger_text_.empty() &&
      absl::StrContains(absl::string_view(buffer.data(), size), trigger_text_);
  if (has_text) trigger_text_.clear();
  if (--countdown_ == 0 || (has_text && !is_delivered_) ||
      (source_index == 1 && connection.should_drop_response)) {
    is_triggered_ = true;
    return false;
  }
  connection.should_drop_response |= has_text;
  return send(connection.sockets[1 - source_index], buffer.data(), size,
              MSG_NOSIGNAL) == size;
}

}  // namespace postern::test
