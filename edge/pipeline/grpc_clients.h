#ifndef POSTERN_EDGE_PIPELINE_GRPC_CLIENTS_H_
#define POSTERN_EDGE_PIPELINE_GRPC_CLIENTS_H_

#include <cstdint>

#include "edge/call/clients.h"
#include "edge/pipeline/backends.h"

namespace postern::edge {

// Implements the three client interfaces over gRPC.
class GrpcClients final : public PolicyClient,
                          public ExecutorClient,
                          public AuditClient {
 public:
  // `backends` must outlive this object.
  explicit GrpcClients(Backends& backends) : backends_(backends) {}

  // PolicyClient:
  void Decide(const policy::v1::Call& call, const rpc::v1::CallContext& context,
              ResponseCallback<policy::v1::Decision> on_done) override;

  // ExecutorClient:
  uint64_t Execute(const executor::v1::Plan& plan,
                   const rpc::v1::CallContext& context,
                   ResponseCallback<executor::v1::Result> on_done) override;
  void Cancel(uint64_t execution_id) override {
    backends_.executor.Cancel(execution_id);
  }
  void ReloadCredentials(
      const executor::v1::ReloadCredentialsRequest& request,
      const rpc::v1::CallContext& context,
      ResponseCallback<executor::v1::ReloadCredentialsResponse> on_done)
      override;

  // AuditClient:
  void Append(const audit::v1::Record& record,
              const rpc::v1::CallContext& context,
              ResponseCallback<audit::v1::Receipt> on_done) override;
  void FindApproval(
      const audit::v1::FindApprovalRequest& request,
      const rpc::v1::CallContext& context,
      ResponseCallback<audit::v1::FindApprovalResponse> on_done) override;
  bool is_available() const override { return backends_.audit.is_available(); }
  uint64_t generation() const override { return backends_.audit.generation(); }
  void AcquireDrainHold() override { backends_.audit.AcquireDrainHold(); }
  void ReleaseDrainHold() override { backends_.audit.ReleaseDrainHold(); }

 private:
  Backends& backends_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_GRPC_CLIENTS_H_
