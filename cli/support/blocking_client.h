#ifndef POSTERN_CLI_SUPPORT_BLOCKING_CLIENT_H_
#define POSTERN_CLI_SUPPORT_BLOCKING_CLIENT_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/rpc/dialer.h"
#include "common/rpc/method.h"

namespace postern::cli {

// A synchronous unary RPC client for CLI commands.
class BlockingClient {
 public:
  explicit BlockingClient(std::string address,
                          const TlsOptions& tls_options = {})
      : address_(std::move(address)), dialer_(loop_, tls_options) {
    loop_.Start();
  }
  ~BlockingClient() { loop_.Stop(); }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(rpc::UnaryMethod<Request, Response> method,
                                const Request& request) {
    absl::StatusOr<Response> response;
    loop_.Await([&](Task on_done) {
      dialer_.Call(
          {address_}, method, request, kTimeout,
          [&response, on_done = std::move(on_done)](auto result) mutable {
            response = std::move(result);
            on_done();
          });
    });
    return response;
  }

 private:
  static constexpr absl::Duration kTimeout = absl::Seconds(60);

  const std::string address_;
  EventLoop loop_;
  rpc::Dialer dialer_;
};

}  // namespace postern::cli

#endif  // POSTERN_CLI_SUPPORT_BLOCKING_CLIENT_H_
