#include "common/rpc/binding.h"
#include "common/rpc/methods.h"
#include "proto/audit/v1/audit.grpc.pb.h"

namespace postern::audit::v1 {

constinit const rpc::BatchMethod<Record, Receipt> kAppend =
    POSTERN_BIND_BATCH(AuditService, Append, record, receipt)(
        rpc::kAudit, rpc::kEdge, /*is_idempotent=*/true);

constinit const rpc::UnaryMethod<SearchRequest, SearchResponse> kSearch =
    POSTERN_BIND_UNARY(AuditService, Search)(rpc::kAudit, rpc::kOperator);

constinit const rpc::UnaryMethod<FindApprovalRequest, FindApprovalResponse>
    kFindApproval =
        POSTERN_BIND_UNARY(AuditService, FindApproval)(rpc::kAudit, rpc::kEdge);

constinit const rpc::UnaryMethod<CheckStoreRequest, CheckStoreResponse>
    kCheckStore =
        POSTERN_BIND_UNARY(AuditService, CheckStore)(rpc::kAudit, rpc::kEdge);

}  // namespace postern::audit::v1
