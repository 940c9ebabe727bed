#include "common/rpc/binding.h"
#include "common/rpc/methods.h"
#include "proto/edge/v1/edge.grpc.pb.h"

namespace postern::edge::v1 {

constinit const rpc::UnaryMethod<RelayRequest, RelayResponse> kRelay =
    POSTERN_BIND_UNARY(EdgeService, Relay)(rpc::kEdge, rpc::kEdge);

}  // namespace postern::edge::v1
