#ifndef POSTERN_EDGE_MCP_MCP_SERVER_H_
#define POSTERN_EDGE_MCP_MCP_SERVER_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "common/auth/sealer.h"
#include "common/config/config.h"
#include "common/json/json_text.h"
#include "edge/mcp/peer_relay.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"
#include "edge/mcp/subscriptions.h"
#include "edge/mcp/tool_call_dispatcher.h"
#include "edge/pipeline/backends.h"
#include "nlohmann/json_fwd.hpp"

namespace postern::edge {

// Implements the modern and legacy MCP protocol versions over any transport.
// Not thread-safe. Call on the event loop.
class McpServer {
 public:
  // Reference arguments must outlive this object.
  McpServer(const config::Config& config, const std::string& time_zone,
            const Sealer& sealer, Backends& backends,
            ToolCallDispatcher& tool_calls, PeerRelay& peers,
            Subscriptions& subscriptions)
      : config_(config),
        time_zone_(time_zone),
        sealer_(sealer),
        backends_(backends),
        tool_calls_(tool_calls),
        peers_(peers),
        subscriptions_(subscriptions) {}

  // Handles one HTTP body or stdio line. Calls Finish() on `writer`, possibly
  // asynchronously.
  void HandleInput(absl::string_view text, const RequestContext& context,
                   const std::shared_ptr<ResponseWriter>& writer);

  // Registers a legacy session's GET request as its notification stream, or
  // returns an error reply.
  std::optional<Reply> OpenStream(
      const RequestContext& context,
      const std::shared_ptr<ResponseWriter>& writer);

 private:
  void HandleBatch(const nlohmann::json& batch, const RequestContext& context,
                   const std::shared_ptr<ResponseWriter>& writer);
  void HandleMessage(const nlohmann::json& message,
                     const RequestContext& context,
                     const std::shared_ptr<ResponseWriter>& writer);
  // Sets the session fields of `request`, or returns an error reply.
  std::optional<Reply> ResolveSession(const RequestContext& context,
                                      Request& request) const;
  void HandleNotificationOrResponse(const nlohmann::json& message,
                                    const Request& request);
  void DispatchRequest(Request request, const RequestContext& context,
                       const std::shared_ptr<ResponseWriter>& writer);
  Reply HandleInitialize(const Request& request,
                         const RequestContext& context) const;
  Reply HandleDiscover(const Request& request) const;
  void ListTools(const Request& request, const RequestContext& context,
                 const std::shared_ptr<ResponseWriter>& writer);

  // Adds the members common to the "initialize" and "server/discover" results.
  void AddCapabilityMembers(JsonObjectWriter& result) const;

  const config::Config& config_;
  const std::string& time_zone_;
  const Sealer& sealer_;
  Backends& backends_;
  ToolCallDispatcher& tool_calls_;
  PeerRelay& peers_;
  Subscriptions& subscriptions_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_MCP_SERVER_H_
