#include "edge/transport/readiness.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "proto/health/v1/health.pb.h"

namespace postern::edge {
namespace {

constexpr absl::Duration kCheckTimeout = absl::Seconds(2);

// Combines the check results and reports the first error.
struct ReadinessAggregator {
  absl::AnyInvocable<void(const absl::Status&)> on_done;
  int pending_check_count = 4;
  absl::Status status;

  void AddCheckResult(bool has_passed, absl::string_view error_message) {
    if (!has_passed) status.Update(absl::UnavailableError(error_message));
    if (--pending_check_count == 0) on_done(status);
  }
};

}  // namespace

void CheckReadiness(Backends& backends, const std::string& config_version,
                    absl::AnyInvocable<void(const absl::Status&)> on_done) {
  if (const char* service = backends.FindUnavailableService())
    return on_done(absl::UnavailableError(
        absl::StrCat("The ", service, " service is not reachable.")));
  const auto aggregator =
      std::make_shared<ReadinessAggregator>(std::move(on_done));

  executor::v1::CheckDatabaseRequest database_request;
  database_request.set_config_version(config_version);
  backends.dialer.Call(
      backends.executor.replicas(), executor::v1::kCheckDatabase,
      database_request, kCheckTimeout, [aggregator](const auto& response) {
        aggregator->AddCheckResult(
            response.ok(),
            "The database is not reachable, or no executor responds.");
      });

  policy::v1::CheckConfigRequest config_request;
  config_request.set_config_version(config_version);
  backends.dialer.Call(
      backends.policy.replicas(), policy::v1::kCheckConfig, config_request,
      kCheckTimeout, [aggregator](const auto& response) {
        aggregator->AddCheckResult(response.ok(),
                                   "The policy service has not loaded this "
                                   "config, or does not respond.");
      });

  using grpc::health::v1::HealthCheckResponse;
  backends.dialer.Call(
      backends.policy.replicas(), rpc::GetHealthMethod(rpc::kPolicy),
      grpc::health::v1::HealthCheckRequest(), kCheckTimeout,
      [aggregator](const auto& response) {
        aggregator->AddCheckResult(
            response.ok() && response->status() == HealthCheckResponse::SERVING,
            "The policy service cannot get the catalog.");
      });

  backends.dialer.Call(backends.audit.replicas(), audit::v1::kCheckStore,
                       audit::v1::CheckStoreRequest(), kCheckTimeout,
                       [aggregator](const auto& response) {
                         aggregator->AddCheckResult(
                             response.ok(),
                             absl::IsDataLoss(response.status())
                                 ? response.status().message()
                                 : "The audit log cannot be written.");
                       });
}

}  // namespace postern::edge
