#include "common/rpc/binding.h"
#include "common/rpc/methods.h"
#include "proto/health/v1/health.grpc.pb.h"

namespace postern::rpc {

UnaryMethod<grpc::health::v1::HealthCheckRequest,
            grpc::health::v1::HealthCheckResponse>
GetHealthMethod(ServiceIdentity service) {
  return POSTERN_BIND_UNARY(grpc::health::v1::Health, Check)(service, ~0);
}

}  // namespace postern::rpc
