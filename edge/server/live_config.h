#ifndef POSTERN_EDGE_SERVER_LIVE_CONFIG_H_
#define POSTERN_EDGE_SERVER_LIVE_CONFIG_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/async/event_loop.h"
#include "common/config/config.h"
#include "common/config/loader/reloader.h"
#include "edge/pipeline/backends.h"

namespace postern::edge {

// The active config. A changed file is applied atomically, and only after the
// policy service and an executor have loaded it; until then the previous config
// stays active. Not thread-safe. Call on the event loop.
class LiveConfig {
 public:
  struct Observer {
    // May reject a new config.
    std::function<absl::Status(const config::Config&)> validate_config;
    std::function<void()> on_config_changed;
    std::function<void()> on_tools_changed;
  };

  // Reference arguments must outlive this object.
  LiveConfig(EventLoop& loop, config::Config config, Backends& backends)
      : backends_(backends),
        current_(std::move(config)),
        reloader_(
            loop,
            [this](config::Config next) {
              return ValidateConfig(std::move(next));
            },
            [this] { OnConfigProposed(); }),
        timer_(loop) {}

  // The reference stays valid, and its content changes between tasks.
  const config::Config& current() const { return current_; }

  // Returns the time zone of the database sessions. Empty if the zones differ
  // or the policy service has not responded. The reference stays valid.
  const std::string& time_zone() const { return time_zone_; }

  // Initializes time_zone() before StartWatching(), if the policy service is
  // available.
  void FetchTimeZone(Task on_done);

  // Starts watching the config files for changes.
  void StartWatching(Observer observer);

 private:
  // Logs an error once, and only if it persists: the other services reload the
  // config files independently, so brief mismatches are normal.
  class DebouncedErrorLogger {
   public:
    void Update(absl::string_view message_prefix, const absl::Status& status);

   private:
    int failure_count_ = 0;
    std::string last_logged_message_;
  };

  absl::StatusOr<std::shared_ptr<config::Config>> ValidateConfig(
      config::Config config) const;
  void OnConfigProposed();
  void Poll();
  void SendCheckConfig(const std::string& version, Task on_done = [] {});
  void OnCheckConfigResponse(
      const std::string& version,
      const absl::StatusOr<policy::v1::CheckConfigResponse>& response);

  Backends& backends_;
  config::Config current_;
  Observer observer_;
  std::string tools_digest_;
  std::string time_zone_;
  DebouncedErrorLogger current_error_logger_;
  DebouncedErrorLogger candidate_error_logger_;
  config::Reloader<config::Config> reloader_;
  Timer timer_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_SERVER_LIVE_CONFIG_H_
