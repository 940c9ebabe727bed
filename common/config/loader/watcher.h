#ifndef POSTERN_COMMON_CONFIG_LOADER_WATCHER_H_
#define POSTERN_COMMON_CONFIG_LOADER_WATCHER_H_

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/async/event_loop.h"
#include "common/config/config.h"

namespace postern::config {

// Reloads a config when one of its files has changed and is unchanged for one
// poll interval. Follows symbolic links, so it also detects a retargeted link.
// Not thread-safe. Call on the event loop.
class Watcher {
 public:
  // Called with each config that differs from the previous config, and with
  // each load error.
  using Observer = std::function<void(absl::StatusOr<Config>)>;

  // Does nothing unless `loaded_config` came from a regular file.
  Watcher(EventLoop& loop, const Config& loaded_config, Observer observer);

 private:
  using Fingerprints = std::map<std::string, std::string>;  // By path.

  void Poll();
  void Load();

  const std::string path_;
  const Overrides overrides_;
  const Observer observer_;
  std::string version_;
  Fingerprints loaded_fingerprints_;
  Fingerprints previous_fingerprints_;
  Timer timer_;
};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_WATCHER_H_
