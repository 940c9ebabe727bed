#ifndef POSTERN_EDGE_PIPELINE_BACKENDS_H_
#define POSTERN_EDGE_PIPELINE_BACKENDS_H_

#include <string>
#include <vector>

#include "common/async/event_loop.h"
#include "common/rpc/client.h"
#include "common/rpc/methods.h"
#include "edge/call/clients.h"
#include "proto/audit/v1/audit.pb.h"
#include "proto/executor/v1/executor.pb.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::edge {

// The edge's connections to the other three services.
struct Backends {
  Backends(EventLoop& loop, const std::vector<std::string>& policy_addresses,
           const std::vector<std::string>& executor_addresses,
           const std::vector<std::string>& audit_addresses,
           const TlsOptions& tls_options)
      : dialer(loop, tls_options),
        policy(dialer, policy_addresses, policy::v1::kDecide),
        executor(dialer, executor_addresses, executor::v1::kExecute),
        audit(dialer, audit_addresses, audit::v1::kAppend) {}

  // Returns the name of a disconnected service, or null if all are connected.
  const char* FindUnavailableService() const {
    if (!audit.is_available()) return "audit";
    if (!policy.is_available()) return "policy";
    return executor.is_available() ? nullptr : "executor";
  }

  rpc::Dialer dialer;
  rpc::BatchClient<policy::v1::Call, policy::v1::Decision> policy;
  rpc::BatchClient<executor::v1::Plan, executor::v1::Result> executor;
  rpc::BatchClient<audit::v1::Record, audit::v1::Receipt> audit;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_BACKENDS_H_
