#include "edge/pipeline/pipeline.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/crypto/prompt_encryption.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/audit_names.h"
#include "edge/call/failures.h"
#include "edge/pipeline/pipeline_fixture.h"
#include "gtest/gtest.h"

namespace postern::edge {
namespace {

using Kind = CallReply::Kind;
using Strings = std::vector<std::string>;

constexpr auto kClient = audit::v1::APPROVAL_CHANNEL_CLIENT;
constexpr auto kConsole = audit::v1::APPROVAL_CHANNEL_CONSOLE;
constexpr char kPromptPrefix[] =
    "Approve tool (delete)?\n\nAsked by: alice, in the role editor\nRows: 2\n";

class PipelineTest : public testing::Test, public PipelineFixture {
 protected:
  void RunCall(CallRequest request) {
    StartCall(std::move(request));
    CompleteRpcs();
  }

  // Returns the decision and the outcome of the last audit record.
  std::string FormatOutcome() const {
    const audit::v1::Record& record = services.records.back();
    return absl::StrCat(GetAuditName(record.decision()), " ",
                        GetAuditName(record.outcome()));
  }

  void ExpectRefusal(const Failure& failure) const {
    ASSERT_EQ(replies.size(), 1);
    EXPECT_EQ(replies[0].escaped_text,
              EscapeJson("tool \"tool\" refused: " + failure.message()));
  }
};

TEST_F(PipelineTest, ReadRecordsOnlyItsOutcome) {
  RunCall(MakeRequest());
  EXPECT_EQ(services.rpc_names, (Strings{"decide", "read", "append outcome"}));
  EXPECT_EQ(FormatOutcome(), "allow ok");
  EXPECT_EQ(services.records[0].row_count(), 2);
  EXPECT_EQ(services.plans[0].session().principal(), "alice");
  EXPECT_EQ(replies.at(0).escaped_text, kRows);
}

TEST_F(PipelineTest, WriteRecordsAnExpiringIntentFirst) {
  AllowWrite();
  RunCall(MakeRequest());
  EXPECT_EQ(services.rpc_names,
            (Strings{"decide", "append intent", "write", "append outcome"}));
  EXPECT_EQ(services.records[0].expires_unix_seconds(),
            absl::ToUnixSeconds(clock.Now()) + 35);
  EXPECT_EQ(services.records[1].expires_unix_seconds(), 0);
}

TEST_F(PipelineTest, EachRpcHasTheCallContext) {
  CallRequest request = MakeRequest();
  request.trace_parent = "parent";
  RunCall(std::move(request));
  std::vector<uint32_t> timeouts_ms;
  for (const rpc::v1::CallContext& context : services.contexts) {
    EXPECT_EQ(context.call_id(), services.records[0].call_id());
    EXPECT_EQ(context.trace_parent(), "parent");
    timeouts_ms.push_back(context.timeout_ms());
  }
  EXPECT_EQ(timeouts_ms, (std::vector<uint32_t>{10000, 15000, 10000}));
}

TEST_F(PipelineTest, PromptDuringCallLeadsToASecondDecision) {
  RequireApproval(kClient);
  const auto call = StartCall(MakeRequest(ElicitationMode::kDuringCall));
  CompleteRpcs();
  EXPECT_EQ(prompts, Strings{absl::StrCat(kPromptPrefix, "\nSQL: SQL")});
  call.lock()->OnApprovalResponse(ApprovalResponse::kApproved);
  CompleteRpcs();
  EXPECT_EQ(services.rpc_names,
            (Strings{"decide", "count", "append question", "append answer",
                     "decide", "append intent", "write", "append outcome"}));
  EXPECT_EQ(services.calls[1].approved_effect().counts().at(0), 2);
  EXPECT_EQ(FormatOutcome(), "needs_approval_accepted ok");
}

TEST_F(PipelineTest, DeclinedPromptRefuses) {
  RequireApproval(kClient);
  const auto call = StartCall(MakeRequest(ElicitationMode::kDuringCall));
  CompleteRpcs();
  call.lock()->OnApprovalResponse(ApprovalResponse::kDeclined);
  CompleteRpcs();
  EXPECT_EQ(FormatOutcome(), "needs_approval_declined refused");
  ExpectRefusal(MakeApprovalDeclinedFailure());
}

TEST_F(PipelineTest, PromptTimesOutAfterApprovalSeconds) {
  config.limits.approval_seconds = 30;
  RequireApproval(kClient);
  RunCall(MakeRequest(ElicitationMode::kDuringCall));
  clock.Advance(absl::Seconds(29));
  EXPECT_TRUE(services.pending_rpcs.empty());
  clock.Advance(absl::Seconds(1));
  CompleteRpcs();
  EXPECT_EQ(FormatOutcome(), "needs_approval_cancelled refused");
  ExpectRefusal(MakeApprovalCancelledFailure());
}

TEST_F(PipelineTest, ClientRetryRecordsTheResponse) {
  RequireApproval(kClient);
  RunCall(PrepareApprovedRetry());
  EXPECT_EQ(services.rpc_names,
            (Strings{"decide", "append answer", "decide", "append intent",
                     "write", "append outcome"}));
  EXPECT_EQ(services.records.back().approver(), "alice");
}

TEST_F(PipelineTest, TokenIsInvalidForOtherArguments) {
  RequireApproval(kClient);
  CallRequest retry = PrepareApprovedRetry();
  retry.call.set_arguments_json(R"({"id":2})");
  RunCall(std::move(retry));
  ExpectRefusal(MakeApprovalInvalidFailure());
}

TEST_F(PipelineTest, ExpiredTokenIsInvalid) {
  RequireApproval(kClient);
  CallRequest retry = PrepareApprovedRetry();
  clock.Advance(absl::Seconds(config.limits.approval_seconds));
  RunCall(std::move(retry));
  ExpectRefusal(MakeApprovalInvalidFailure());
}

TEST_F(PipelineTest, UsedApprovalIsInvalid) {
  RequireApproval(kConsole);
  StartCall(PrepareApprovedRetry());
  CompleteRpcs("append intent");
  services.CompleteRpc(absl::AlreadyExistsError(""));
  CompleteRpcs();
  EXPECT_EQ(FormatOutcome(), "needs_approval_invalid refused");
  EXPECT_EQ(services.records.back().approver(), "");
}

TEST_F(PipelineTest, ClientWithoutElicitationIsRefused) {
  RequireApproval(kClient);
  RunCall(MakeRequest());
  EXPECT_EQ(FormatOutcome(), "needs_approval_unavailable refused");
  EXPECT_EQ(replies.at(0).kind, Kind::kElicitationUnsupported);
}

TEST_F(PipelineTest, ConsoleRequestRefusesWithTheApprovalUrl) {
  RequireApproval(kConsole);
  services.find_response.set_console_url("http://console");
  RunCall(MakeRequest());
  EXPECT_EQ(services.rpc_names, (Strings{"decide", "find", "count",
                                         "append question", "append outcome"}));
  EXPECT_EQ(services.records[0].call_digest(),
            services.find_request.call_digest());
  EXPECT_EQ(services.records[1].approval_prompt(), "");
  ExpectRefusal(MakeApprovalPendingFailure(
      "http://console/?approval=" + services.records[0].approval_id(),
      /*needs_second_person=*/false));
}

TEST_F(PipelineTest, ConsoleRetryUsesTheStoredApproval) {
  RequireApproval(kConsole);
  RunCall(PrepareApprovedRetry());
  EXPECT_EQ(services.rpc_names,
            (Strings{"decide", "find", "decide", "append intent", "write",
                     "append outcome"}));
  EXPECT_EQ(services.records.back().approver(), "bob");
}

TEST_F(PipelineTest, SharedPrincipalCannotHaveASecondPerson) {
  RequireApproval(audit::v1::APPROVAL_CHANNEL_SECOND_PERSON);
  CallRequest request = MakeRequest();
  request.call.mutable_caller()->set_is_shared_principal(true);
  RunCall(std::move(request));
  ExpectRefusal(MakeSharedPrincipalFailure());
}

TEST_F(PipelineTest, LoggedPromptHasTheHashedRequest) {
  config.audit.hash_key = "key";
  RequireApproval(kConsole);
  services.decision.mutable_analysis()->set_has_hashed_values(true);
  services.decision.mutable_analysis()->set_sql("HASH");
  RunCall(MakeRequest());
  const audit::v1::Record& request = services.records.at(0);
  EXPECT_EQ(request.approval_prompt(),
            absl::StrCat(kPromptPrefix, "\nSQL: HASH"));
  EXPECT_EQ(
      UnsealPrompt("key", request.approval_id(), request.encrypted_prompt())
          .value_or(""),
      absl::StrCat(kPromptPrefix, "\nSQL: SQL"));
}

TEST_F(PipelineTest, OnlyAFailureThatMayQuoteHashedValuesIsLoggedByType) {
  for (const bool is_hashed : {false, true}) {
    for (const bool may_quote : {false, true}) {
      services.decision.mutable_analysis()->set_has_hashed_values(is_hashed);
      *services.result.mutable_failure() = MakeFailure("Type", "message");
      services.result.mutable_failure()->set_may_quote_arguments(may_quote);
      RunCall(MakeRequest());
      EXPECT_EQ(services.records.back().error(),
                is_hashed && may_quote ? "Type" : "message");
    }
  }
}

TEST_F(PipelineTest, WriteWithoutAResponseIsUnknownEvenIfAuditFails) {
  AllowWrite();
  StartCall(MakeRequest());
  CompleteRpcs("write");
  services.CompleteRpc(absl::AbortedError(""));
  services.CompleteRpc(absl::UnavailableError(""));
  EXPECT_EQ(FormatOutcome(), "allow unknown");
  EXPECT_EQ(services.plans.size(), 1);
  EXPECT_EQ(replies.at(0).escaped_text,
            MakeWriteOutcomeUnknownFailure().message());
}

TEST_F(PipelineTest, CancelStopsThePendingExecution) {
  const auto call = StartCall(MakeRequest());
  CompleteRpcs("read");
  call.lock()->Cancel();
  EXPECT_EQ(services.cancelled_id, 1);
  *services.result.mutable_failure() = MakeFailure("Type", "message");
  CompleteRpcs();
  EXPECT_EQ(FormatOutcome(), "allow cancelled");
}

TEST_F(PipelineTest, StaleCatalogIsRetried25Times) {
  services.result.set_is_catalog_stale(true);
  RunCall(MakeRequest());
  while (replies.empty() && clock.pending_task_count() > 0) {
    clock.Advance(absl::Milliseconds(100));
    CompleteRpcs();
  }
  EXPECT_EQ(services.plans.size(), 26);
  EXPECT_EQ(FormatOutcome(), "allow failed");
}

TEST_F(PipelineTest, StaleCatalogWhileCountingRestartsTheApproval) {
  RequireApproval(kClient);
  services.count_result.set_is_catalog_stale(true);
  RunCall(MakeRequest(ElicitationMode::kByRetry));
  services.count_result.set_is_catalog_stale(false);
  clock.Advance(absl::Milliseconds(100));
  CompleteRpcs();
  EXPECT_EQ(services.rpc_names,
            (Strings{"decide", "count", "decide", "count", "append question"}));
  EXPECT_EQ(replies.at(0).kind, Kind::kApprovalPrompt);
}

TEST_F(PipelineTest, CallOverALimitIsRejectedWithoutADecision) {
  config.limits.concurrent_calls = 1;
  StartCall(MakeRequest());
  RunCall(MakeRequest());
  EXPECT_EQ(services.rpc_names,
            (Strings{"decide", "append outcome", "read", "append outcome"}));
  EXPECT_EQ(
      replies.at(0).escaped_text,
      "You are over the limit concurrent-calls (1). Nothing ran. Retry later.");
}

TEST_F(PipelineTest, StoredPolicyDigestIsResetWhenAuditReconnects) {
  services.decision.mutable_analysis()->set_rules_json("[]");
  services.decision.mutable_analysis()->set_policy_digest("policy");
  RunCall(MakeRequest());
  RunCall(MakeRequest());
  ++services.audit_generation;
  RunCall(MakeRequest());
  EXPECT_EQ(services.calls[1].stored_policy_digest(), "policy");
  EXPECT_EQ(services.calls[2].stored_policy_digest(), "");
}

TEST_F(PipelineTest, CursorOfAReplyResumesTheNextCall) {
  executor::v1::ResultSpec& spec =
      *services.decision.mutable_plan()->mutable_result_spec();
  spec.set_format(executor::v1::RESULT_FORMAT_RECORDS);
  spec.mutable_records()->set_layout(executor::v1::RECORDS_LAYOUT_LIST);
  services.decision.mutable_page_start()->set_offset(10);
  services.result.mutable_records()->set_has_next_page(true);
  services.result.mutable_records()->add_last_sort_key()->set_text("7");
  RunCall(MakeRequest());
  const std::string text =
      ParseJson("\"" + replies.at(0).escaped_text + "\"")->get<std::string>();
  CallRequest request = MakeRequest();
  request.sealed_cursor =
      ParseJson(text)->at("result").at("after").get<std::string>();
  RunCall(std::move(request));
  EXPECT_EQ(services.calls[1].cursor().offset(), 12);
  EXPECT_EQ(services.calls[1].cursor().sort_key(0).text(), "7");
}

TEST_F(PipelineTest, CredentialsReloadReportsEachProvider) {
  policy::v1::CredentialsReload& reload =
      *services.decision.mutable_credentials_reload();
  for (const char* provider : {"a", "b", "c"}) {
    reload.mutable_request()->add_providers(provider);
    reload.add_sources("inline");
  }
  reload.set_has_env_file(true);
  reload.add_env_file_variables("URL");
  (*services.reload_response.mutable_failures())["a"] = {};
  (*services.reload_response.mutable_failures())["b"] =
      MakeFailure("Type", "Refused.");
  RunCall(MakeRequest());
  EXPECT_EQ(services.rpc_names,
            (Strings{"decide", "reload", "append outcome"}));
  EXPECT_EQ(
      replies.at(0).structured_json,
      R"({"env_file_sourced":true,"env_file":".env","sourced_vars":["URL"],"providers":[)"
      R"({"provider":"a","sourced_from":"inline","status":"ok","detail":"Connected."},)"
      R"({"provider":"b","sourced_from":"inline","status":"unresolved","detail":"Refused."},)"
      R"({"provider":"c","sourced_from":"inline","status":"not_checked","detail":""}]})");
}

}  // namespace
}  // namespace postern::edge
