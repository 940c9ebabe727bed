#ifndef POSTERN_AUDIT_SERVICE_CONSOLE_CONSOLE_H_
#define POSTERN_AUDIT_SERVICE_CONSOLE_CONSOLE_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "audit-service/console/authenticator.h"
#include "audit-service/console/background_verifier.h"
#include "audit-service/query/query_service.h"
#include "common/async/event_loop.h"
#include "common/config/config.h"
#include "common/http/http_server.h"
#include "common/http/url_query.h"
#include "proto/audit/v1/console.pb.h"

namespace postern::audit {

// Serves the web page for auditors and approvers, and its JSON API. Not
// thread-safe. Call on the event loop.
class Console {
 public:
  // Takes ownership of the socket of `listener`. `loop`, `config`,
  // `query_service` and `background_verifier` must outlive the console.
  static absl::StatusOr<std::unique_ptr<Console>> Start(
      EventLoop& loop, const config::Config& config,
      const std::string& state_dir, const HttpListener& listener,
      AuditQueryService& query_service,
      BackgroundVerifier& background_verifier);

 private:
  using Responder = std::shared_ptr<HttpResponder>;

  // An HTTP request with a valid session.
  struct AuthenticatedRequest {
    const v1::ConsoleSession& session;
    Query query;
    absl::string_view body;
  };

  Console(EventLoop& loop, const config::Config& config,
          const HttpListener& listener, AuditQueryService& query_service,
          BackgroundVerifier& background_verifier);

  void RouteRequest(const HttpRequest& request, const Responder& responder);
  absl::StatusOr<HttpResponse> HandleRoute(
      absl::string_view route, AuthenticatedRequest& authenticated_request);
  absl::Status RecordLogAccess(
      const AuthenticatedRequest& authenticated_request, const char* tool,
      const std::string& arguments_json = "{}");
  absl::StatusOr<std::string> HandleRecords(
      AuthenticatedRequest& authenticated_request);
  absl::StatusOr<std::string> HandleOverview(
      AuthenticatedRequest& authenticated_request);
  absl::StatusOr<std::string> HandleRules(
      AuthenticatedRequest& authenticated_request);
  absl::StatusOr<std::string> HandlePendingApprovals(
      AuthenticatedRequest& authenticated_request);
  absl::StatusOr<std::string> HandleApprovalResponse(
      AuthenticatedRequest& authenticated_request);
  absl::Status StartExport(AuthenticatedRequest& authenticated_request,
                           const Responder& responder);
  void ContinueExport(v1::SearchRequest request, bool is_csv,
                      const Responder& responder);

  const config::Config& config_;
  const HttpListener listener_;
  AuditQueryService& query_service_;
  BackgroundVerifier& background_verifier_;
  std::unique_ptr<ConsoleAuthenticator> authenticator_;
  HttpServer server_;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_CONSOLE_CONSOLE_H_
