#include "edge/transport/http_transport.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/base/address.h"
#include "common/config/config.h"
#include "common/http/http_server.h"
#include "common/http/origin_check.h"
#include "common/rpc/methods.h"
#include "edge/auth/access_token.h"
#include "edge/auth/http_authenticator.h"
#include "edge/auth/resource_metadata.h"
#include "edge/mcp/json_rpc.h"
#include "edge/mcp/mcp_server.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"
#include "edge/pipeline/backends.h"
#include "edge/transport/readiness.h"

namespace postern::edge {
namespace {

HttpResponse ToResponse(Reply reply) {
  HttpResponse response{.status = reply.http_status,
                        .body = std::move(reply.message)};
  if (!reply.session_token.empty()) {
    response.headers.emplace_back("Mcp-Session-Id",
                                  std::move(reply.session_token));
  }
  return response;
}

HttpResponse MakeErrorResponse(int status, absl::string_view text) {
  return ToResponse(
      MakeErrorReply(status, "", ErrorCode::kInvalidRequest, text));
}

// Replies with plain JSON, or with server-sent events if Send() is called
// before Finish().
class HttpResponseWriter : public ResponseWriter {
 public:
  explicit HttpResponseWriter(std::shared_ptr<HttpResponder> responder)
      : responder_(std::move(responder)) {}

  void Send(std::string message) override {
    is_streaming_ = true;
    responder_->SendEvent(message);
  }

  void Finish(Reply reply) override {
    const bool is_cancelled = reply.message.empty() && reply.http_status == 200;
    if (!is_streaming_ && !is_cancelled) {
      return responder_->Respond(ToResponse(std::move(reply)));
    }
    if (!is_cancelled) responder_->SendEvent(reply.message);
    responder_->EndEvents();
  }

  void OnDisconnect(Task task) override {
    responder_->OnDisconnect(std::move(task));
  }

 private:
  const std::shared_ptr<HttpResponder> responder_;
  bool is_streaming_ = false;
};

}  // namespace

HttpTransport::HttpTransport(EventLoop& loop, const HttpListener& listener,
                             const config::Config& config,
                             std::string shared_token, Backends& backends,
                             RejectionRecorder& rejections,
                             McpServer& mcp_server)
    : config_(config),
      listen_host_(GetHost(listener.GetAuthority())),
      scheme_(listener.tls.has_value() ? "https://" : "http://"),
      authenticator_(loop, config, std::move(shared_token)),
      backends_(backends),
      mcp_server_(mcp_server),
      rejections_(rejections),
      server_(loop, listener,
              [this](const HttpRequest& request, const Responder& responder) {
                RouteRequest(request, responder);
              }) {
  server_.SetLimits(config.server_limits);
}

absl::Status HttpTransport::CheckConfig(const config::Config& config) const {
  return CheckProvider(config, IsLoopbackHost(listen_host_));
}

void HttpTransport::OnConfigChanged() {
  authenticator_.OnConfigChanged();
  server_.SetLimits(config_.server_limits);
}

void HttpTransport::StartDraining() {
  is_draining_ = true;
  server_.DisableKeepAlive();
}

void HttpTransport::RouteRequest(const HttpRequest& request,
                                 const Responder& responder) {
  const bool is_mcp_path = request.path() == config_.mcp_path;
  if (!request.body().has_value()) {
    responder->Respond(
        ToResponse(MakeRequestTooLargeReply(config_.server_limits)));
  } else if (is_mcp_path || IsMetadataPath(config_, request.path())) {
    if (!HasAllowedHostAndOrigin(request, listen_host_,
                                 config_.allowed_hosts)) {
      return responder->Respond(MakeErrorResponse(
          403,
          "The Host or Origin header is not allowed. Use a loopback "
          "address, or add the host to runtime.mcp.allowed-hosts."));
    }
    if (is_mcp_path) return AuthenticateRequest(request, responder);
    const std::string origin = scheme_ + request.GetHeader("Host").value_or("");
    responder->Respond({.body = BuildResourceMetadata(config_, origin)});
  } else if (request.path() == "/healthz") {
    responder->Respond(MakeTextResponse(200, "ok"));
  } else if (request.path() == "/readyz") {
    ServeReadiness(responder);
  } else {
    responder->Respond(
        MakeTextResponse(404, "Not found. MCP is at " + config_.mcp_path));
  }
}

void HttpTransport::ServeReadiness(const Responder& responder) {
  if (is_draining_)
    return responder->Respond(MakeTextResponse(503, "The edge is stopping."));
  CheckReadiness(backends_, config_.version,
                 [responder](const absl::Status& health) {
                   responder->Respond(MakeHealthResponse(health));
                 });
}

void HttpTransport::AuthenticateRequest(const HttpRequest& request,
                                        const Responder& responder) {
  Credentials credentials{request.GetHeader("Authorization"),
                          request.GetHeader("X-API-Key"),
                          request.GetHeader("X-MS-API-ROLE")};
  McpRequest mcp_request{
      .method = std::string(request.method()),
      .host = request.GetHeader("Host").value_or(""),
      .is_json = absl::StartsWithIgnoreCase(
          request.GetHeader("Content-Type").value_or(""), "application/json"),
      .has_token = credentials.authorization.has_value(),
      .context = {
          .is_http = true,
          .session_token = request.GetHeader("Mcp-Session-Id").value_or(""),
          .version_header = request.GetHeader("MCP-Protocol-Version"),
          .method_header = request.GetHeader("Mcp-Method"),
          .name_header = request.GetHeader("Mcp-Name"),
          .traceparent_header = request.GetHeader("traceparent").value_or("")}};
  absl::StatusOr<policy::v1::Caller> caller =
      authenticator_.Authenticate(credentials);
  if (!absl::IsNotFound(caller.status()))
    return ServeMcp(std::move(mcp_request), *request.body(), std::move(caller),
                    responder);
  authenticator_.AuthenticateAfterKeyRefresh(
      std::move(credentials), [this, mcp_request = std::move(mcp_request),
                               body = std::string(*request.body()),
                               responder](auto retried_caller) mutable {
        ServeMcp(std::move(mcp_request), body, std::move(retried_caller),
                 responder);
      });
}

void HttpTransport::ServeMcp(McpRequest request, absl::string_view body,
                             absl::StatusOr<policy::v1::Caller> caller,
                             const Responder& responder) {
  if (!caller.ok()) return RejectRequest(request, caller.status(), responder);
  RequestContext& context = request.context;
  context.caller = *std::move(caller);
  const auto writer = std::make_shared<HttpResponseWriter>(responder);
  if (request.method == "GET" && !context.session_token.empty() &&
      context.version_header != kModernVersion) {
    std::optional<Reply> error = mcp_server_.OpenStream(context, writer);
    error.has_value() ? writer->Finish(*std::move(error))
                      : responder->StartEvents();
  } else if (request.method != "POST") {
    HttpResponse response =
        MakeErrorResponse(405, "Send each message with POST.");
    response.headers.emplace_back("Allow", "POST");
    responder->Respond(std::move(response));
  } else if (!request.is_json) {
    responder->Respond(MakeErrorResponse(
        415, "Send the header Content-Type: application/json."));
  } else {
    mcp_server_.HandleInput(body, context, writer);
  }
}

void HttpTransport::RejectRequest(const McpRequest& request,
                                  const absl::Status& reason,
                                  const Responder& responder) {
  HttpResponse response = MakeErrorResponse(
      absl::IsPermissionDenied(reason) ? 403 : 503, reason.message());
  const auto add_challenge = [&](absl::string_view error_code) {
    response.headers.emplace_back(
        "WWW-Authenticate",
        BuildAuthChallenge(config_, scheme_ + request.host, error_code));
  };
  if (absl::IsUnauthenticated(reason)) {
    response.status = 401;
    add_challenge(request.has_token ? "invalid_token" : "");
  } else if (IsInsufficientScope(reason)) {
    add_challenge("insufficient_scope");
  }
  rejections_.RecordAuthenticationFailure(
      reason.message(),
      [responder, response] { responder->Respond(response); });
}

}  // namespace postern::edge
