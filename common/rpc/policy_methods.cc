#include "common/rpc/binding.h"
#include "common/rpc/methods.h"
#include "proto/policy/v1/policy.grpc.pb.h"

namespace postern::policy::v1 {

constinit const rpc::BatchMethod<Call, Decision> kDecide =
    POSTERN_BIND_BATCH(PolicyService, Decide, call, decision)(
        rpc::kPolicy, rpc::kEdge, /*is_idempotent=*/true);

constinit const rpc::UnaryMethod<ExplainRequest, ExplainResponse> kExplain =
    POSTERN_BIND_UNARY(PolicyService, Explain)(rpc::kPolicy, rpc::kOperator);

constinit const rpc::UnaryMethod<ListToolsRequest, ListToolsResponse>
    kListTools =
        POSTERN_BIND_UNARY(PolicyService, ListTools)(rpc::kPolicy, rpc::kEdge);

constinit const rpc::UnaryMethod<CheckConfigRequest, CheckConfigResponse>
    kCheckConfig = POSTERN_BIND_UNARY(PolicyService, CheckConfig)(rpc::kPolicy,
                                                                  rpc::kEdge);

}  // namespace postern::policy::v1
