#ifndef POSTERN_EDGE_MCP_SUBSCRIPTIONS_H_
#define POSTERN_EDGE_MCP_SUBSCRIPTIONS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"

namespace postern::edge {

// Tracks the clients subscribed to tool list changes. Not thread-safe. Call on
// the event loop.
class Subscriptions {
 public:
  // Registers a modern subscriptions/listen request, whose response stream
  // stays open.
  void Listen(const Request& request,
              const std::shared_ptr<ResponseWriter>& writer);

  // Registers the notification stream of a legacy session, replacing any
  // previous stream.
  void AddStream(const std::string& session_id,
                 const std::shared_ptr<ResponseWriter>& writer);

  // Ends the listen request `id` on stdio, if there is one.
  void Cancel(const std::string& id);

  void NotifyToolsChanged() const;

  void CloseAllListeners();

 private:
  struct Listener {
    std::shared_ptr<ResponseWriter> writer;
    std::string id;  // Request id; empty for a legacy stream.
    bool is_subscribed_to_tools = true;
  };

  void AddListener(const std::string& key, Listener listener);
  void CloseListener(const std::string& key);

  absl::flat_hash_map<std::string, Listener> listeners_;
  uint64_t last_listener_id_ = 0;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_SUBSCRIPTIONS_H_
