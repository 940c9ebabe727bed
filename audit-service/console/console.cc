#include "audit-service/console/console.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/types/span.h"
#include "audit-service/approvals/approvals.h"
#include "audit-service/console/assets.h"
#include "audit-service/console/authenticator.h"
#include "audit-service/console/background_verifier.h"
#include "audit-service/query/query_service.h"
#include "audit-service/record/csv.h"
#include "audit-service/search/filter_parser.h"
#include "audit-service/search/search_index.h"
#include "audit-service/store/store.h"
#include "common/async/event_loop.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/http/http_server.h"
#include "common/http/origin_check.h"
#include "common/http/url_query.h"
#include "common/json/json.h"
#include "common/json/json_text.h"

namespace postern::audit {
namespace {

constexpr uint32_t kRecordsPerPage = 50;

HttpHeaders GetSecurityHeaders() {
  return {{"Content-Security-Policy",
           "default-src 'self'; img-src data:; base-uri 'none'; form-action "
           "'self'; frame-ancestors 'none'"},
          {"X-Content-Type-Options", "nosniff"},
          {"Referrer-Policy", "same-origin"},
          {"Cross-Origin-Resource-Policy", "same-origin"},
          {"Cache-Control", "no-store"}};
}

HttpResponse MakeErrorResponse(const absl::Status& status) {
  static const auto& kHttpStatusByCode = *new std::map<absl::StatusCode, int>{
      {absl::StatusCode::kInvalidArgument, 400},
      {absl::StatusCode::kUnauthenticated, 401},
      {absl::StatusCode::kPermissionDenied, 403},
      {absl::StatusCode::kNotFound, 404}};
  const auto code = kHttpStatusByCode.find(status.code());
  return {
      .status = code == kHttpStatusByCode.end() ? 503 : code->second,
      .body = JsonObjectWriter().AddString("error", status.message()).Finish()};
}

absl::Status RequireRole(bool has_role, const char* role) {
  return has_role ? absl::OkStatus()
                  : absl::PermissionDeniedError(
                        absl::StrCat("This needs an ", role, " role."));
}

const char* GetContentType(absl::string_view file) {
  if (absl::EndsWith(file, ".js")) return "text/javascript; charset=utf-8";
  return absl::EndsWith(file, ".css") ? "text/css; charset=utf-8"
                                      : "text/html; charset=utf-8";
}

Approver GetApprover(const v1::ConsoleSession& session) {
  return {session.principal(),
          {session.identifiers().begin(), session.identifiers().end()}};
}

absl::StatusOr<v1::SearchRequest> BuildSearchRequest(
    const v1::ConsoleSession& session, const Query& query) {
  RETURN_IF_ERROR(RequireRole(session.is_auditor(), "auditor"));
  v1::SearchRequest request;
  request.set_reader(session.principal());
  ASSIGN_OR_RETURN(*request.mutable_filter(), ParseFilter(query, absl::Now()));
  return request;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Console>> Console::Start(
    EventLoop& loop, const config::Config& config, const std::string& state_dir,
    const HttpListener& listener, AuditQueryService& query_service,
    BackgroundVerifier& background_verifier) {
  ASSIGN_OR_RETURN(
      std::unique_ptr<ConsoleAuthenticator> authenticator,
      ConsoleAuthenticator::Create(loop, config, state_dir, listener,
                                   query_service.store()));
  std::unique_ptr<Console> console(
      new Console(loop, config, listener, query_service, background_verifier));
  console->authenticator_ = std::move(authenticator);
  return console;
}

Console::Console(EventLoop& loop, const config::Config& config,
                 const HttpListener& listener, AuditQueryService& query_service,
                 BackgroundVerifier& background_verifier)
    : config_(config),
      listener_(listener),
      query_service_(query_service),
      background_verifier_(background_verifier),
      server_(
          loop, listener,
          [this](const HttpRequest& request, const Responder& responder) {
            RouteRequest(request, responder);
          },
          GetSecurityHeaders()) {}

void Console::RouteRequest(const HttpRequest& request,
                           const Responder& responder) {
  if (!IsSameOriginRequest(request, GetConsoleUrl(config_, listener_), "/api/"))
    return responder->Respond(MakeErrorResponse(absl::PermissionDeniedError(
        "The request is from another site, or its Host is not that of "
        "runtime.audit.console.public-url.")));
  const std::string route = absl::StrCat(request.method(), " ", request.path());
  if (route == "GET /sign-in")
    return authenticator_->StartLogin(request, responder);
  if (route == "GET /callback")
    return authenticator_->CompleteLogin(request, responder);
  const absl::StatusOr<v1::ConsoleSession> session =
      authenticator_->GetSession(request);
  if (!session.ok()) {
    const absl::Status& status = session.status();
    return responder->Respond(route == "GET /" &&
                                      absl::IsUnauthenticated(status)
                                  ? authenticator_->RenderLoginPage(
                                        401, status.message(), request.query())
                                  : MakeErrorResponse(status));
  }
  AuthenticatedRequest authenticated_request{
      *session, ParseQuery(request.query()), request.body().value_or("")};
  if (route == "GET /api/export") {
    if (const absl::Status status =
            StartExport(authenticated_request, responder);
        !status.ok())
      responder->Respond(MakeErrorResponse(status));
    return;
  }
  absl::StatusOr<HttpResponse> response =
      HandleRoute(route, authenticated_request);
  responder->Respond(response.ok() ? *std::move(response)
                                   : MakeErrorResponse(response.status()));
}

absl::StatusOr<HttpResponse> Console::HandleRoute(
    absl::string_view route, AuthenticatedRequest& authenticated_request) {
  static const auto& kRoutes =
      *new std::map<absl::string_view, absl::StatusOr<std::string> (Console::*)(
                                           AuthenticatedRequest&)>{
          {"GET /api/records", &Console::HandleRecords},
          {"GET /api/overview", &Console::HandleOverview},
          {"GET /api/rules", &Console::HandleRules},
          {"GET /api/waiting", &Console::HandlePendingApprovals},
          {"POST /api/answer", &Console::HandleApprovalResponse}};
  if (const auto it = kRoutes.find(route); it != kRoutes.end()) {
    ASSIGN_OR_RETURN(std::string json,
                     (this->*it->second)(authenticated_request));
    return HttpResponse{.body = std::move(json)};
  }
  if (route == "POST /api/sign-out")
    return authenticator_->LogOut(authenticated_request.session);
  if (route == "GET /api/me")
    return HttpResponse{
        .body =
            JsonObjectWriter()
                .AddString("principal",
                           authenticated_request.session.principal())
                .AddBool("auditor", authenticated_request.session.is_auditor())
                .AddBool("approver",
                         authenticated_request.session.is_approver())
                .Finish()};
  for (const Asset& asset : GetConsoleAssets()) {
    if (route ==
        absl::StrCat("GET /", asset.name == "index.html" ? "" : asset.name))
      return HttpResponse{200, GetContentType(asset.name),
                          std::string(asset.content)};
  }
  return absl::NotFoundError("There is no such page.");
}

absl::Status Console::RecordLogAccess(
    const AuthenticatedRequest& authenticated_request, const char* tool,
    const std::string& arguments_json) {
  return query_service_.RecordLogAccess(
      authenticated_request.session.principal(), tool, arguments_json);
}

absl::StatusOr<std::string> Console::HandleRecords(
    AuthenticatedRequest& authenticated_request) {
  ASSIGN_OR_RETURN(v1::SearchRequest request,
                   BuildSearchRequest(authenticated_request.session,
                                      authenticated_request.query));
  request.set_newest_first(true);
  request.set_limit(kRecordsPerPage);
  if (int64_t before_seq = 0;
      absl::SimpleAtoi(authenticated_request.query["before"], &before_seq))
    request.set_before_seq(before_seq);
  ASSIGN_OR_RETURN(const v1::SearchResponse page,
                   query_service_.Search(request));
  // Records are sent as strings, so that the browser does not round large
  // numbers and a corrupt record does not invalidate the whole response.
  std::vector<std::string> lines;
  for (const absl::string_view line :
       absl::StrSplit(page.json_lines(), '\n', absl::SkipEmpty()))
    lines.push_back(ToJsonString(line));
  return JsonObjectWriter()
      .AddRaw("lines", ToJsonArray(lines))
      .AddNumber("before", page.stop_seq())
      .Finish();
}

absl::StatusOr<std::string> Console::HandleOverview(
    AuthenticatedRequest& authenticated_request) {
  ASSIGN_OR_RETURN(const v1::SearchRequest request,
                   BuildSearchRequest(authenticated_request.session,
                                      authenticated_request.query));
  RETURN_IF_ERROR(RecordLogAccess(authenticated_request, "audit_search",
                                  DescribeFilter(request.filter())));
  ASSIGN_OR_RETURN(const ActivityHistogram activity,
                   query_service_.index().CountActivity(request.filter()));
  std::vector<std::string> buckets;
  buckets.reserve(activity.buckets.size());
  for (const auto& bucket : activity.buckets)
    buckets.push_back(ToJsonArray(absl::MakeSpan(bucket).subspan(1)));
  return JsonObjectWriter()
      .AddNumber("first_second", activity.first_second)
      .AddNumber("seconds_per_span", activity.seconds_per_bucket)
      .AddRaw("spans", ToJsonArray(buckets))
      .AddRaw("chain", background_verifier_.PollResult(absl::StrCat(
                           authenticated_request.session.id(), ":",
                           authenticated_request.query["page_id"])))
      .Finish();
}

absl::StatusOr<std::string> Console::HandleRules(
    AuthenticatedRequest& authenticated_request) {
  RETURN_IF_ERROR(
      RequireRole(authenticated_request.session.is_auditor(), "auditor"));
  const std::string& digest = authenticated_request.query["digest"];
  ASSIGN_OR_RETURN(std::string rules,
                   std::ranges::all_of(digest, absl::ascii_isxdigit)
                       ? query_service_.store().FindRules(digest)
                       : "");
  if (rules.empty())
    return absl::NotFoundError("No rules are stored for this digest.");
  RETURN_IF_ERROR(
      RecordLogAccess(authenticated_request, "audit_rules",
                      JsonObjectWriter().AddString("digest", digest).Finish()));
  return rules;
}

absl::StatusOr<std::string> Console::HandlePendingApprovals(
    AuthenticatedRequest& authenticated_request) {
  ASSIGN_OR_RETURN(const std::vector<v1::Record> approval_requests,
                   query_service_.approvals().ListPending(absl::Now()));
  if (!approval_requests.empty())
    RETURN_IF_ERROR(RecordLogAccess(authenticated_request, "audit_waiting"));
  std::vector<std::string> items;
  for (const v1::Record& approval_request : approval_requests) {
    const absl::StatusOr<std::string> text =
        query_service_.GetPromptText(approval_request);
    // The prompt was encrypted with an earlier key.
    if (!text.ok()) continue;
    items.push_back(
        JsonObjectWriter()
            .AddString("id", approval_request.approval_id())
            .AddString("question", *text)
            .AddNumber("expires", approval_request.expires_unix_seconds())
            .AddBool("is_own",
                     IsSelfApproval(approval_request,
                                    GetApprover(authenticated_request.session)))
            .Finish());
  }
  return ToJsonArray(items);
}

absl::StatusOr<std::string> Console::HandleApprovalResponse(
    AuthenticatedRequest& authenticated_request) {
  RETURN_IF_ERROR(
      RequireRole(authenticated_request.session.is_approver(), "approver"));
  const Json body = ParseJson(authenticated_request.body).value_or(Json());
  const std::string id(GetStringOrEmpty(GetMemberOrNull(body, "id")));
  if (id.empty() || !GetMemberOrNull(body, "approve").is_boolean())
    return absl::InvalidArgumentError(
        "Send the approval's \"id\", and \"approve\" as true or false.");
  RETURN_IF_ERROR(query_service_.approvals().RecordResponse(
      id, body["approve"], GetApprover(authenticated_request.session),
      v1::APPROVAL_CHANNEL_CONSOLE, absl::Now()));
  return "{}";
}

absl::Status Console::StartExport(AuthenticatedRequest& authenticated_request,
                                  const Responder& responder) {
  ASSIGN_OR_RETURN(v1::SearchRequest request,
                   BuildSearchRequest(authenticated_request.session,
                                      authenticated_request.query));
  RETURN_IF_ERROR(RecordLogAccess(authenticated_request, "audit_export",
                                  DescribeFilter(request.filter())));
  ASSIGN_OR_RETURN(const Store::Extent extent,
                   query_service_.store().GetExtent());
  request.set_before_seq(extent.last_seq + 1);
  const bool is_csv = authenticated_request.query["format"] == "csv";
  responder->StartBody(
      {200,
       is_csv ? "text/csv; charset=utf-8" : "application/jsonl",
       is_csv ? FormatCsvHeader() : "",
       {{"Content-Disposition",
         absl::StrCat("attachment; filename=postern-audit.",
                      is_csv ? "csv" : "jsonl")}}});
  ContinueExport(std::move(request), is_csv, responder);
  return absl::OkStatus();
}

void Console::ContinueExport(v1::SearchRequest request, bool is_csv,
                             const Responder& responder) {
  const absl::StatusOr<v1::SearchResponse> page =
      query_service_.index().Search(request);
  if (!page.ok()) return responder->Abort();
  request.set_after_seq(page->stop_seq());
  responder->SendChunk(
      is_csv ? FormatCsvRows(page->json_lines()) : page->json_lines(),
      [this, request, is_csv, responder] {
        request.after_seq() > 0 ? ContinueExport(request, is_csv, responder)
                                : responder->EndBody();
      });
}

}  // namespace postern::audit
