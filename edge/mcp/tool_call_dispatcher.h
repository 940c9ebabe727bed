#ifndef POSTERN_EDGE_MCP_TOOL_CALL_DISPATCHER_H_
#define POSTERN_EDGE_MCP_TOOL_CALL_DISPATCHER_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"
#include "edge/pipeline/pipeline.h"
#include "nlohmann/json_fwd.hpp"

namespace postern::edge {

// Passes tools/call requests to the pipeline, and routes later messages for an
// in-flight call: its cancellation and its approval response. These messages
// are matched only within the call's own session.
class ToolCallDispatcher {
 public:
  explicit ToolCallDispatcher(CallPipeline& pipeline) : pipeline_(pipeline) {}

  void Start(Request request, const RequestContext& context,
             const std::shared_ptr<ResponseWriter>& writer);

  // Both methods return true if `id` matches an in-flight call or pending
  // prompt.
  bool Cancel(const std::string& session_id, const std::string& id);
  bool OnApprovalResponse(const std::string& session_id, const std::string& id,
                          ApprovalResponse response);

  // Cancels all pending and future approval prompts. Call when no response can
  // arrive.
  void CancelApprovalPrompts();

 private:
  struct InFlightCall;
  using Key = std::pair<std::string, std::string>;  // Session and message id.

  void SendApprovalPrompt(const std::shared_ptr<InFlightCall>& call_state,
                          const std::string& prompt);
  void Finish(InFlightCall& call_state, const CallReply& reply);

  CallPipeline& pipeline_;
  absl::flat_hash_map<Key, std::shared_ptr<InFlightCall>> calls_;
  absl::flat_hash_map<Key, std::shared_ptr<InFlightCall>> pending_prompts_;
  bool is_prompting_enabled_ = true;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_TOOL_CALL_DISPATCHER_H_
