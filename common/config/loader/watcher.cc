#include "common/config/loader/watcher.h"

#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/base/files.h"
#include "common/config/config.h"
#include "common/config/loader/loader.h"

namespace postern::config {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(200);

}  // namespace

Watcher::Watcher(EventLoop& loop, const Config& loaded_config,
                 Observer observer)
    : path_(loaded_config.path),
      overrides_(loaded_config.overrides),
      observer_(std::move(observer)),
      version_(loaded_config.version),
      // The files may have changed since `loaded_config` was read, so the first
      // load is unconditional.
      loaded_fingerprints_({{path_, "unknown"}}),
      timer_(loop) {
  if (std::error_code ignored; std::filesystem::is_regular_file(path_, ignored))
    Poll();
}

void Watcher::Poll() {
  timer_.Start(kPollInterval, [this] { Poll(); });
  Fingerprints current_fingerprints;
  for (const auto& [path, unused] : loaded_fingerprints_)
    current_fingerprints[path] = GetFileFingerprint(path);
  if (current_fingerprints != loaded_fingerprints_ &&
      current_fingerprints == previous_fingerprints_)
    Load();
  previous_fingerprints_ = std::move(current_fingerprints);
}

void Watcher::Load() {
  loaded_fingerprints_.clear();
  absl::StatusOr<Config> config =
      LoadConfig(path_, [this](const std::string& path) {
        loaded_fingerprints_[path] = GetFileFingerprint(path);
        return ReadFile(path);
      });
  if (config.ok())
    ApplyOverrides(overrides_, *config).IgnoreError();  // Validated at startup.
  const std::string version = config.ok() ? config->version : "";
  if (std::exchange(version_, version) != version || !config.ok()) {
    observer_(std::move(config));
  }
}

}  // namespace postern::config
