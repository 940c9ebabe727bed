#ifndef POSTERN_COMMON_HTTP_HTTP_STREAM_H_
#define POSTERN_COMMON_HTTP_HTTP_STREAM_H_

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

#include "boost/asio/buffer.hpp"
#include "boost/asio/ssl/stream.hpp"
#include "common/async/event_loop.h"
#include "common/crypto/tls.h"
#include "common/http/http_connection.h"
#include "openssl/ssl.h"

namespace postern {

// An Asio executor that runs completion handlers under the loop mutex. As a
// handler's associated executor, it also covers the intermediate steps of a TLS
// operation, which share state with operations that other threads start. Runs
// inline, so it must not be used to post or dispatch from a loop task.
struct LoopLockExecutor {
  EventLoop* loop;

  template <typename Function>
  void execute(Function function) const {
    // Moved, so that the handler is also destroyed under the mutex.
    loop->RunUnderLock([&] { Function(std::move(function))(); });
  }

  bool operator==(const LoopLockExecutor&) const noexcept = default;
};

// An accepted socket, with or without TLS. At most one read and one write may
// be pending. Handlers must have a LoopLockExecutor, and keep the stream and
// their buffers alive, even after Close().
class HttpStream {
 public:
  using WriteBuffers = std::array<boost::asio::const_buffer, 2>;

  // `tls_context` is null for plain text. The first read performs the TLS
  // handshake.
  HttpStream(TcpSocket socket, TlsContext* tls_context)
      : socket_(std::move(socket)) {
    boost::system::error_code ignored;
    socket_.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
    socket_.non_blocking(true, ignored);
    if (tls_context != nullptr)
      tls_ = std::make_unique<TlsStream>(
          socket_, tls_context->CreateSession().release());
  }
  HttpStream(const HttpStream&) = delete;
  HttpStream& operator=(const HttpStream&) = delete;

  bool is_open() const { return socket_.is_open(); }

  template <typename Handler>
  void AsyncReadSome(boost::asio::mutable_buffer buffer, Handler handler) {
    tls_ != nullptr ? tls_->async_read_some(buffer, std::move(handler))
                    : socket_.async_read_some(buffer, std::move(handler));
  }

  // Writes without blocking, which saves a wakeup of the loop's thread. Returns
  // the number of bytes written: 0 with TLS, or after an error, which
  // AsyncWriteSome() then reports.
  size_t TryWriteSome(const WriteBuffers& buffers) {
    boost::system::error_code ignored;
    return tls_ != nullptr ? 0 : socket_.write_some(buffers, ignored);
  }

  template <typename Handler>
  void AsyncWriteSome(const WriteBuffers& buffers, Handler handler) {
    tls_ != nullptr ? tls_->async_write_some(buffers, std::move(handler))
                    : socket_.async_write_some(buffers, std::move(handler));
  }

  // With TLS, starts to send close_notify and returns true. Otherwise returns
  // false and discards `handler`.
  template <typename Handler>
  bool AsyncSendCloseNotify(Handler handler) {
    if (tls_ == nullptr) return false;
    // With SSL_RECEIVED_SHUTDOWN, the operation does not wait for the client's
    // close_notify. The flag is then cleared, so that reads continue.
    SSL* const session = tls_->native_handle();
    SSL_set_shutdown(session, SSL_RECEIVED_SHUTDOWN);
    tls_->async_shutdown(std::move(handler));
    SSL_set_shutdown(session, SSL_SENT_SHUTDOWN);
    return true;
  }

  void ShutDownOutput() {
    boost::system::error_code ignored;
    socket_.shutdown(TcpSocket::shutdown_send, ignored);
  }

  void Close() {
    boost::system::error_code ignored;
    socket_.close(ignored);
  }

 private:
  using TlsStream = boost::asio::ssl::stream<TcpSocket&>;

  TcpSocket socket_;
  std::unique_ptr<TlsStream> tls_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_HTTP_HTTP_STREAM_H_
