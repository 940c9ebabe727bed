#ifndef POSTERN_EDGE_MCP_RESPONSE_WRITER_H_
#define POSTERN_EDGE_MCP_RESPONSE_WRITER_H_

#include <optional>
#include <string>

#include "common/async/event_loop.h"
#include "proto/policy/v1/policy.pb.h"

// The interface between a transport and the MCP server.
namespace postern::edge {

// Transport-level metadata of an incoming message.
struct RequestContext {
  policy::v1::Caller caller;
  bool is_http = false;
  // From the reply to "initialize".
  std::string session_token;
  // MCP-Protocol-Version, Mcp-Method and Mcp-Name.
  std::optional<std::string> version_header;
  std::optional<std::string> method_header;
  std::optional<std::string> name_header;
  std::string traceparent_header;
};

struct Reply {
  int http_status = 200;
  // One JSON-RPC message, or empty if the response has no body.
  std::string message;
  // Set for "initialize".
  std::string session_token;
};

// Writes the response to one incoming message.
class ResponseWriter {
 public:
  virtual ~ResponseWriter() = default;

  // Sends a request or notification ahead of the reply.
  virtual void Send(std::string message) = 0;
  // Sends `reply`. Must be called exactly once, after any Send().
  virtual void Finish(Reply reply) = 0;
  // Runs `task` if the client disconnects before Finish().
  virtual void OnDisconnect(Task task) = 0;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_RESPONSE_WRITER_H_
