// Runs a call under every ordering of external events and RPC completions, and
// checks the pipeline's invariants in each.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "common/base/limits.h"
#include "edge/call/failures.h"
#include "edge/pipeline/pipeline_fixture.h"
#include "gtest/gtest.h"

namespace postern::edge {
namespace {

struct Scenario {
  const char* name;
  bool is_write;
  audit::v1::ApprovalChannel channel;  // Unspecified if none is required.
  ElicitationMode mode;
  bool is_approved_retry;
};

void PrintTo(const Scenario& scenario, std::ostream* stream) {
  *stream << scenario.name;
}

enum class Event : uint8_t {
  kCompleteRpc,
  kCancel,
  kApprove,
  kReloadConfig,  // Also changes the plan's digest.
  kPromptTimeout,
  kAuditFailure,  // The pending audit RPC fails, or the service disconnects.
  kStaleCatalog,  // The result of the pending execution.
};

constexpr const char* kEventNames[] = {
    "complete", "cancel",        "approve",      "reload",
    "timeout",  "audit failure", "stale catalog"};

// One run of a call. Tracks what has really happened, independently of the
// pipeline's own state.
class Simulation {
 public:
  explicit Simulation(const Scenario& scenario)
      : scenario_(scenario), is_approved_(scenario.is_approved_retry) {
    fixture_.config.limits.concurrent_calls = 1;
    if (scenario.is_write) fixture_.AllowWrite();
    if (requires_approval()) fixture_.RequireApproval(scenario.channel);
    call_ = fixture_.StartCall(scenario.is_approved_retry
                                   ? fixture_.PrepareApprovedRetry()
                                   : fixture_.MakeRequest(scenario.mode));
  }

  // Returns the events that can occur next; none once the call has replied.
  std::vector<Event> ListNextEvents() const {
    std::vector<Event> events;
    if (!fixture_.replies.empty()) return events;
    const std::string rpc_name = GetPendingRpcName();
    const auto add_once = [&](Event event) {
      if (!HasOccurred(event)) events.push_back(event);
    };
    if (!rpc_name.empty() || IsAwaitingCatalog())
      events.push_back(Event::kCompleteRpc);
    add_once(Event::kCancel);
    add_once(Event::kReloadConfig);
    // Every RPC to the audit service can fail.
    IsAuditRpcPending() ? events.push_back(Event::kAuditFailure)
                        : add_once(Event::kAuditFailure);
    // In the other scenarios the response is an input of the call, or the
    // result of FindApproval, whose service also expires the approval.
    const bool has_prompt = scenario_.mode == ElicitationMode::kDuringCall;
    if (has_prompt) add_once(Event::kApprove);
    if (scenario_.channel == audit::v1::APPROVAL_CHANNEL_CLIENT) {
      // A prompt that is sent after the first timeout has its own.
      IsAwaitingResponse() ? events.push_back(Event::kPromptTimeout)
                           : add_once(Event::kPromptTimeout);
    }
    // The retry does not depend on how the call was approved, so the scenario
    // with the most orderings omits it.
    if (!has_prompt && (rpc_name == "read" || rpc_name == "write"))
      add_once(Event::kStaleCatalog);
    return events;
  }

  void ApplyEvent(Event event) {
    FakeServices& services = fixture_.services;
    const size_t rpc_count = services.rpc_names.size();
    history_.push_back(event);
    switch (event) {
      case Event::kCompleteRpc:
        CompleteStep();
        break;
      case Event::kCancel:
        call_.lock()->Cancel();
        break;
      case Event::kApprove:
        is_approved_ |= IsAwaitingResponse();
        call_.lock()->OnApprovalResponse(ApprovalResponse::kApproved);
        break;
      case Event::kReloadConfig:
        fixture_.config.version = "v2";
        services.decision.mutable_approval_prompt()->set_plan_digest("v2");
        break;
      case Event::kPromptTimeout:
        fixture_.clock.Advance(absl::Seconds(kMaxApprovalSeconds));
        break;
      case Event::kAuditFailure:
        services.is_audit_available = false;
        if (IsAuditRpcPending())
          services.CompleteRpc(absl::UnavailableError(""));
        break;
      case Event::kStaleCatalog:
        is_intent_durable_ = false;
        services.result.set_is_catalog_stale(true);
        services.CompleteRpc();
        services.result.set_is_catalog_stale(false);
        break;
    }
    // The call has at most one pending RPC.
    ASSERT_LE(services.pending_rpcs.size(), 1);
    if (services.rpc_names.size() > rpc_count) CheckNewRpc();
  }

  void CheckFinalState() {
    fixture_.clock.Advance(absl::Hours(24));
    ASSERT_EQ(fixture_.replies.size(), 1);
    EXPECT_TRUE(fixture_.services.pending_rpcs.empty());
    EXPECT_TRUE(fixture_.pipeline.idle());
    EXPECT_TRUE(call_.expired());
    EXPECT_EQ(fixture_.services.drain_hold_count, 0);

    const CallReply reply = fixture_.replies[0];
    const bool has_rows = reply.escaped_text == PipelineFixture::kRows;
    EXPECT_EQ(has_rows, has_result_ && is_outcome_durable_);
    if (scenario_.is_write && has_result_) {
      EXPECT_EQ(reply.kind, CallReply::Kind::kSuccess);
      EXPECT_TRUE(has_rows ||
                  reply.escaped_text == kCommittedWithoutOutcomeMessage);
      EXPECT_EQ(fixture_.services.records.back().outcome(),
                audit::v1::OUTCOME_OK);
    } else if (!has_rows) {
      EXPECT_NE(reply.kind, CallReply::Kind::kSuccess);
    }
    if (has_digest_changed_) {
      EXPECT_EQ(fixture_.services.records.back().decision(),
                audit::v1::CALL_DECISION_NEEDS_APPROVAL_INVALID);
    }

    // With concurrent_calls at 1, a leaked admission would reject this call.
    fixture_.StartCall(fixture_.MakeRequest());
    EXPECT_EQ(GetPendingRpcName(), "decide");
  }

  bool has_result() const { return has_result_; }

  std::string FormatHistory() const {
    return absl::StrJoin(history_, ", ", [](std::string* output, Event event) {
      *output += kEventNames[static_cast<size_t>(event)];
    });
  }

 private:
  bool requires_approval() const {
    return scenario_.channel != audit::v1::APPROVAL_CHANNEL_UNSPECIFIED;
  }
  bool HasOccurred(Event event) const {
    return std::ranges::count(history_, event) > 0;
  }
  std::string GetPendingRpcName() const {
    const auto& rpcs = fixture_.services.pending_rpcs;
    return rpcs.empty() ? "" : rpcs.front().name;
  }
  bool IsAuditRpcPending() const {
    const std::string name = GetPendingRpcName();
    return name == "find" || absl::StartsWith(name, "append");
  }
  bool IsAwaitingResponse() const {
    return !fixture_.prompts.empty() &&
           fixture_.services.rpc_names.back() == "append question";
  }
  bool IsAwaitingCatalog() const {
    return GetPendingRpcName().empty() && HasOccurred(Event::kStaleCatalog);
  }

  // Completes the pending RPC successfully, or else the retry delay.
  void CompleteStep() {
    const std::string name = GetPendingRpcName();
    if (name.empty()) return fixture_.clock.Advance(absl::Seconds(1));
    if (name == "decide" && requires_approval()) TrackDigest();
    is_response_durable_ |= name == "append answer" || name == "find";
    is_intent_durable_ |= name == "append intent";
    is_outcome_durable_ |= name == "append outcome";
    has_result_ |= name == "read" || name == "write";
    fixture_.services.CompleteRpc();
  }

  void TrackDigest() {
    const bool is_new_digest = HasOccurred(Event::kReloadConfig);
    // A token is bound to the digest of the call that requested the approval.
    // FindApproval looks up the digest of the current call.
    if (scenario_.is_approved_retry &&
        scenario_.channel == audit::v1::APPROVAL_CHANNEL_CLIENT)
      is_approved_digest_new_ = false;
    if (!is_approved_digest_new_.has_value())
      is_approved_digest_new_ = is_new_digest;
    has_digest_changed_ |= is_new_digest != *is_approved_digest_new_;
  }

  // Checks the preconditions of the RPC that the last event caused.
  void CheckNewRpc() {
    const FakeServices& services = fixture_.services;
    const std::string name = GetPendingRpcName();
    if (name == "decide") {
      EXPECT_EQ(services.calls.back().config_version(),
                fixture_.config.version);
    }
    if (name != "read" && name != "write") return;
    EXPECT_FALSE(HasOccurred(Event::kCancel));
    EXPECT_TRUE(services.is_audit_available);
    EXPECT_LE(++execution_count_, HasOccurred(Event::kStaleCatalog) ? 2 : 1);
    EXPECT_EQ(is_intent_durable_, scenario_.is_write);
    if (!requires_approval()) return;
    EXPECT_TRUE(is_approved_);
    EXPECT_TRUE(is_response_durable_);
    EXPECT_FALSE(has_digest_changed_);
    EXPECT_EQ(services.plans.back().commit_guards().max_changed_rows(), 2);
  }

  const Scenario& scenario_;
  PipelineFixture fixture_;
  std::weak_ptr<CallStateMachine> call_;
  std::vector<Event> history_;
  bool is_approved_;
  std::optional<bool> is_approved_digest_new_;
  bool has_digest_changed_ = false;
  bool is_response_durable_ = false;
  bool is_intent_durable_ = false;
  bool is_outcome_durable_ = false;
  bool has_result_ = false;
  int execution_count_ = 0;
};

using EventOrderTest = testing::TestWithParam<Scenario>;

TEST_P(EventOrderTest, InvariantsHoldInEveryOrdering) {
  // A depth-first search. Each run follows `choices`, and then takes the first
  // event at each step.
  struct Choice {
    size_t index;
    size_t count;
  };
  std::vector<Choice> choices;
  int ordering_count = 0;
  bool has_any_result = false;
  do {
    Simulation simulation(GetParam());
    for (size_t step = 0; !HasFailure(); ++step) {
      const std::vector<Event> events = simulation.ListNextEvents();
      if (events.empty()) break;
      if (step == choices.size()) choices.push_back({0, events.size()});
      simulation.ApplyEvent(events[choices[step].index]);
    }
    if (!HasFailure()) simulation.CheckFinalState();
    ASSERT_FALSE(HasFailure()) << "Events: " << simulation.FormatHistory();
    ++ordering_count;
    has_any_result |= simulation.has_result();
    while (!choices.empty() && ++choices.back().index == choices.back().count)
      choices.pop_back();
  } while (!choices.empty());
  RecordProperty("ordering_count", ordering_count);
  // The invariants must not hold merely because nothing is ever executed.
  EXPECT_EQ(has_any_result,
            GetParam().channel == audit::v1::APPROVAL_CHANNEL_UNSPECIFIED ||
                GetParam().mode == ElicitationMode::kDuringCall ||
                GetParam().is_approved_retry);
}

constexpr auto kNone = audit::v1::APPROVAL_CHANNEL_UNSPECIFIED;
constexpr auto kClient = audit::v1::APPROVAL_CHANNEL_CLIENT;
constexpr auto kConsole = audit::v1::APPROVAL_CHANNEL_CONSOLE;
constexpr auto kSecondPerson = audit::v1::APPROVAL_CHANNEL_SECOND_PERSON;
using enum ElicitationMode;

constexpr Scenario kScenarios[] = {
    {"Read", false, kNone, kUnsupported, false},
    {"Write", true, kNone, kUnsupported, false},
    {"PromptDuringCall", true, kClient, kDuringCall, false},
    {"PromptAsReply", true, kClient, kByRetry, false},
    {"ClientRetry", true, kClient, kByRetry, true},
    {"ConsoleRequest", true, kConsole, kUnsupported, false},
    {"ConsoleRetry", true, kConsole, kUnsupported, true},
    {"SecondPersonRequest", true, kSecondPerson, kUnsupported, false},
    {"SecondPersonRetry", true, kSecondPerson, kUnsupported, true},
};

INSTANTIATE_TEST_SUITE_P(Scenarios, EventOrderTest,
                         testing::ValuesIn(kScenarios),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace postern::edge
