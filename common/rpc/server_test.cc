#include "common/rpc/server.h"

#include <unistd.h>

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/rpc/dialer.h"
#include "common/rpc/methods.h"
#include "gmock/gmock.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "gtest/gtest.h"
#include "proto/edge/v1/edge.pb.h"
#include "proto/executor/v1/executor.pb.h"
#include "proto/health/v1/health.pb.h"

namespace postern::rpc {
namespace {

using grpc::health::v1::HealthCheckResponse;

class ListeningServerTest : public testing::Test {
 protected:
  ListeningServerTest() {
    server_.Handle(executor::v1::kCheckDatabase,
                   [](const auto& /*request*/, const Responder& responder) {
                     responder.Send(executor::v1::CheckDatabaseResponse());
                   });
    server_.Handle(executor::v1::kGetCatalog,
                   [](const auto& /*request*/, const Responder& responder) {
                     responder.Fail(absl::NotFoundError("No catalog."));
                   });
    loop_.Start();
    EXPECT_TRUE(server_.Listen({address_}).ok());
  }
  ~ListeningServerTest() override {
    server_.Shutdown();
    loop_.Stop();
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(UnaryMethod<Request, Response> method) {
    absl::StatusOr<Response> result;
    loop_.Await([&](Task on_done) {
      dialer_.Call({address_}, method, Request(), absl::Minutes(1),
                   [&, on_done = std::move(on_done)](auto response) mutable {
                     result = std::move(response);
                     on_done();
                   });
    });
    return result;
  }

  const std::string address_ =
      absl::StrCat("unix:/tmp/postern-rpc-server-test-", getpid());
  absl::Status health_;
  EventLoop loop_;
  Server server_{loop_, [this] { return health_; }};
  Dialer dialer_{loop_};
};

TEST_F(ListeningServerTest, ReturnsResultOfUnaryHandler) {
  EXPECT_EQ(Call(executor::v1::kCheckDatabase).status(), absl::OkStatus());
  EXPECT_EQ(Call(executor::v1::kGetCatalog).status(),
            absl::NotFoundError("No catalog."));
}

TEST_F(ListeningServerTest, RejectsMethodWithoutHandler) {
  const absl::Status expected = absl::UnimplementedError(
      "The service at this address does not implement the method.");
  EXPECT_EQ(Call(executor::v1::kReloadCredentials).status(), expected);
  EXPECT_EQ(Call(edge::v1::kRelay).status(), expected);
}

TEST_F(ListeningServerTest, PublishesResultOfHealthCheck) {
  EXPECT_EQ(Call(GetHealthMethod(kExecutor))->status(),
            HealthCheckResponse::SERVING);
  loop_.Run([this] { health_ = absl::UnavailableError(""); });
  EXPECT_EQ(Call(GetHealthMethod(kExecutor))->status(),
            HealthCheckResponse::NOT_SERVING);
}

TEST_F(ListeningServerTest, ListsServicesThroughReflection) {
  // gRPC installs no header for the reflection messages. Field 7 of the request
  // is list_services.
  const grpc::Slice request(std::string("\x3a\x00", 2));
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  grpc::ByteBuffer response;
  grpc::Status status;
  const auto reader =
      grpc::GenericStub(
          grpc::CreateChannel(address_, grpc::InsecureChannelCredentials()))
          .PrepareUnaryCall(
              &context,
              "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
              grpc::ByteBuffer(&request, 1), &queue);
  reader->StartCall();
  reader->Finish(&response, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  ASSERT_TRUE(queue.Next(&tag, &ok));
  grpc::Slice bytes;
  ASSERT_TRUE(response.DumpToSingleSlice(&bytes).ok());
  EXPECT_THAT(
      std::string(bytes.begin(), bytes.end()),
      testing::AllOf(testing::HasSubstr("postern.executor.v1.ExecutorService"),
                     testing::HasSubstr("grpc.health.v1.Health")));
}

}  // namespace
}  // namespace postern::rpc
