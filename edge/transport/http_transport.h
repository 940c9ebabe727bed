#ifndef POSTERN_EDGE_TRANSPORT_HTTP_TRANSPORT_H_
#define POSTERN_EDGE_TRANSPORT_HTTP_TRANSPORT_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/async/event_loop.h"
#include "common/config/config.h"
#include "common/http/http_server.h"
#include "edge/auth/http_authenticator.h"
#include "edge/mcp/mcp_server.h"
#include "edge/mcp/response_writer.h"
#include "edge/pipeline/backends.h"
#include "edge/pipeline/rejection_recorder.h"
#include "edge/transport/transport.h"

namespace postern::edge {

// Serves MCP Streamable HTTP, /healthz, /readyz and the OAuth resource
// metadata.
class HttpTransport : public Transport {
 public:
  // Takes ownership of the socket of `listener`. Reference arguments must
  // outlive this object.
  HttpTransport(EventLoop& loop, const HttpListener& listener,
                const config::Config& config, std::string shared_token,
                Backends& backends, RejectionRecorder& rejections,
                McpServer& mcp_server);

  absl::Status CheckConfig(const config::Config& config) const override;
  void OnConfigChanged() override;
  void StartDraining() override;
  void StopReceiving() override { server_.StopAccepting(); }
  bool idle() const override { return server_.is_idle(); }

 private:
  using Responder = std::shared_ptr<HttpResponder>;

  // The method and headers of a request to the MCP path, without the body.
  struct McpRequest {
    std::string method;
    std::string host;
    bool is_json = false;
    bool has_token = false;
    RequestContext context;
  };

  void RouteRequest(const HttpRequest& request, const Responder& responder);
  void ServeReadiness(const Responder& responder);
  void AuthenticateRequest(const HttpRequest& request,
                           const Responder& responder);
  void ServeMcp(McpRequest request, absl::string_view body,
                absl::StatusOr<policy::v1::Caller> caller,
                const Responder& responder);
  void RejectRequest(const McpRequest& request, const absl::Status& reason,
                     const Responder& responder);

  const config::Config& config_;
  const std::string listen_host_;
  const std::string scheme_;
  HttpAuthenticator authenticator_;
  Backends& backends_;
  McpServer& mcp_server_;
  RejectionRecorder& rejections_;
  bool is_draining_ = false;
  HttpServer server_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_TRANSPORT_HTTP_TRANSPORT_H_
