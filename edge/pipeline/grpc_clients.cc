#include "edge/pipeline/grpc_clients.h"

#include <cstdint>
#include <utility>

#include "absl/time/time.h"
#include "common/rpc/methods.h"

namespace postern::edge {
namespace {

absl::Duration GetTimeout(const rpc::v1::CallContext& context) {
  return absl::Milliseconds(context.timeout_ms());
}

}  // namespace

void GrpcClients::Decide(const policy::v1::Call& call,
                         const rpc::v1::CallContext& context,
                         ResponseCallback<policy::v1::Decision> on_done) {
  backends_.policy.Call(call, context, std::move(on_done));
}

uint64_t GrpcClients::Execute(const executor::v1::Plan& plan,
                              const rpc::v1::CallContext& context,
                              ResponseCallback<executor::v1::Result> on_done) {
  return backends_.executor.Call(plan, context, std::move(on_done));
}

void GrpcClients::ReloadCredentials(
    const executor::v1::ReloadCredentialsRequest& request,
    const rpc::v1::CallContext& context,
    ResponseCallback<executor::v1::ReloadCredentialsResponse> on_done) {
  backends_.dialer.Call(backends_.executor.replicas(),
                        executor::v1::kReloadCredentials, request,
                        GetTimeout(context), std::move(on_done));
}

void GrpcClients::Append(const audit::v1::Record& record,
                         const rpc::v1::CallContext& context,
                         ResponseCallback<audit::v1::Receipt> on_done) {
  backends_.audit.Call(record, context, std::move(on_done));
}

void GrpcClients::FindApproval(
    const audit::v1::FindApprovalRequest& request,
    const rpc::v1::CallContext& context,
    ResponseCallback<audit::v1::FindApprovalResponse> on_done) {
  backends_.dialer.Call(backends_.audit.replicas(), audit::v1::kFindApproval,
                        request, GetTimeout(context), std::move(on_done));
}

}  // namespace postern::edge
