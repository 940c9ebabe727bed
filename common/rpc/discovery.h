#ifndef POSTERN_COMMON_RPC_DISCOVERY_H_
#define POSTERN_COMMON_RPC_DISCOVERY_H_

#include <memory>
#include <string>
#include <vector>

#include "common/async/event_loop.h"

namespace postern::rpc {

// Resolves addresses to replicas. A DNS name expands to all its IP addresses,
// as for a headless Service, and is resolved every two seconds. Not
// thread-safe. Call on the event loop.
class Discovery {
 public:
  // `on_change` runs in a later task whenever replicas() has changed.
  Discovery(
      EventLoop& loop, const std::vector<std::string>& addresses,
      Task on_change = [] {});

  // Each is "unix:PATH" or "IP:PORT".
  std::vector<std::string> replicas() const;

 private:
  struct Target;

  void StartLookup(const std::shared_ptr<Target>& target);

  EventLoop& loop_;
  Task on_change_;
  std::vector<std::shared_ptr<Target>> targets_;
};

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_DISCOVERY_H_
