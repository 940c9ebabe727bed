#ifndef POSTERN_EDGE_AUTH_ISSUER_KEY_CACHE_H_
#define POSTERN_EDGE_AUTH_ISSUER_KEY_CACHE_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/auth/key_set.h"

namespace postern::edge {

// Caches and periodically refreshes the signing keys of an OpenID Connect
// issuer. Not thread-safe. Call on the event loop.
class IssuerKeyCache {
 public:
  // `on_change` runs whenever the key set changes.
  IssuerKeyCache(EventLoop& loop, Task on_change)
      : loop_(loop), on_change_(std::move(on_change)), timer_(loop) {}

  // Fetches the keys of `issuer` now and every few minutes. An empty `issuer`
  // yields an empty key set.
  void SetIssuer(const std::string& issuer);

  // Returns the last fetched key set, which is retained during an issuer
  // outage.
  const KeySet& keys() const { return keys_; }

  // Schedules an early fetch and runs `on_done` after that attempt. Attempts
  // are at least one second apart, regardless of the number of callers.
  void RefreshKeys(Task on_done);

 private:
  void ScheduleFetch();
  void FetchKeys();
  void OnFetched(const absl::StatusOr<std::string>& jwks);

  EventLoop& loop_;
  Task on_change_;
  std::string issuer_;
  std::string jwks_;
  KeySet keys_;
  bool is_fetching_ = false;
  bool has_last_fetch_failed_ = false;
  absl::Time last_fetch_time_ = absl::InfinitePast();
  std::vector<Task> pending_callbacks_;
  Timer timer_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_AUTH_ISSUER_KEY_CACHE_H_
