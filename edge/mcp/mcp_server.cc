#include "edge/mcp/mcp_server.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/auth/seal_label.h"
#include "common/base/limits.h"
#include "common/base/suggestions.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"
#include "common/json/json_placeholder.h"
#include "common/json/json_text.h"
#include "common/rpc/methods.h"
#include "edge/call/clients.h"
#include "edge/call/failures.h"
#include "edge/call/messages.h"
#include "edge/mcp/batch_response_writer.h"
#include "edge/mcp/json_rpc.h"
#include "edge/mcp/prompts_and_resources.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"
#include "edge/pipeline/backends.h"
#include "proto/edge/v1/seals.pb.h"

namespace postern::edge {
namespace {

constexpr size_t kSessionIdBytes = 16;
constexpr char kFirstVersionWithElicitation[] = "2025-06-18";

Reply MakeInvalidRequestReply(absl::string_view id,
                              absl::string_view error_message) {
  return MakeErrorReply(400, id, ErrorCode::kInvalidRequest, error_message);
}

std::string SerializeId(const Json& id) {
  return id.is_string() || id.is_number_integer() ? id.dump() : "";
}

// Returns an error message, or null if `message` is a well-formed request,
// notification or response.
const char* ValidateMessage(const Json& message, bool has_valid_id) {
  if (GetStringOrEmpty(GetMemberOrNull(message, "jsonrpc")) != "2.0") {
    return R"(A message is an object with "jsonrpc": "2.0".)";
  }
  if (message.contains("error")) return nullptr;
  if (message.contains("id") && !has_valid_id) {
    return "The id must be a string or an integer.";
  }
  if (message.contains("result") && has_valid_id) return nullptr;
  if (GetStringOrEmpty(GetMemberOrNull(message, "method")).empty()) {
    return R"(A request needs a string "method".)";
  }
  const Json& params = GetMemberOrNull(message, "params");
  return params.is_null() || params.is_object()
             ? nullptr
             : R"("params" must be an object.)";
}

}  // namespace

void McpServer::AddCapabilityMembers(JsonObjectWriter& result) const {
  JsonObjectWriter tools;
  // Without a config, the tools never change.
  if (!config_.exposes_whole_database) tools.AddBool("listChanged", true);
  result
      .AddRaw("capabilities", JsonObjectWriter()
                                  .AddRaw("tools", tools.Finish())
                                  .AddRaw("resources", "{}")
                                  .AddRaw("prompts", "{}")
                                  .Finish())
      .AddString("instructions", BuildInstructions(config_, time_zone_));
}

std::optional<Reply> McpServer::OpenStream(
    const RequestContext& context,
    const std::shared_ptr<ResponseWriter>& writer) {
  const Json empty_params;
  Request request{.params = empty_params};
  std::optional<Reply> error = ResolveSession(context, request);
  if (!error.has_value()) subscriptions_.AddStream(*request.session_id, writer);
  return error;
}

void McpServer::HandleInput(absl::string_view text,
                            const RequestContext& context,
                            const std::shared_ptr<ResponseWriter>& writer) {
  const absl::StatusOr<Json> message =
      ParseJson(text, config_.server_limits.max_json_depth);
  if (!message.ok()) {
    return writer->Finish(
        MakeErrorReply(400, "", ErrorCode::kParseError,
                       absl::StrCat("The message is not valid JSON: ",
                                    message.status().message(), ".")));
  }
  message->is_array() ? HandleBatch(*message, context, writer)
                      : HandleMessage(*message, context, writer);
}

void McpServer::HandleBatch(const Json& batch, const RequestContext& context,
                            const std::shared_ptr<ResponseWriter>& writer) {
  v1::Session session;
  sealer_.Open(kSessionLabel, context.session_token,
               {context.caller.principal()}, session);
  if (session.protocol_version() != kBatchingVersion ||
      context.version_header.value_or(kBatchingVersion) != kBatchingVersion) {
    return writer->Finish(MakeInvalidRequestReply(
        "", absl::StrCat("Only a session of revision ", kBatchingVersion,
                         " supports batches. Send one message at a time.")));
  }
  if (batch.empty() || batch.size() > kMaxBatchMessages) {
    return writer->Finish(MakeInvalidRequestReply(
        "", absl::StrCat("A batch must contain 1 to ", kMaxBatchMessages,
                         " messages.")));
  }
  const std::shared_ptr<ResponseWriter> batch_writer =
      MakeBatchResponseWriter(writer, batch.size());
  for (const Json& message : batch) {
    if (GetStringOrEmpty(GetMemberOrNull(message, "method")) == "initialize") {
      batch_writer->Finish(
          MakeInvalidRequestReply(SerializeId(GetMemberOrNull(message, "id")),
                                  "A batch cannot contain \"initialize\"."));
    } else {
      HandleMessage(message, context, batch_writer);
    }
  }
}

void McpServer::HandleMessage(const Json& message,
                              const RequestContext& context,
                              const std::shared_ptr<ResponseWriter>& writer) {
  Request request{
      .id = SerializeId(GetMemberOrNull(message, "id")),
      .method = GetStringOrEmpty(GetMemberOrNull(message, "method")),
      .params = GetMemberOrNull(message, "params")};
  if (const char* error_message =
          ValidateMessage(message, !request.id.empty())) {
    return writer->Finish(MakeInvalidRequestReply(request.id, error_message));
  }
  const bool is_one_way = request.id.empty() || request.method.empty();
  request.is_modern = IsModernRequest(request.params, context);
  // stdio has one client, so all its messages share a session.
  if (!context.is_http) request.session_id = "";
  if (!request.is_modern && !is_one_way && request.method == "initialize") {
    return writer->Finish(HandleInitialize(request, context));
  }
  std::optional<Reply> error;
  if (!request.is_modern) {
    error = ResolveSession(context, request);
  } else if (!is_one_way) {
    error = CheckModernRequest(context, request);
  }
  if (error.has_value()) return writer->Finish(*std::move(error));
  if (!is_one_way) return DispatchRequest(std::move(request), context, writer);
  HandleNotificationOrResponse(message, request);
  writer->Finish({.http_status = 202});
}

std::optional<Reply> McpServer::ResolveSession(const RequestContext& context,
                                               Request& request) const {
  v1::Session session;
  const bool is_session_valid =
      sealer_.Open(kSessionLabel, context.session_token,
                   {context.caller.principal()}, session);
  request.supports_elicitation = session.supports_elicitation();
  request.client = session.client();
  if (!context.is_http) return std::nullopt;
  if (!IsLegacyVersion(context.version_header.value_or(kBatchingVersion),
                       /*is_http=*/true)) {
    return MakeInvalidRequestReply(
        request.id,
        "Unsupported MCP-Protocol-Version. Send the one that "
        "\"initialize\" answered with.");
  }
  if (context.session_token.empty()) {
    return MakeInvalidRequestReply(
        request.id,
        absl::StrCat(
            "The Mcp-Session-Id header is missing. Send \"initialize\" "
            "first, or use protocol ",
            kModernVersion, ", which needs no session."));
  }
  if (!is_session_valid) {
    return MakeErrorReply(
        404, request.id, ErrorCode::kInvalidRequest,
        "The session is not known. Send \"initialize\" again.");
  }
  request.session_id = session.id();
  return std::nullopt;
}

void McpServer::HandleNotificationOrResponse(const Json& message,
                                             const Request& request) {
  if (!request.session_id.has_value()) return;
  if (request.method.empty()) {
    peers_.RelayApprovalResponse(
        *request.session_id, request.id,
        message.contains("error")
            ? ApprovalResponse::kDeclined
            : ParseApprovalResponse(GetMemberOrNull(message, "result")));
  } else if (request.method == "notifications/cancelled") {
    const std::string id =
        SerializeId(GetMemberOrNull(request.params, "requestId"));
    peers_.CancelCall(*request.session_id, id);
    if (request.session_id->empty()) subscriptions_.Cancel(id);
  }
}

void McpServer::DispatchRequest(Request request, const RequestContext& context,
                                const std::shared_ptr<ResponseWriter>& writer) {
  if (request.method == "tools/call") {
    tool_calls_.Start(std::move(request), context, writer);
  } else if (request.method == "tools/list") {
    ListTools(request, context, writer);
  } else if (request.method == "ping" && !request.is_modern) {
    writer->Finish({.message = BuildResultMessage(request.id, "{}")});
  } else if (request.method == "subscriptions/listen" && request.is_modern) {
    subscriptions_.Listen(request, writer);
  } else if (request.method == "server/discover" && request.is_modern) {
    writer->Finish(HandleDiscover(request));
  } else if (std::optional<Reply> reply = HandlePromptOrResourceRequest(
                 request, BuildInstructions(config_, time_zone_))) {
    writer->Finish(*std::move(reply));
  } else {
    // In legacy protocol versions, HTTP 404 means that the session has expired.
    writer->Finish(MakeErrorReply(
        request.is_modern ? 404 : 200, request.id, ErrorCode::kMethodNotFound,
        absl::StrCat("Unknown method ", Quote(request.method),
                     ". This server offers tools, resources and prompts.")));
  }
}

Reply McpServer::HandleInitialize(const Request& request,
                                  const RequestContext& context) const {
  const Json& version = GetMemberOrNull(request.params, "protocolVersion");
  if (!version.is_string()) {
    return MakeErrorReply(200, request.id, ErrorCode::kInvalidParams,
                          R"("initialize" needs a string "protocolVersion".)");
  }
  v1::Session session;
  session.set_id(GenerateRandomHex(kSessionIdBytes));
  session.set_protocol_version(
      NegotiateLegacyVersion(GetStringOrEmpty(version), context.is_http));
  session.set_supports_elicitation(
      session.protocol_version() >= kFirstVersionWithElicitation &&
      SupportsFormElicitation(GetMemberOrNull(request.params, "capabilities")));
  session.set_client(
      FormatClientInfo(GetMemberOrNull(request.params, "clientInfo")));
  JsonObjectWriter result;
  result.AddString("protocolVersion", session.protocol_version())
      .AddRaw("serverInfo", BuildServerInfo(config_.instructions));
  AddCapabilityMembers(result);
  return {.message = BuildResultMessage(request.id, result.Finish()),
          .session_token = sealer_.Seal(kSessionLabel, session,
                                        {context.caller.principal()})};
}

Reply McpServer::HandleDiscover(const Request& request) const {
  JsonObjectWriter result;
  result.AddRaw("supportedVersions", BuildSupportedVersionsJson());
  AddCapabilityMembers(result);
  AddModernResultMembers(/*is_cacheable=*/true, result);
  return {.message = BuildResultMessage(request.id, result.Finish())};
}

void McpServer::ListTools(const Request& request, const RequestContext& context,
                          const std::shared_ptr<ResponseWriter>& writer) {
  if (!GetMemberOrNull(request.params, "cursor").is_null()) {
    return writer->Finish(
        MakeErrorReply(200, request.id, ErrorCode::kInvalidParams,
                       "The list has one page. Leave out \"cursor\"."));
  }
  policy::v1::ListToolsRequest list_request;
  *list_request.mutable_caller() = context.caller;
  list_request.set_config_version(config_.version);
  backends_.dialer.Call(
      backends_.policy.replicas(), policy::v1::kListTools, list_request,
      kServiceTimeout,
      [writer, id = request.id,
       is_modern = request.is_modern](const auto& tools) {
        if (!tools.ok()) {
          return writer->Finish(
              MakeErrorReply(200, id, ErrorCode::kInternalError,
                             MakePolicyUnavailableFailure().message()));
        }
        JsonObjectWriter result;
        result.AddRaw("tools", kJsonPlaceholder);
        if (is_modern) AddModernResultMembers(/*is_cacheable=*/true, result);
        writer->Finish({.message = SubstitutePlaceholders(
                            BuildResultMessage(id, result.Finish()),
                            {tools->tools_json()})});
      });
}

}  // namespace postern::edge
