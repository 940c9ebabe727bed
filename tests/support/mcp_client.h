#ifndef POSTERN_TESTS_SUPPORT_MCP_CLIENT_H_
#define POSTERN_TESTS_SUPPORT_MCP_CLIENT_H_

#include <map>
#include <ostream>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "common/json/json.h"

namespace postern::test {

// HTTP headers by name. An empty value omits the header.
using Headers = std::map<std::string, std::string>;

struct HttpReply {
  int status = 0;  // 0 if no response was received.
  std::string body;
  Headers headers;  // Keyed by lower-case name.

  Json json() const;
};

HttpReply SendHttpRequest(const std::string& method, const std::string& url,
                          const std::string& body = "",
                          const Headers& headers = {},
                          absl::Duration timeout = absl::Seconds(60));

// The response to a tools/call request.
struct ToolReply {
  Json message;

  // Returns true if the response is a complete result without an error.
  bool ok() const;
  bool is_approval_prompt() const;
  // Returns the text of the result, the approval prompt or the protocol error.
  std::string text() const;
  // Returns structuredContent if present, otherwise text() as JSON.
  Json data() const;
  Json rows() const;
  // Returns a typed tool's error.type, or "none" on success.
  std::string error_type() const;
  // Returns the value of the first row, which must have a single column.
  Json value() const;
};

std::ostream& operator<<(std::ostream& out, const ToolReply& reply);

// Returns an MCP 2026-07-28 request that declares the elicitation capability.
Json MakeModernRequest(const std::string& method, Json params = Json::object());

// An MCP 2026-07-28 client over HTTP. Thread-safe.
class McpClient {
 public:
  std::string url;
  // Bearer token. If empty, no Authorization header is sent.
  std::string token;

  // Returns a copy of this client that uses `other_token`.
  McpClient CloneWithToken(std::string other_token) const {
    return {url, std::move(other_token)};
  }

  // Posts `request` with the MCP headers derived from it. `overrides` takes
  // precedence over those headers.
  HttpReply Post(const Json& request, const Headers& overrides = {},
                 absl::Duration timeout = absl::Seconds(60)) const;

  ToolReply Call(const std::string& tool, const Json& arguments) const;
  // Like Call(), but `arguments` is JSON text, which is sent as written.
  ToolReply CallToolWithRawJson(const std::string& tool,
                                const std::string& arguments) const;
  ToolReply Select(const std::string& sql) const;
  ToolReply Mutate(const std::string& sql) const;

  // These two methods resend a call with a response to `approval_prompt`.
  ToolReply RespondToApproval(const std::string& tool, const Json& arguments,
                              const ToolReply& approval_prompt,
                              const std::string& action = "accept",
                              const Json& approve = true) const;
  ToolReply RespondToSqlApproval(const std::string& sql,
                                 const ToolReply& approval_prompt,
                                 const std::string& action,
                                 const Json& approve = true) const;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_MCP_CLIENT_H_
