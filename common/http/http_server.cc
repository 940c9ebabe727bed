#include "common/http/http_server.h"

#include <sys/socket.h>

#include <memory>
#include <optional>
#include <utility>

#include "absl/time/time.h"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "common/http/http_connection.h"

namespace postern {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

// Also the keep-alive interval of event streams.
constexpr absl::Duration kSweepInterval = absl::Seconds(15);
constexpr absl::Duration kAcceptRetryDelay = absl::Milliseconds(100);

tcp GetSocketProtocol(int socket) {
  int family = 0;
  socklen_t size = sizeof(family);
  getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &size);
  return family == AF_INET6 ? tcp::v6() : tcp::v4();
}

}  // namespace

struct HttpServer::Acceptor {
  asio::basic_socket_acceptor<tcp, asio::io_context::executor_type> socket;
  std::optional<TlsContext> tls;
};

HttpServer::HttpServer(EventLoop& loop, const HttpListener& listener,
                       HttpHandler handler, HttpHeaders common_headers)
    : connections_(std::make_shared<HttpConnections>(
          loop, std::move(handler), std::move(common_headers))),
      acceptor_(
          new Acceptor{{loop.context().get_executor(),
                        GetSocketProtocol(listener.socket), listener.socket},
                       listener.tls}),
      accept_retry_timer_(loop),
      sweep_timer_(loop) {
  Accept();
  Sweep();
}

HttpServer::~HttpServer() = default;

void HttpServer::SetLimits(const ServerLimits& limits) {
  connections_->limits = limits;
}

void HttpServer::DisableKeepAlive() {
  connections_->keep_alive_enabled = false;
}

void HttpServer::StopAccepting() {
  DisableKeepAlive();
  boost::system::error_code ignored;
  acceptor_->socket.close(ignored);
}

bool HttpServer::is_idle() const { return connections_->is_idle(); }

void HttpServer::Accept() {
  acceptor_->socket.async_accept([this](boost::system::error_code error,
                                        TcpSocket socket) {
    connections_->loop.RunUnderLock([&] {
      // For example, the process is out of file descriptors.
      if (error && acceptor_->socket.is_open())
        accept_retry_timer_.Start(kAcceptRetryDelay, [this] { Accept(); });
      if (error) return;
      std::optional<TlsContext>& tls = acceptor_->tls;
      connections_->Add(std::move(socket), tls.has_value() ? &*tls : nullptr);
      Accept();
    });
  });
}

void HttpServer::Sweep() {
  connections_->Sweep();
  sweep_timer_.Start(kSweepInterval, [this] { Sweep(); });
}

}  // namespace postern
