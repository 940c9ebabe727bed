#include "common/rpc/client.h"

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/rpc/methods.h"
#include "common/rpc/server.h"
#include "gtest/gtest.h"
#include "proto/rpc/v1/batch.pb.h"

namespace postern::rpc {
namespace {

v1::CallContext MakeContext(absl::Duration timeout) {
  v1::CallContext context;
  context.set_timeout_ms(absl::ToInt64Milliseconds(timeout));
  return context;
}

// An arbitrary message type.
using Message = v1::Status;

// Returns a method with the path of Execute and Message payloads.
BatchMethod<Message, Message> MakeMethod(bool is_idempotent = false) {
  return {{executor::v1::kExecute.binding, kExecutor, kEdge, is_idempotent}};
}

// Responds with its address. If the request's message is that address, fails
// with the request's code. A request with only a code blocks until it is
// cancelled.
class FakeReplica {
 public:
  explicit FakeReplica(int index)
      : address_(
            absl::StrCat("unix:/tmp/postern-rpc-test-", getpid(), "-", index)) {
    server_.Handle(MakeMethod(), [this](Message call,
                                        const Responder& responder) {
      if (call.message() == address_)
        return responder.Fail({static_cast<absl::StatusCode>(call.code()), ""});
      const bool should_block = call.code() != 0 && call.message().empty();
      call.set_message(address_);
      if (!responder.context().call_id().empty())
        call.set_message(responder.context().call_id());
      if (!should_block) return responder.Send(call);
      responder.OnCancel(
          [responder] { responder.Fail(absl::CancelledError("")); });
    });
    loop_.Start();
    EXPECT_TRUE(server_.Listen({address_}).ok());
  }
  ~FakeReplica() {
    server_.Shutdown();
    loop_.Stop();
  }

  const std::string& address() const { return address_; }

 private:
  const std::string address_;
  EventLoop loop_;
  Server server_{loop_};
};

class BatchClientTest : public testing::Test {
 protected:
  explicit BatchClientTest(BatchMethod<Message, Message> method = MakeMethod())
      : client_(dialer_,
                {first_replica_->address(), second_replica_->address()},
                method) {
    loop_.Start();
  }
  ~BatchClientTest() override { loop_.Stop(); }

  // If `should_cancel` is true, cancels the call before any response can
  // arrive.
  absl::StatusOr<Message> Call(const Message& request = {},
                               bool should_cancel = false) {
    absl::StatusOr<Message> result;
    loop_.Await([&](Task on_done) {
      const uint64_t id = client_.Call(
          request, MakeContext(absl::Minutes(1)),
          [&, on_done = std::move(on_done)](auto response) mutable {
            result = std::move(response);
            on_done();
          });
      if (should_cancel) client_.Cancel(id);
    });
    return result;
  }

  static Message MakeBlockingRequest() {
    Message message;
    message.set_code(1);
    return message;
  }

  void WaitForResponseFrom(const FakeReplica& replica) {
    while (Call().value_or(Message()).message() != replica.address()) {
      absl::SleepFor(absl::Milliseconds(5));
    }
  }

  // Sends a call to the first replica, which fails it with `code`. The second
  // replica responds if the call is retried.
  absl::StatusOr<Message> CallFailingReplica(absl::StatusCode code,
                                             bool should_cancel) {
    WaitForResponseFrom(*first_replica_);
    WaitForResponseFrom(*second_replica_);
    Message request;
    request.set_code(static_cast<int>(code));
    request.set_message(first_replica_->address());
    return Call(request, should_cancel);
  }

  std::optional<FakeReplica> first_replica_{1};
  std::optional<FakeReplica> second_replica_{2};
  EventLoop loop_;
  Dialer dialer_{loop_};
  BatchClient<Message, Message> client_;
};

TEST_F(BatchClientTest, RoutesCallsToLeastLoadedConnectedReplica) {
  WaitForResponseFrom(*first_replica_);
  WaitForResponseFrom(*second_replica_);
  EXPECT_EQ(Call()->message(), first_replica_->address());
  EXPECT_EQ(Call()->message(), second_replica_->address());
  loop_.Run([this] {
    client_.Call(MakeBlockingRequest(), MakeContext(absl::Minutes(1)),
                 [](const auto&) {});
  });
  for (int call = 0; call < 3; ++call)
    EXPECT_EQ(Call()->message(), second_replica_->address());
  first_replica_.reset();
  WaitForResponseFrom(*second_replica_);
  second_replica_.reset();
  Call().IgnoreError();  // May be sent before the disconnect is detected.
  EXPECT_TRUE(absl::IsUnavailable(Call().status()));
  WaitForResponseFrom(first_replica_.emplace(1));
}

TEST_F(BatchClientTest, EndsBlockedCallOnCancellationOrTimeout) {
  WaitForResponseFrom(*first_replica_);
  for (const bool should_cancel : {true, false}) {
    absl::Status status;
    loop_.Await([&](Task on_done) {
      const uint64_t id = client_.Call(
          MakeBlockingRequest(),
          MakeContext(should_cancel ? absl::Minutes(1) : absl::Milliseconds(1)),
          [&, on_done = std::move(on_done)](const auto& response) mutable {
            status = response.status();
            on_done();
          });
      if (should_cancel) client_.Cancel(id);
    });
    EXPECT_EQ(status.code(), should_cancel ? absl::StatusCode::kCancelled
                                           : absl::StatusCode::kAborted);
  }
}

TEST_F(BatchClientTest, RetriesUnavailableCallUnlessCancelled) {
  constexpr absl::StatusCode kCode = absl::StatusCode::kUnavailable;
  EXPECT_TRUE(CallFailingReplica(kCode, /*should_cancel=*/false).ok());
  EXPECT_EQ(CallFailingReplica(kCode, /*should_cancel=*/true).status().code(),
            kCode);
}

TEST_F(BatchClientTest, DeliversContextOnRetry) {
  WaitForResponseFrom(*first_replica_);
  WaitForResponseFrom(*second_replica_);
  Message request;
  request.set_code(static_cast<int>(absl::StatusCode::kUnavailable));
  request.set_message(first_replica_->address());
  v1::CallContext context;
  context.set_call_id("call-1");
  context.set_timeout_ms(60'000);
  std::string call_id;
  loop_.Await([&](Task on_done) {
    client_.Call(
        request, context,
        [&, on_done = std::move(on_done)](const auto& response) mutable {
          call_id = response.value_or(Message()).message();
          on_done();
        });
  });
  EXPECT_EQ(call_id, "call-1");
}

TEST_F(BatchClientTest, FailsOnlyTheItemThatCannotBeParsed) {
  WaitForResponseFrom(*first_replica_);
  Message request;
  request.set_message("\xff");
  EXPECT_EQ(Call(request).status().code(), absl::StatusCode::kInvalidArgument);
}

class IdempotentBatchClientTest : public BatchClientTest {
 protected:
  IdempotentBatchClientTest()
      : BatchClientTest(MakeMethod(/*is_idempotent=*/true)) {}
};

TEST_F(IdempotentBatchClientTest, RetriesAbortedCallUnlessCancelled) {
  constexpr absl::StatusCode kCode = absl::StatusCode::kAborted;
  EXPECT_TRUE(CallFailingReplica(kCode, /*should_cancel=*/false).ok());
  EXPECT_EQ(CallFailingReplica(kCode, /*should_cancel=*/true).status().code(),
            kCode);
}

TEST(ServerTest, RejectsPlaintextOnNonLoopbackAddress) {
  EventLoop loop;
  Server server(loop);
  EXPECT_TRUE(absl::IsFailedPrecondition(server.Listen({"0.0.0.0:0"})));
}

}  // namespace
}  // namespace postern::rpc
