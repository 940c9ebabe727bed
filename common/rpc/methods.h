#ifndef POSTERN_COMMON_RPC_METHODS_H_
#define POSTERN_COMMON_RPC_METHODS_H_

#include "common/rpc/method.h"

// The RPC methods. SERVICE_methods.cc binds each to its generated code and
// lists its allowed callers. Messages are forward-declared, so that using one
// method does not compile the messages of the others.
namespace postern::policy::v1 {
class Call;
class CheckConfigRequest;
class CheckConfigResponse;
class Decision;
class ExplainRequest;
class ExplainResponse;
class ListToolsRequest;
class ListToolsResponse;

extern const rpc::BatchMethod<Call, Decision> kDecide;
extern const rpc::UnaryMethod<ExplainRequest, ExplainResponse> kExplain;
extern const rpc::UnaryMethod<ListToolsRequest, ListToolsResponse> kListTools;
extern const rpc::UnaryMethod<CheckConfigRequest, CheckConfigResponse>
    kCheckConfig;
}  // namespace postern::policy::v1

namespace postern::executor::v1 {
class CheckDatabaseRequest;
class CheckDatabaseResponse;
class Plan;
class Result;
class GetCatalogRequest;
class GetCatalogResponse;
class ReloadCredentialsRequest;
class ReloadCredentialsResponse;

extern const rpc::BatchMethod<Plan, Result> kExecute;
extern const rpc::UnaryMethod<GetCatalogRequest, GetCatalogResponse>
    kGetCatalog;
extern const rpc::UnaryMethod<CheckDatabaseRequest, CheckDatabaseResponse>
    kCheckDatabase;
extern const rpc::UnaryMethod<ReloadCredentialsRequest,
                              ReloadCredentialsResponse>
    kReloadCredentials;
}  // namespace postern::executor::v1

namespace postern::audit::v1 {
class CheckStoreRequest;
class CheckStoreResponse;
class FindApprovalRequest;
class FindApprovalResponse;
class SearchRequest;
class SearchResponse;
class Receipt;
class Record;

extern const rpc::BatchMethod<Record, Receipt> kAppend;
extern const rpc::UnaryMethod<SearchRequest, SearchResponse> kSearch;
extern const rpc::UnaryMethod<FindApprovalRequest, FindApprovalResponse>
    kFindApproval;
extern const rpc::UnaryMethod<CheckStoreRequest, CheckStoreResponse>
    kCheckStore;

}  // namespace postern::audit::v1

namespace postern::edge::v1 {

class RelayRequest;
class RelayResponse;

extern const rpc::UnaryMethod<RelayRequest, RelayResponse> kRelay;

}  // namespace postern::edge::v1

namespace grpc::health::v1 {

class HealthCheckRequest;
class HealthCheckResponse;

}  // namespace grpc::health::v1

namespace postern::rpc {

// Returns the health check method of `service`, which any identity may call.
UnaryMethod<grpc::health::v1::HealthCheckRequest,
            grpc::health::v1::HealthCheckResponse>
GetHealthMethod(ServiceIdentity service);

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_METHODS_H_
