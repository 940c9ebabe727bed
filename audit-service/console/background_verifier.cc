#include "audit-service/console/background_verifier.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/integrity/verifier.h"
#include "audit-service/store/store.h"
#include "common/json/json_text.h"

namespace postern::audit {
namespace {

// The page polls every second.
constexpr absl::Duration kPollTimeout = absl::Seconds(10);

}  // namespace

std::string BackgroundVerifier::PollResult(const std::string& request_id) {
  EraseAbandonedRequests();
  PollRequest& request = requests_[request_id];
  request.last_poll_time = absl::Now();
  if (request.result_json.empty() && !active_verifier_.has_value()) StartPass();
  if (!request.result_json.empty())
    return std::move(requests_.extract(request_id).mapped().result_json);
  return JsonObjectWriter()
      .AddString("state", "checking")
      .AddString("detail",
                 request.is_in_pass && active_verifier_.has_value()
                     ? absl::StrCat("Checked up to record ",
                                    active_verifier_->last_seq(), " so far.")
                     : "Waiting for the check to start.")
      .Finish();
}

// Also stops a pass for which no request is waiting.
void BackgroundVerifier::EraseAbandonedRequests() {
  const absl::Time cutoff = absl::Now() - kPollTimeout;
  std::erase_if(requests_, [&](const auto& item) {
    return item.second.last_poll_time < cutoff;
  });
  if (std::ranges::any_of(std::views::values(requests_),
                          &PollRequest::is_in_pass))
    return;
  active_verifier_.reset();
  timer_.Cancel();
}

void BackgroundVerifier::StartPass() {
  Verifier::Options evidence{{public_key_}};
  if (checkpoint_.has_value()) evidence.checkpoints.push_back(*checkpoint_);
  active_verifier_.emplace(std::move(evidence));
  pass_start_time_ = absl::Now();
  for (PollRequest& request : std::views::values(requests_))
    request.is_in_pass = request.result_json.empty();
  VerifyNextPage();
}

void BackgroundVerifier::VerifyNextPage() {
  v1::SearchRequest request;
  request.set_after_seq(active_verifier_->last_seq());
  const absl::StatusOr<v1::SearchResponse> page =
      query_service_.index().Search(request);
  // Retention may delete records that the pass has not yet read.
  if (!page.ok() ||
      (request.after_seq() > 0 &&
       query_service_.store().GetExtent().value_or(Store::Extent()).first_seq >
           request.after_seq()))
    return active_verifier_.reset();
  const absl::Status status = active_verifier_->AddLines(page->json_lines());
  if (status.ok() && page->stop_seq() > 0)
    return timer_.Start(absl::Milliseconds(1), [this] {
      EraseAbandonedRequests();
      if (active_verifier_.has_value()) VerifyNextPage();
    });
  PublishResult(status.ok() ? active_verifier_->Finish() : status);
  active_verifier_.reset();
}

void BackgroundVerifier::PublishResult(
    const absl::StatusOr<std::string>& result) {
  const std::string result_json =
      JsonObjectWriter()
          .AddString("state", result.ok() ? "intact" : "broken")
          .AddString("detail",
                     result.value_or(std::string(result.status().message())))
          .AddNumber("checked_unix_seconds",
                     absl::ToUnixSeconds(pass_start_time_))
          .Finish();
  for (PollRequest& request : std::views::values(requests_)) {
    if (std::exchange(request.is_in_pass, false))
      request.result_json = result_json;
  }
}

}  // namespace postern::audit
