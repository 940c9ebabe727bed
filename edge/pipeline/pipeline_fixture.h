#ifndef POSTERN_EDGE_PIPELINE_PIPELINE_FIXTURE_H_
#define POSTERN_EDGE_PIPELINE_PIPELINE_FIXTURE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/async/fake_clock.h"
#include "common/auth/sealer.h"
#include "common/config/config.h"
#include "common/results/audit_names.h"
#include "edge/call/clients.h"
#include "edge/pipeline/pipeline.h"
#include "gtest/gtest.h"

namespace postern::edge {

// Implements the three clients. An RPC stays pending until the test completes
// it, and its response is read from the public fields at that time.
class FakeServices final : public PolicyClient,
                           public ExecutorClient,
                           public AuditClient {
 public:
  struct PendingRpc {
    std::string name;
    absl::AnyInvocable<void(const absl::Status&)> complete;
  };

  // Completes the oldest pending RPC: with its response if `status` is OK.
  void CompleteRpc(const absl::Status& status = absl::OkStatus()) {
    PendingRpc pending_rpc = std::move(pending_rpcs.front());
    pending_rpcs.pop_front();
    pending_rpc.complete(status);
  }

  void Decide(const policy::v1::Call& call, const rpc::v1::CallContext& context,
              ResponseCallback<policy::v1::Decision> on_done) override {
    calls.push_back(call);
    AddRpc("decide", context, decision, std::move(on_done));
  }
  uint64_t Execute(const executor::v1::Plan& plan,
                   const rpc::v1::CallContext& context,
                   ResponseCallback<executor::v1::Result> on_done) override {
    plans.push_back(plan);
    // Only the plans of decisions have statements in these tests.
    plan.statements().empty()
        ? AddRpc("count", context, count_result, std::move(on_done))
        : AddRpc(plan.is_write() ? "write" : "read", context, result,
                 std::move(on_done));
    return plans.size();
  }
  void Cancel(uint64_t execution_id) override { cancelled_id = execution_id; }
  void ReloadCredentials(
      const executor::v1::ReloadCredentialsRequest& /*request*/,
      const rpc::v1::CallContext& context,
      ResponseCallback<executor::v1::ReloadCredentialsResponse> on_done)
      override {
    AddRpc("reload", context, reload_response, std::move(on_done));
  }
  void Append(const audit::v1::Record& record,
              const rpc::v1::CallContext& context,
              ResponseCallback<audit::v1::Receipt> on_done) override {
    records.push_back(record);
    AddRpc(absl::StrCat("append ", GetAuditName(record.phase())), context,
           audit::v1::Receipt::default_instance(), std::move(on_done));
  }
  void FindApproval(
      const audit::v1::FindApprovalRequest& request,
      const rpc::v1::CallContext& context,
      ResponseCallback<audit::v1::FindApprovalResponse> on_done) override {
    find_request = request;
    AddRpc("find", context, find_response, std::move(on_done));
  }
  bool is_available() const override { return is_audit_available; }
  uint64_t generation() const override { return audit_generation; }
  void AcquireDrainHold() override { ++drain_hold_count; }
  void ReleaseDrainHold() override { --drain_hold_count; }

  // Responses.
  policy::v1::Decision decision;
  executor::v1::Result result;
  executor::v1::Result count_result;
  executor::v1::ReloadCredentialsResponse reload_response;
  audit::v1::FindApprovalResponse find_response;
  bool is_audit_available = true;
  uint64_t audit_generation = 0;

  // Requests.
  std::deque<PendingRpc> pending_rpcs;
  std::vector<std::string> rpc_names;
  std::vector<rpc::v1::CallContext> contexts;  // Parallel to `rpc_names`.
  std::vector<policy::v1::Call> calls;
  std::vector<executor::v1::Plan> plans;
  std::vector<audit::v1::Record> records;
  audit::v1::FindApprovalRequest find_request;
  uint64_t cancelled_id = 0;
  int drain_hold_count = 0;

 private:
  template <typename Response>
  void AddRpc(const std::string& name, const rpc::v1::CallContext& context,
              const Response& response, ResponseCallback<Response> on_done) {
    rpc_names.push_back(name);
    contexts.push_back(context);
    pending_rpcs.push_back({name, [&response, on_done = std::move(on_done)](
                                      const absl::Status& status) mutable {
                              status.ok() ? on_done(response) : on_done(status);
                            }});
  }
};

// A CallPipeline over fakes. Each call is allowed to read until the test
// changes `services.decision`.
struct PipelineFixture {
  static constexpr char kRows[] = "rows";

  static const Sealer& GetSealer() {
    static const Sealer& kSealer = *new Sealer(
        Sealer::Load(testing::TempDir() + "/state", "seal.key").value());
    return kSealer;
  }

  PipelineFixture() {
    config.version = "v1";
    services.decision.set_verdict(policy::v1::VERDICT_ALLOW);
    executor::v1::Plan& plan = *services.decision.mutable_plan();
    plan.add_statements()->set_sql("SQL");
    plan.mutable_limits()->set_timeout_ms(5000);
    services.result.set_escaped_text(kRows);
    services.result.set_row_count(2);
    services.count_result.add_counts(2);
  }

  void AllowWrite() { services.decision.mutable_plan()->set_is_write(true); }

  // Makes each call a write of two rows that needs approval on `channel`.
  void RequireApproval(audit::v1::ApprovalChannel channel) {
    AllowWrite();
    services.decision.set_verdict(policy::v1::VERDICT_REQUIRE_APPROVAL);
    executor::v1::CommitGuards& guards =
        *services.decision.mutable_plan()->mutable_commit_guards();
    guards.set_max_changed_rows(100);
    guards.mutable_row_limit_error()->set_type("BadRequest");
    policy::v1::ApprovalPrompt& prompt =
        *services.decision.mutable_approval_prompt();
    prompt.set_tool("tool");
    prompt.set_query_class("delete");
    prompt.set_principal("alice");
    prompt.set_role("editor");
    prompt.set_sql("SQL");
    prompt.set_plan_digest("digest");
    prompt.set_channel(channel);
    policy::v1::RowCount& count_spec = *prompt.mutable_row_count();
    count_spec.mutable_plan();
    count_spec.set_counted_statement_count(1);
    count_spec.set_limit(100);
    count_spec.set_total_limit(100);
  }

  CallRequest MakeRequest(
      ElicitationMode mode = ElicitationMode::kUnsupported) {
    CallRequest request{.elicitation_mode = mode};
    request.call.mutable_caller()->set_principal("alice");
    request.call.mutable_caller()->set_role("editor");
    request.call.set_tool("tool");
    request.call.set_arguments_json("{}");
    request.send_prompt = [this](const std::string& text) {
      prompts.push_back(text);
    };
    return request;
  }

  // Returns a weak reference, so that only the pipeline keeps the call alive.
  std::weak_ptr<CallStateMachine> StartCall(CallRequest request) {
    return pipeline.Start(std::move(request), [this](CallReply reply) {
      replies.push_back(std::move(reply));
    });
  }

  // Completes RPCs successfully until none is pending, or the next is named
  // `stop_name`.
  void CompleteRpcs(const std::string& stop_name = "") {
    while (!services.pending_rpcs.empty() &&
           services.pending_rpcs.front().name != stop_name)
      services.CompleteRpc();
  }

  // Runs a call that requests approval on a channel whose response arrives with
  // a second call. Returns that second request, with the approval granted, and
  // clears the history of the first.
  CallRequest PrepareApprovedRetry() {
    StartCall(MakeRequest(ElicitationMode::kByRetry));
    CompleteRpcs();
    CallRequest retry = MakeRequest(ElicitationMode::kByRetry);
    const audit::v1::Record& request = services.records.at(0);
    if (request.approval_channel() == audit::v1::APPROVAL_CHANNEL_CLIENT) {
      retry.approval_state = replies.at(0).approval_state;
      retry.approval_response = ApprovalResponse::kApproved;
    } else {
      audit::v1::FindApprovalResponse& response = services.find_response;
      response.set_state(audit::v1::APPROVAL_STATE_APPROVED);
      response.set_approval_id(request.approval_id());
      response.set_approved_rows(request.approved_rows());
      response.set_sealed_effect(request.sealed_effect());
      response.set_approver("bob");
      response.set_channel(request.approval_channel());
    }
    replies.clear();
    services.rpc_names.clear();
    services.contexts.clear();
    services.calls.clear();
    services.plans.clear();
    services.records.clear();
    return retry;
  }

  FakeClock clock;
  config::Config config;
  FakeServices services;
  RejectionRecorder rejections{clock, services};
  CallPipeline pipeline{
      {clock, config, GetSealer(), services, services, services}, rejections};
  std::vector<std::string> prompts;
  std::vector<CallReply> replies;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_PIPELINE_FIXTURE_H_
