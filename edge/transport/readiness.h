#ifndef POSTERN_EDGE_TRANSPORT_READINESS_H_
#define POSTERN_EDGE_TRANSPORT_READINESS_H_

#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "edge/pipeline/backends.h"

namespace postern::edge {

// Checks whether the other services can serve a call under `config_version`. An
// error message gives the cause and is safe to show to unauthenticated clients.
void CheckReadiness(Backends& backends, const std::string& config_version,
                    absl::AnyInvocable<void(const absl::Status&)> on_done);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_TRANSPORT_READINESS_H_
