#ifndef POSTERN_EDGE_MCP_PEER_RELAY_H_
#define POSTERN_EDGE_MCP_PEER_RELAY_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/async/event_loop.h"
#include "common/flags/grpc_server_options.h"
#include "common/rpc/dialer.h"
#include "common/rpc/discovery.h"
#include "common/rpc/server.h"
#include "edge/mcp/tool_call_dispatcher.h"
#include "proto/edge/v1/edge.pb.h"

namespace postern::edge {

// Routes a legacy client's approval response or cancellation to its call.
// Behind a load balancer the call may be in flight on any edge, so a message
// with no local match is broadcast to all peers.
class PeerRelay {
 public:
  // Reference arguments must outlive this object.
  PeerRelay(rpc::Dialer& dialer, const std::vector<std::string>& addresses,
            ToolCallDispatcher& tool_calls);

  // Do not call Listen() or Shutdown() from an event loop task.
  absl::Status Listen(const GrpcServerOptions& server_options) {
    return server_.Listen(server_options);
  }
  void Shutdown() { server_.Shutdown(); }

  void CancelCall(const std::string& session_id, const std::string& id) {
    DeliverMessage(session_id, id, v1::RELAY_ACTION_CANCEL_CALL);
  }
  void RelayApprovalResponse(const std::string& session_id,
                             const std::string& id, ApprovalResponse response);

 private:
  void DeliverMessage(const std::string& session_id, const std::string& id,
                      v1::RelayAction action);
  bool DeliverLocally(const v1::RelayRequest& message);

  rpc::Dialer& dialer_;
  ToolCallDispatcher& tool_calls_;
  rpc::Discovery discovery_;
  rpc::Server server_;
  int in_flight_relay_count_ = 0;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_PEER_RELAY_H_
