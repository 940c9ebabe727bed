#ifndef POSTERN_EDGE_TRANSPORT_TRANSPORT_H_
#define POSTERN_EDGE_TRANSPORT_TRANSPORT_H_

#include "absl/status/status.h"
#include "common/config/config.h"

namespace postern::edge {

// Transfers messages between clients and the MCP server, starting at
// construction. Not thread-safe. Call on the event loop.
class Transport {
 public:
  virtual ~Transport() = default;

  // CheckConfig() fails if the transport cannot serve `config`.
  // OnConfigChanged() is called after a new config is applied.
  virtual absl::Status CheckConfig(const config::Config& config) const = 0;
  virtual void OnConfigChanged() = 0;

  // Signals clients and load balancers to use another replica, while still
  // serving requests.
  virtual void StartDraining() {}

  // Stops accepting messages. In-flight requests still get their replies.
  virtual void StopReceiving() = 0;

  // Returns true if the transport has no pending work that shutdown must wait
  // for.
  virtual bool idle() const = 0;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_TRANSPORT_TRANSPORT_H_
