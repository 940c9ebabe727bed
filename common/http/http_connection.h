#ifndef POSTERN_COMMON_HTTP_HTTP_CONNECTION_H_
#define POSTERN_COMMON_HTTP_HTTP_CONNECTION_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "common/async/event_loop.h"
#include "common/base/limits.h"
#include "common/crypto/tls.h"
#include "common/http/http_message.h"

namespace postern {

using TcpSocket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp,
                                     boost::asio::io_context::executor_type>;

// The open connections of one HttpServer. At a limit, the connections that have
// waited longest for their clients are closed; if there are none, the new
// request gets 503. Not thread-safe. Call on the event loop.
class HttpConnections : public std::enable_shared_from_this<HttpConnections> {
 public:
  HttpConnections(EventLoop& event_loop, HttpHandler handler,
                  HttpHeaders common_headers)
      : loop(event_loop),
        handler_(std::move(handler)),
        common_headers_(std::move(common_headers)) {}

  // `tls_context` is null for plain text.
  void Add(TcpSocket socket, TlsContext* tls_context);
  // Closes connections past the idle timeout, and sends a keep-alive on event
  // streams.
  void Sweep();
  bool is_idle() const;

  EventLoop& loop;
  ServerLimits limits;
  bool keep_alive_enabled = true;

 private:
  class Connection;

  // Closes the connection that has waited longest for its client, among those
  // that buffer at least `bytes`. Returns false if none has exceeded
  // kIdleTimeoutWhenOverloaded.
  bool CloseSlowestConnection(size_t bytes);
  // Closes slow connections until buffered bytes are within max-buffered-mb.
  // Returns false if the limit is still exceeded.
  bool TrimBuffers();

  const HttpHandler handler_;
  const HttpHeaders common_headers_;
  absl::flat_hash_set<Connection*> connections_;
  size_t buffered_bytes_ = 0;
};

}  // namespace postern

#endif  // POSTERN_COMMON_HTTP_HTTP_CONNECTION_H_
