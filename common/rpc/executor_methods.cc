#include "common/rpc/binding.h"
#include "common/rpc/methods.h"
#include "proto/executor/v1/executor.grpc.pb.h"

namespace postern::executor::v1 {

constinit const rpc::BatchMethod<Plan, Result> kExecute = POSTERN_BIND_BATCH(
    ExecutorService, Execute, plan, result)(rpc::kExecutor, rpc::kEdge);

constinit const rpc::UnaryMethod<GetCatalogRequest, GetCatalogResponse>
    kGetCatalog = POSTERN_BIND_UNARY(ExecutorService, GetCatalog)(
        rpc::kExecutor, rpc::kPolicy);

constinit const rpc::UnaryMethod<CheckDatabaseRequest, CheckDatabaseResponse>
    kCheckDatabase = POSTERN_BIND_UNARY(ExecutorService, CheckDatabase)(
        rpc::kExecutor, rpc::kEdge);

constinit const rpc::UnaryMethod<ReloadCredentialsRequest,
                                 ReloadCredentialsResponse>
    kReloadCredentials = POSTERN_BIND_UNARY(ExecutorService, ReloadCredentials)(
        rpc::kExecutor, rpc::kEdge);

}  // namespace postern::executor::v1
