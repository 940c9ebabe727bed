#include "edge/auth/issuer_key_cache.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/async/thread_pool.h"
#include "common/auth/issuer.h"
#include "common/auth/key_set.h"
#include "common/base/status_macros.h"
#include "common/json/json.h"
#include "common/telemetry/log.h"

namespace postern::edge {
namespace {

constexpr absl::Duration kMinFetchInterval = absl::Seconds(1);
constexpr absl::Duration kRetryInterval = absl::Seconds(10);
// Upper bound on how long a revoked key is still trusted.
constexpr absl::Duration kRefreshInterval = absl::Minutes(5);

constexpr size_t kMaxPendingCallbacks = 256;

absl::StatusOr<std::string> GetKeySet(const std::string& issuer) {
  ASSIGN_OR_RETURN(const Json discovery_document, DiscoverIssuer(issuer));
  ASSIGN_OR_RETURN(const Json jwks, FetchKeySet(discovery_document));
  return DumpJson(jwks);
}

}  // namespace

void IssuerKeyCache::SetIssuer(const std::string& issuer) {
  if (std::exchange(issuer_, issuer) == issuer) return;
  jwks_.clear();
  keys_ = {};
  RefreshKeys([] {});
}

void IssuerKeyCache::RefreshKeys(Task on_done) {
  if (pending_callbacks_.size() >= kMaxPendingCallbacks) return on_done();
  pending_callbacks_.push_back(std::move(on_done));
  if (!is_fetching_ && pending_callbacks_.size() == 1) ScheduleFetch();
}

void IssuerKeyCache::ScheduleFetch() {
  absl::Duration interval =
      has_last_fetch_failed_ ? kRetryInterval : kRefreshInterval;
  if (!pending_callbacks_.empty()) interval = kMinFetchInterval;
  timer_.Start(std::clamp(last_fetch_time_ + interval - absl::Now(),
                          absl::ZeroDuration(), interval),
               [this] { FetchKeys(); });
}

// Callbacks added during a fetch wait for the next fetch, since the current
// response may predate the key that they need.
void IssuerKeyCache::FetchKeys() {
  is_fetching_ = true;
  last_fetch_time_ = absl::Now();
  ThreadPool::GetShared().Post(
      [this, mailbox = loop_.mailbox(), issuer = issuer_,
       callbacks = std::exchange(pending_callbacks_, {})]() mutable {
        absl::StatusOr<std::string> jwks =
            issuer.empty() ? "{}" : GetKeySet(issuer);
        mailbox.Post([this, issuer, jwks = std::move(jwks),
                      callbacks = std::move(callbacks)]() mutable {
          if (issuer == issuer_) OnFetched(jwks);
          is_fetching_ = false;
          ScheduleFetch();
          for (Task& on_done : callbacks) on_done();
        });
      });
}

void IssuerKeyCache::OnFetched(const absl::StatusOr<std::string>& jwks) {
  if (!std::exchange(has_last_fetch_failed_, !jwks.ok()) && !jwks.ok()) {
    LogWarning(absl::StrCat("Cannot get the keys of the issuer ", issuer_, ": ",
                            jwks.status().message(), "."));
  }
  if (!jwks.ok() || *jwks == jwks_) return;
  jwks_ = *jwks;
  keys_ = KeySet(ParseJson(jwks_).value_or(Json()));
  on_change_();
}

}  // namespace postern::edge
