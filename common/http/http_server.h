#ifndef POSTERN_COMMON_HTTP_HTTP_SERVER_H_
#define POSTERN_COMMON_HTTP_HTTP_SERVER_H_

#include <memory>

#include "common/async/event_loop.h"
#include "common/base/limits.h"
#include "common/http/http_listener.h"
#include "common/http/http_message.h"

namespace postern {

class HttpConnections;

// An HTTP/1.1 server on an event loop. Wraps Beast, which is slow to compile.
class HttpServer {
 public:
  // Takes ownership of the socket of `listener`, which must be open. Adds
  // `common_headers` to each response.
  HttpServer(EventLoop& loop, const HttpListener& listener, HttpHandler handler,
             HttpHeaders common_headers = {});
  ~HttpServer();

  void SetLimits(const ServerLimits& limits);

  // Adds "Connection: close" to all subsequent responses.
  void DisableKeepAlive();
  // Closes the listening socket. Open connections still receive their
  // responses.
  void StopAccepting();
  // Returns true if no request is in flight.
  bool is_idle() const;

 private:
  struct Acceptor;

  void Accept();
  void Sweep();

  std::shared_ptr<HttpConnections> connections_;
  std::unique_ptr<Acceptor> acceptor_;
  Timer accept_retry_timer_;
  Timer sweep_timer_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_HTTP_HTTP_SERVER_H_
