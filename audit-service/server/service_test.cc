#include "audit-service/server/service.h"

#include <unistd.h>

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/server/service.h"
#include "gmock/gmock.h"
#include "grpcpp/create_channel.h"
#include "gtest/gtest.h"
#include "proto/audit/v1/audit.grpc.pb.h"

namespace postern::audit {
namespace {

// All services share one streaming implementation. This test checks it against
// the API in proto/, using a generated gRPC client.
TEST(AuditServiceTest, ServesGeneratedGrpcClient) {
  const std::string address =
      absl::StrCat("unix:/tmp/postern-audit-test-", getpid());
  const std::unique_ptr<Service> service =
      StartService({}, testing::TempDir() + "state", {address}, {}).value();
  const auto stub = v1::AuditService::NewStub(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));

  grpc::ClientContext append_context;
  const auto stream = stub->Append(&append_context);
  v1::AppendResponse response;
  ASSERT_TRUE(stream->Read(&response));
  EXPECT_EQ(response.items_size(), 0);
  v1::AppendRequest request;
  for (const int id : {7, 8}) {
    v1::AppendRequest::Item& item = *request.add_items();
    item.set_id(id);
    item.mutable_record()->set_call_id(id == 7 ? "seven" : "");
    item.mutable_record()->set_phase(v1::PHASE_OUTCOME);
  }
  ASSERT_TRUE(stream->Write(request) && stream->Read(&response));
  ASSERT_EQ(response.items_size(), 2);
  EXPECT_EQ(response.items(0).id(), 7);
  EXPECT_FALSE(response.items(0).has_status());
  EXPECT_EQ(response.items(1).status().code(), grpc::INVALID_ARGUMENT);
  stream->WritesDone();
  EXPECT_TRUE(stream->Finish().ok());

  grpc::ClientContext export_context;
  v1::SearchResponse page;
  ASSERT_TRUE(stub->Search(&export_context, {}, &page).ok());
  EXPECT_THAT(page.json_lines(), testing::HasSubstr("seven"));
}

}  // namespace
}  // namespace postern::audit
