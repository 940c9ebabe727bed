#ifndef POSTERN_EDGE_MCP_PROTOCOL_H_
#define POSTERN_EDGE_MCP_PROTOCOL_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "common/json/json_text.h"
#include "edge/call/messages.h"
#include "edge/mcp/response_writer.h"
#include "nlohmann/json_fwd.hpp"

// Stateless MCP validation and serialization. "Modern" is protocol version
// 2026-07-28, which has no sessions; "legacy" versions start a session with
// "initialize".
namespace postern::edge {

inline constexpr char kModernVersion[] = "2026-07-28";
// The only protocol version that supports JSON-RPC batches.
inline constexpr char kBatchingVersion[] = "2025-03-26";
// The key of the approval prompt in inputRequests and inputResponses.
inline constexpr char kApprovalKey[] = "approval";

// A request that has been validated for its protocol version.
struct Request {
  std::string id;  // JSON text.
  absl::string_view method;
  const nlohmann::json& params;
  bool is_modern = false;
  bool supports_elicitation = false;
  std::string client;
  // Scope of JSON-RPC request ids for cancellation. nullopt for MCP 2026-07-28
  // over HTTP.
  std::optional<std::string> session_id;
};

bool IsModernRequest(const nlohmann::json& params,
                     const RequestContext& context);

// Validates a modern request and sets the client fields of `request`, or
// returns an error reply.
std::optional<Reply> CheckModernRequest(const RequestContext& context,
                                        Request& request);

bool IsLegacyVersion(absl::string_view version, bool is_http);

// Returns the protocol version for the "initialize" response.
std::string NegotiateLegacyVersion(absl::string_view requested_version,
                                   bool is_http);

// Returns true if the client's `capabilities` include form elicitation.
bool SupportsFormElicitation(const nlohmann::json& capabilities);

// Returns "name/version" from `client_info`, for the audit log.
std::string FormatClientInfo(const nlohmann::json& client_info);

// Returns the request's unvalidated W3C traceparent, or an empty string.
absl::string_view GetTraceParent(const nlohmann::json& params,
                                 const RequestContext& context);

// Returns the trace id in `trace_parent`, or an empty string.
std::string ExtractTraceId(absl::string_view trace_parent);

// Returns the four standard fields of `trace_parent`, which are safe to forward
// to the other services, or an empty string if they are malformed.
std::string SanitizeTraceParent(absl::string_view trace_parent);

// Adds the members "method" and "params" of an approval request to `request`.
// `escaped_prompt` is JSON-escaped without enclosing quotes.
void AddElicitationMembers(absl::string_view escaped_prompt,
                           JsonObjectWriter& request);

// Returns kApproved only if the action is "accept" and "approve" is true.
ApprovalResponse ParseApprovalResponse(
    const nlohmann::json& elicitation_result);

// Returns a JSON object with the server's name, version and optional
// `description`.
std::string BuildServerInfo(absl::string_view description = "");

// Returns a JSON array of the modern protocol versions.
std::string BuildSupportedVersionsJson();

// Adds the last members of a complete modern result to `result`, with cache
// hints if `is_cacheable`.
void AddModernResultMembers(bool is_cacheable, JsonObjectWriter& result);

// Copies the text and the structured content of `reply` only once.
Reply MakeToolCallReply(absl::string_view id, bool is_modern,
                        const CallReply& reply);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_PROTOCOL_H_
