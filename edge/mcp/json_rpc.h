#ifndef POSTERN_EDGE_MCP_JSON_RPC_H_
#define POSTERN_EDGE_MCP_JSON_RPC_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/json/json_text.h"
#include "edge/mcp/response_writer.h"

// Writes JSON-RPC messages. An `id` is JSON text; empty if it is not known.
namespace postern::edge {

enum class ErrorCode : int16_t {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kInternalError = -32603,
  kResourceNotFound = -32002,  // Legacy protocol versions only.
  kHeaderMismatch = -32020,
  kMissingCapability = -32021,
  kUnsupportedVersion = -32022,
};

// Returns a writer with the members "jsonrpc" and, unless it is empty, "id".
JsonObjectWriter StartMessage(absl::string_view id);

// Returns a JSON-RPC response. `result_json` is an object.
std::string BuildResultMessage(absl::string_view id,
                               absl::string_view result_json);

// Returns a JSON-RPC notification. `params_json` is an object.
std::string BuildNotificationMessage(absl::string_view method,
                                     absl::string_view params_json);

// Returns the notification that the request `id` is cancelled.
std::string BuildCancellationMessage(absl::string_view id);

// Returns a JSON-RPC error. `escaped_text` is JSON-escaped without enclosing
// quotes; `data_json` may be empty.
std::string BuildErrorMessage(absl::string_view id, ErrorCode code,
                              absl::string_view escaped_text,
                              absl::string_view data_json = "");

Reply MakeErrorReply(int http_status, absl::string_view id, ErrorCode code,
                     absl::string_view text, absl::string_view data_json = "");

Reply MakeRequestTooLargeReply(const ServerLimits& limits);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_JSON_RPC_H_
