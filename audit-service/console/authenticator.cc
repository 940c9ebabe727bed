#include "audit-service/console/authenticator.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "audit-service/store/store.h"
#include "common/async/event_loop.h"
#include "common/async/thread_pool.h"
#include "common/auth/identifiers.h"
#include "common/auth/issuer.h"
#include "common/auth/jwt.h"
#include "common/auth/key_set.h"
#include "common/auth/os_user.h"
#include "common/auth/seal_label.h"
#include "common/auth/sealer.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/crypto/call_id.h"
#include "common/crypto/crypto.h"
#include "common/http/http_server.h"
#include "common/http/url_query.h"
#include "common/json/json.h"
#include "common/telemetry/log.h"

namespace postern::audit {
namespace {

constexpr char kKeyFile[] = "console.key";
constexpr char kLocalLinkSealContext[] = "local";
constexpr int64_t kLocalLoginTtlSeconds = int64_t{12} * 3600;
// Also the maximum time for which a role revoked at the issuer remains
// effective.
constexpr int64_t kSessionTtlSeconds = 3600;
constexpr int64_t kLoginTimeoutSeconds = 600;
constexpr size_t kSecretBytes = 32;
constexpr size_t kMaxRedirectQueryBytes = 1000;
constexpr int kMaxInFlightRequests = 16;

int64_t GetUnixSeconds() { return absl::ToUnixSeconds(absl::Now()); }

std::string GetCookieValue(const HttpRequest& request,
                           const std::string& name) {
  const std::string header = request.GetHeader("Cookie").value_or("");
  for (absl::string_view cookie :
       absl::StrSplit(header, absl::ByAnyChar(";, "))) {
    if (absl::ConsumePrefix(&cookie, name + "=")) return std::string(cookie);
  }
  return "";
}

HttpResponse MakeRedirect(std::string location, std::string cookie) {
  return {
      303,
      "text/plain",
      "",
      {{"Location", std::move(location)}, {"Set-Cookie", std::move(cookie)}}};
}

v1::ConsoleSession MakeSession(const std::string& principal,
                               int64_t lifetime_seconds) {
  v1::ConsoleSession session;
  session.set_id(GenerateCallId(absl::Now()));
  session.set_principal(principal);
  session.set_expires_unix_seconds(GetUnixSeconds() + lifetime_seconds);
  return session;
}

bool HasAnyRole(const VerifiedToken& verified_token,
                const std::vector<std::string>& role_names,
                const config::Config& config) {
  return std::ranges::any_of(role_names, [&](const std::string& name) {
    return config::HoldsRole(config, verified_token.memberships, name);
  });
}

}  // namespace

std::string GetConsoleUrl(const config::Config& config,
                          const HttpListener& listener) {
  const std::string& public_url = config.audit.console.public_url;
  return public_url.empty() ? listener.GetOrigin()
                            : std::string(absl::StripSuffix(public_url, "/"));
}

absl::StatusOr<std::string> CreateLocalLoginLink(const std::string& console_url,
                                                 const std::string& state_dir) {
  ASSIGN_OR_RETURN(const Sealer sealer, Sealer::Load(state_dir, kKeyFile));
  v1::ConsoleLink link;
  link.set_id(GenerateCallId(absl::Now()));
  link.set_principal(GetOsPrincipal());
  link.set_expires_unix_seconds(GetUnixSeconds() + kLocalLoginTtlSeconds);
  return absl::StrCat(
      console_url, "/sign-in?key=",
      sealer.Seal(kConsoleLinkLabel, link, {kLocalLinkSealContext}));
}

absl::StatusOr<std::unique_ptr<ConsoleAuthenticator>>
ConsoleAuthenticator::Create(EventLoop& loop, const config::Config& config,
                             const std::string& state_dir,
                             const HttpListener& listener, Store& store) {
  ASSIGN_OR_RETURN(Sealer sealer, Sealer::Load(state_dir, kKeyFile));
  // Browsers share cookies between ports.
  return std::make_unique<ConsoleAuthenticator>(
      loop, config, std::move(sealer),
      "postern_" + Sha256Hex(state_dir).substr(0, 8), listener, store);
}

absl::StatusOr<v1::ConsoleSession> ConsoleAuthenticator::GetSession(
    const HttpRequest& request) {
  v1::ConsoleSession session;
  // A session without an id could not be revoked.
  if (sealer_.Open(kConsoleSessionLabel, GetCookieValue(request, cookie_name_),
                   {config_.audit.console.client_id, "session"}, session) &&
      !session.id().empty() &&
      GetUnixSeconds() < session.expires_unix_seconds()) {
    ASSIGN_OR_RETURN(const bool is_logged_out,
                     session_log_.IsLoggedOut(session));
    if (!is_logged_out) return session;
  }
  return absl::UnauthenticatedError(
      "The console is for auditors and approvers who are signed in.");
}

HttpResponse ConsoleAuthenticator::RedeemLink(absl::string_view key) {
  v1::ConsoleLink link;
  if (!sealer_.Open(kConsoleLinkLabel, key, {kLocalLinkSealContext}, link) ||
      GetUnixSeconds() >= link.expires_unix_seconds())
    return RenderLoginPage(401,
                           "This link has expired, or is for another server.");
  v1::ConsoleSession session =
      MakeSession(link.principal(), kLocalLoginTtlSeconds);
  session.set_is_auditor(true);
  session.set_is_approver(true);
  if (auto error_page = RecordLogin(session, link.id()))
    return *std::move(error_page);
  return MakeSessionRedirect(session, "");
}

void ConsoleAuthenticator::StartLogin(const HttpRequest& request,
                                      const Responder& responder) {
  Query query = ParseQuery(request.query());
  if (!uses_issuer()) return responder->Respond(RedeemLink(query["key"]));
  v1::ConsoleLoginState login_state;
  login_state.set_nonce(kConsoleNoncePrefix + GenerateRandomHex(kSecretBytes));
  login_state.set_code_verifier(GenerateRandomHex(kSecretBytes));
  login_state.set_next(
      FormatQuery(ParseQuery(query["next"].substr(0, kMaxRedirectQueryBytes))));
  login_state.set_expires_unix_seconds(GetUnixSeconds() + kLoginTimeoutSeconds);
  CallIssuer(
      responder,
      [issuer = config_.authentication.issuer] {
        return DiscoverIssuer(issuer);
      },
      [this, login_state](const Json& discovery_document) {
        const std::string endpoint(GetStringOrEmpty(
            GetMemberOrNull(discovery_document, "authorization_endpoint")));
        if (!IsSafeUrl(endpoint) ||
            !std::ranges::all_of(endpoint, absl::ascii_isgraph))
          return RenderLoginPage(502,
                                 "The issuer's discovery document has no valid "
                                 "authorization_endpoint.");
        const config::Console& console = config_.audit.console;
        const std::string state = GenerateRandomHex(kSecretBytes);
        const std::string parameters = FormatQuery(
            {{"response_type", "code"},
             {"client_id", console.client_id},
             {"redirect_uri", url() + "/callback"},
             {"scope", absl::StrJoin(console.scopes, " ")},
             {"state", state},
             {"nonce", login_state.nonce()},
             {"code_challenge",
              absl::WebSafeBase64Escape(Sha256(login_state.code_verifier()))},
             {"code_challenge_method", "S256"}});
        return MakeRedirect(
            absl::StrCat(endpoint, absl::StrContains(endpoint, '?') ? "&" : "?",
                         parameters),
            FormatCookie("_sign_in",
                         sealer_.Seal(kConsoleLoginLabel, login_state, {state}),
                         kLoginTimeoutSeconds));
      });
}

void ConsoleAuthenticator::CompleteLogin(const HttpRequest& request,
                                         const Responder& responder) {
  Query query = ParseQuery(request.query());
  v1::ConsoleLoginState login_state;
  if (!uses_issuer() || query["code"].empty() ||
      !sealer_.Open(kConsoleLoginLabel,
                    GetCookieValue(request, cookie_name_ + "_sign_in"),
                    {query["state"]}, login_state) ||
      GetUnixSeconds() >= login_state.expires_unix_seconds())
    return responder->Respond(RenderLoginPage(
        401,
        "The sign-in was refused, took too long, or was started elsewhere."));
  const Query form = {{"grant_type", "authorization_code"},
                      {"code", query["code"]},
                      {"redirect_uri", url() + "/callback"},
                      {"code_verifier", login_state.code_verifier()}};
  CallIssuer(
      responder,
      [form, issuer = config_.authentication.issuer,
       console = config_.audit.console]() -> absl::StatusOr<Json> {
        Json issuer_responses;
        ASSIGN_OR_RETURN(const Json discovery_document, DiscoverIssuer(issuer));
        ASSIGN_OR_RETURN(
            issuer_responses["tokens"],
            RequestTokens(discovery_document, form, console.client_id,
                          console.client_secret));
        ASSIGN_OR_RETURN(issuer_responses["keys"],
                         FetchKeySet(discovery_document));
        return issuer_responses;
      },
      [this, login_state](const Json& issuer_responses) {
        return AuthenticateIdToken(issuer_responses, login_state);
      });
}

HttpResponse ConsoleAuthenticator::AuthenticateIdToken(
    const Json& issuer_responses, const v1::ConsoleLoginState& login_state) {
  const config::Console& console = config_.audit.console;
  config::Authentication expected_authentication = config_.authentication;
  expected_authentication.audience = console.client_id;
  const absl::StatusOr<VerifiedToken> verified_token = VerifyToken(
      GetStringOrEmpty(GetMemberOrNull(issuer_responses["tokens"], "id_token")),
      expected_authentication, KeySet(issuer_responses["keys"]), absl::Now());
  if (!verified_token.ok())
    return RenderLoginPage(401, verified_token.status().message());
  const Json claims = ParseJson(verified_token->claims_json).value_or(Json());
  if (GetStringOrEmpty(GetMemberOrNull(claims, "nonce")) != login_state.nonce())
    return RenderLoginPage(401, "The token is for another sign-in.");
  v1::ConsoleSession session =
      MakeSession(verified_token->principal, kSessionTtlSeconds);
  // An ID token may lack claims that the user's access tokens have. The access
  // token is for another audience and is not verified: it comes directly from
  // the issuer, and an identifier can only prevent an approval.
  for (const Json& token_claims :
       {claims, DecodeUnverifiedClaims(GetStringOrEmpty(GetMemberOrNull(
                    issuer_responses["tokens"], "access_token")))}) {
    for (const std::string& identifier : ExtractIdentifiers(token_claims)) {
      if (!absl::c_linear_search(session.identifiers(), identifier))
        session.add_identifiers(identifier);
    }
  }
  session.set_is_auditor(
      HasAnyRole(*verified_token, console.auditor_roles, config_));
  session.set_is_approver(
      HasAnyRole(*verified_token, console.approver_roles, config_));
  if (auto error_page = RecordLogin(session, GenerateCallId(absl::Now())))
    return *std::move(error_page);
  if (session.is_auditor() || session.is_approver())
    return MakeSessionRedirect(session, login_state.next());
  if (HasGroupOverage(claims))
    return RenderLoginPage(403, kGroupOverageMessage);
  return RenderLoginPage(
      403,
      "You hold neither an auditor nor an approver role. Ask the "
      "operator for one.");
}

std::optional<HttpResponse> ConsoleAuthenticator::RecordLogin(
    const v1::ConsoleSession& session, const std::string& credential_id) {
  const absl::StatusOr<bool> is_first_use =
      session_log_.RecordLogin(session, credential_id);
  if (!is_first_use.ok()) {
    LogWarning(is_first_use.status().message());
    return RenderLoginPage(
        503, "The audit log cannot record the sign-in. Try again later.");
  }
  if (*is_first_use) return std::nullopt;
  return RenderLoginPage(401,
                         "This link works once, and has already been used.");
}

void ConsoleAuthenticator::CallIssuer(
    const Responder& responder, std::function<absl::StatusOr<Json>()> request,
    std::function<HttpResponse(const Json&)> on_response) {
  if (in_flight_request_count_ >= kMaxInFlightRequests)
    return responder->Respond(RenderLoginPage(
        503, "Too many logins are in progress. Try again later."));
  ++in_flight_request_count_;
  ThreadPool::GetShared().Post(
      [this, mailbox = loop_.mailbox(), responder = responder,
       request = std::move(request),
       on_response = std::move(on_response)]() mutable {
        mailbox.Post([this, responder = std::move(responder),
                      on_response = std::move(on_response),
                      issuer_response = request()] {
          --in_flight_request_count_;
          if (!issuer_response.ok())
            LogWarning(
                absl::StrCat("A sign-in to the console failed at the issuer: ",
                             issuer_response.status().message(), "."));
          responder->Respond(
              issuer_response.ok()
                  ? on_response(*issuer_response)
                  : RenderLoginPage(502,
                                    "The issuer did not complete the sign-in. "
                                    "The audit service's log has the cause."));
        });
      });
}

HttpResponse ConsoleAuthenticator::MakeSessionRedirect(
    const v1::ConsoleSession& session, absl::string_view redirect_query) const {
  return MakeRedirect(
      absl::StrCat("./", redirect_query.empty() ? "" : "?", redirect_query),
      FormatCookie("",
                   sealer_.Seal(kConsoleSessionLabel, session,
                                {config_.audit.console.client_id, "session"}),
                   session.expires_unix_seconds() - GetUnixSeconds()));
}

absl::StatusOr<HttpResponse> ConsoleAuthenticator::LogOut(
    const v1::ConsoleSession& session) {
  RETURN_IF_ERROR(session_log_.RecordLogout(session));
  return HttpResponse{.body = "{}",
                      .headers = {{"Set-Cookie", FormatCookie("", "", 0)}}};
}

// SameSite=Lax sends the cookie when the user follows a link from another site,
// such as a chat client.
std::string ConsoleAuthenticator::FormatCookie(absl::string_view suffix,
                                               absl::string_view value,
                                               int64_t max_age_seconds) const {
  return absl::StrCat(cookie_name_, suffix, "=", value,
                      "; Max-Age=", max_age_seconds,
                      "; Path=/; HttpOnly; SameSite=Lax",
                      url().starts_with("https:") ? "; Secure" : "");
}

// `reason` is not HTML-escaped, so it must not contain user input.
HttpResponse ConsoleAuthenticator::RenderLoginPage(
    int status, absl::string_view reason,
    absl::string_view redirect_query) const {
  const std::string instructions_html =
      uses_issuer()
          ? absl::StrCat("<a href=\"sign-in?next=",
                         PercentEncode(redirect_query), "\">Sign in</a>")
          : absl::StrCat(
                "Open a sign-in link, and then load this page again. "
                "<code>postern serve</code> prints one at its start, or writes "
                "it to its credentials file. For a new link, run <code>postern "
                "audit "
                "link ",
                listener_.GetOrigin(),
                "</code>, with the server's <code>--state-dir</code> if it has "
                "one.");
  return {
      status, "text/html; charset=utf-8",
      absl::StrCat(
          R"(<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Sign in to Postern</title><h1>Postern</h1><p>)",
          reason, "<p>", instructions_html)};
}

}  // namespace postern::audit
