#ifndef POSTERN_COMMON_SERVER_SERVICE_H_
#define POSTERN_COMMON_SERVER_SERVICE_H_

#include "absl/status/status.h"

namespace postern {

// A service that runs on its own threads. The destructor stops it.
class Service {
 public:
  virtual ~Service() = default;

  // Returns OK if the service is ready, or else the reason, without secrets.
  // Thread-safe. Blocks on the service's event loop.
  virtual absl::Status GetHealthStatus() = 0;
};

}  // namespace postern

#endif  // POSTERN_COMMON_SERVER_SERVICE_H_
