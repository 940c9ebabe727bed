#include "edge/server/live_config.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/rpc/methods.h"
#include "common/telemetry/log.h"
#include "edge/pipeline/backends.h"

namespace postern::edge {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(250);
constexpr int kFailuresBeforeLogging = 8;
constexpr char kReloadFailedMessage[] =
    "The config was not reloaded, and the old one keeps serving. ";

}  // namespace

void LiveConfig::DebouncedErrorLogger::Update(absl::string_view message_prefix,
                                              const absl::Status& status) {
  if (status.ok()) {
    *this = {};
  } else if (++failure_count_ >= kFailuresBeforeLogging &&
             status.message() != last_logged_message_) {
    last_logged_message_ = std::string(status.message());
    LogError(absl::StrCat(message_prefix, last_logged_message_));
  }
}

void LiveConfig::FetchTimeZone(Task on_done) {
  backends_.policy.is_available()
      ? SendCheckConfig(current_.version, std::move(on_done))
      : on_done();
}

void LiveConfig::StartWatching(Observer observer) {
  observer_ = std::move(observer);
  reloader_.Watch(current_);
  Poll();
}

absl::StatusOr<std::shared_ptr<config::Config>> LiveConfig::ValidateConfig(
    config::Config config) const {
  RETURN_IF_ERROR(observer_.validate_config(config));
  return std::make_shared<config::Config>(std::move(config));
}

void LiveConfig::OnConfigProposed() {
  candidate_error_logger_ = {};
  if (!reloader_.status().ok()) {
    LogError(absl::StrCat(kReloadFailedMessage, reloader_.status().message()));
  } else if (reloader_.candidate_version() == current_.version) {
    reloader_.Activate();  // The files are back to the active version.
  }
}

void LiveConfig::Poll() {
  timer_.Start(kPollInterval, [this] { Poll(); });
  if (!backends_.policy.is_available()) return;
  SendCheckConfig(current_.version);
  if (reloader_.candidate() != nullptr)
    SendCheckConfig(reloader_.candidate_version());
}

void LiveConfig::SendCheckConfig(const std::string& version, Task on_done) {
  policy::v1::CheckConfigRequest request;
  request.set_config_version(version);
  backends_.dialer.Call(backends_.policy.replicas(), policy::v1::kCheckConfig,
                        request, kServiceTimeout,
                        [this, version, on_done = std::move(on_done)](
                            const auto& response) mutable {
                          OnCheckConfigResponse(version, response);
                          on_done();
                        });
}

void LiveConfig::OnCheckConfigResponse(
    const std::string& version,
    const absl::StatusOr<policy::v1::CheckConfigResponse>& response) {
  if (reloader_.candidate() != nullptr &&
      version == reloader_.candidate_version()) {
    candidate_error_logger_.Update(kReloadFailedMessage, response.status());
    if (!response.ok()) return;
    current_ = std::move(*reloader_.Activate());
    observer_.on_config_changed();
    LogInfo("The config was reloaded.");
  }
  if (version != current_.version) return;
  current_error_logger_.Update(
      "Calls are refused. All services need the same config. ",
      response.status());
  if (!response.ok()) return;
  time_zone_ = response->time_zone();
  const std::string previous_digest =
      std::exchange(tools_digest_, response->tools_digest());
  if (!previous_digest.empty() && previous_digest != tools_digest_)
    observer_.on_tools_changed();
}

}  // namespace postern::edge
