#ifndef POSTERN_COMMON_CONFIG_LOADER_RELOADER_H_
#define POSTERN_COMMON_CONFIG_LOADER_RELOADER_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/async/event_loop.h"
#include "common/config/config.h"
#include "common/config/loader/watcher.h"

namespace postern::config {

// The steps by which a service takes up a new config. Each version of the files
// is either rejected, or becomes the candidate: a `State` that replaces any
// earlier candidate and waits until the service calls Activate(). Not
// thread-safe. Call on the event loop.
template <typename State>
class Reloader {
 public:
  // Builds the service's state for a config. An error rejects the config.
  using Builder =
      std::function<absl::StatusOr<std::shared_ptr<State>>(Config config)>;

  // `on_proposed` runs after each config has been rejected or become the
  // candidate.
  Reloader(
      EventLoop& loop, Builder build_state,
      std::function<void()> on_proposed = [] {})
      : loop_(loop),
        build_state_(std::move(build_state)),
        on_proposed_(std::move(on_proposed)) {}

  // Proposes each later version of the files that `loaded_config` came from.
  void Watch(const Config& loaded_config) {
    watcher_.emplace(
        loop_, loaded_config,
        [this](absl::StatusOr<Config> config) { Propose(std::move(config)); });
  }

  void Propose(absl::StatusOr<Config> config) {
    candidate_ = nullptr;
    candidate_version_ = config.ok() ? config->version : "";
    absl::StatusOr<std::shared_ptr<State>> state =
        config.ok() ? build_state_(*std::move(config)) : config.status();
    status_ = state.status();
    candidate_ = std::move(state).value_or(nullptr);
    on_proposed_();
  }

  // Null if no config is waiting.
  const std::shared_ptr<State>& candidate() const { return candidate_; }
  // The version of the config that was proposed last.
  const std::string& candidate_version() const { return candidate_version_; }

  // Records why the candidate cannot be activated yet.
  void Postpone(absl::Status cause) { status_ = std::move(cause); }

  // Returns the candidate, which must not be null, and clears it.
  std::shared_ptr<State> Activate() {
    status_ = absl::OkStatus();
    return std::exchange(candidate_, nullptr);
  }

  // Why the newest config was rejected or postponed; OK if it was neither.
  const absl::Status& status() const { return status_; }

  // Returns the error for a request that names a version that is not active.
  absl::Status MakeUnavailableError(absl::string_view service_name) const {
    return absl::UnavailableError(
        status_.ok() ? absl::StrCat("The ", service_name,
                                    " has not loaded this config version.")
                     : std::string(status_.message()));
  }

 private:
  EventLoop& loop_;
  const Builder build_state_;
  const std::function<void()> on_proposed_;
  std::shared_ptr<State> candidate_;
  std::string candidate_version_;
  absl::Status status_;
  std::optional<Watcher> watcher_;
};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_RELOADER_H_
