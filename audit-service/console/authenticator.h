#ifndef POSTERN_AUDIT_SERVICE_CONSOLE_AUTHENTICATOR_H_
#define POSTERN_AUDIT_SERVICE_CONSOLE_AUTHENTICATOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "audit-service/console/session_log.h"
#include "audit-service/store/store.h"
#include "common/async/event_loop.h"
#include "common/auth/sealer.h"
#include "common/config/config.h"
#include "common/http/http_listener.h"
#include "common/http/http_server.h"
#include "common/json/json.h"
#include "proto/audit/v1/console.pb.h"

namespace postern::audit {

// Returns the console's external URL, without a trailing slash.
std::string GetConsoleUrl(const config::Config& config,
                          const HttpListener& listener);

// Returns a single-use link, valid for twelve hours, that logs in this
// process's OS user as auditor and approver.
absl::StatusOr<std::string> CreateLocalLoginLink(const std::string& console_url,
                                                 const std::string& state_dir);

// Authenticates console users: with the OpenID Connect authorization code flow
// if the config has a client id, and otherwise with a local login link. Bearer
// tokens are not accepted, so an agent cannot log in with its token. Not
// thread-safe. Call on the event loop.
class ConsoleAuthenticator {
 public:
  using Responder = std::shared_ptr<HttpResponder>;

  // `loop`, `config` and `store` must outlive the authenticator.
  static absl::StatusOr<std::unique_ptr<ConsoleAuthenticator>> Create(
      EventLoop& loop, const config::Config& config,
      const std::string& state_dir, const HttpListener& listener, Store& store);
  ConsoleAuthenticator(EventLoop& loop, const config::Config& config,
                       Sealer sealer, std::string cookie_name,
                       const HttpListener& listener, Store& store)
      : loop_(loop),
        config_(config),
        sealer_(std::move(sealer)),
        cookie_name_(std::move(cookie_name)),
        listener_(listener),
        session_log_(store) {}

  // Returns the session in the cookie of `request`. Returns Unauthenticated if
  // the session is missing, expired or revoked; other errors come from the
  // store.
  absl::StatusOr<v1::ConsoleSession> GetSession(const HttpRequest& request);

  // Handle the routes /sign-in and /callback, respectively.
  void StartLogin(const HttpRequest& request, const Responder& responder);
  void CompleteLogin(const HttpRequest& request, const Responder& responder);

  // Revokes `session`, which invalidates every copy of its cookie.
  absl::StatusOr<HttpResponse> LogOut(const v1::ConsoleSession& session);

  // Returns a page with login instructions. `redirect_query` is the query
  // string of the originally requested page.
  HttpResponse RenderLoginPage(int status, absl::string_view reason,
                               absl::string_view redirect_query = "") const;

 private:
  // Runs `request` on a new thread, and then `on_response` on the event loop.
  void CallIssuer(const Responder& responder,
                  std::function<absl::StatusOr<Json>()> request,
                  std::function<HttpResponse(const Json&)> on_response);
  HttpResponse RedeemLink(absl::string_view key);
  HttpResponse AuthenticateIdToken(const Json& issuer_responses,
                                   const v1::ConsoleLoginState& login_state);
  // Records the login. Returns an error page if `credential_id` was already
  // used or the log cannot be written.
  std::optional<HttpResponse> RecordLogin(const v1::ConsoleSession& session,
                                          const std::string& credential_id);
  HttpResponse MakeSessionRedirect(const v1::ConsoleSession& session,
                                   absl::string_view redirect_query) const;
  std::string FormatCookie(absl::string_view suffix, absl::string_view value,
                           int64_t max_age_seconds) const;
  bool uses_issuer() const { return !config_.audit.console.client_id.empty(); }
  std::string url() const { return GetConsoleUrl(config_, listener_); }

  EventLoop& loop_;
  const config::Config& config_;
  const Sealer sealer_;
  const std::string cookie_name_;
  const HttpListener listener_;
  SessionLog session_log_;
  int in_flight_request_count_ = 0;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_CONSOLE_AUTHENTICATOR_H_
