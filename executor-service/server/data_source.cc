#include "executor-service/server/data_source.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/async/event_loop.h"
#include "common/libpq/connection_string.h"
#include "common/results/failure.h"
#include "common/rpc/server.h"
#include "common/telemetry/log.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/execution/errors.h"
#include "executor-service/execution/transaction.h"

namespace postern::executor {

namespace {

// How long plans still run while the catalog cannot be polled.
constexpr absl::Duration kMaxCatalogStaleness = absl::Seconds(2);

}  // namespace

DataSource::DataSource(EventLoop& loop, const ConnectionSettings& settings,
                       Task on_poll)
    : clock_(loop),
      on_poll_(std::move(on_poll)),
      pool_(loop, settings),
      watcher_(loop, settings,
               [this](const absl::Status& status, auto catalog) {
                 OnPoll(status, std::move(catalog));
               }) {}

void DataSource::Execute(v1::Plan plan, const rpc::Responder& responder) {
  const bool is_catalog_stale =
      plan.session().catalog_fingerprint() !=
          schema_->catalog().fingerprint() ||
      clock_.Now() - first_poll_failure_time_ > kMaxCatalogStaleness;
  if (!std::ranges::all_of(
          plan.index_lookups(), [this](const v1::IndexLookup& lookup) {
            return lookup_statistics_.IsSelective(lookup, *schema_);
          })) {
    for (v1::Statement& statement : *plan.mutable_statements())
      statement.clear_should_prepare();
  }
  const auto transaction = std::make_shared<Transaction>(
      clock_, pool_, schema_, std::move(plan), is_catalog_stale,
      [this, responder, is_catalog_stale](const v1::Result& result) {
        if (result.is_catalog_stale() && !is_catalog_stale) watcher_.PollNow();
        --in_flight_transaction_count_;
        responder.Send(result);
      });
  ++in_flight_transaction_count_;
  responder.OnCancel([transaction] { transaction->Cancel(); });
  ReadBatcher::CanBatch(transaction->plan()) && !is_catalog_stale
      ? read_batcher_.Add(transaction)
      : transaction->Run();
}

void DataSource::Reconnect(
    absl::AnyInvocable<void(const absl::Status&)> on_done) {
  // Rate-limited, since any caller can request a reconnect and could otherwise
  // keep the pool empty.
  if (clock_.Now() - last_reconnect_time_ > absl::Seconds(1)) {
    last_reconnect_time_ = clock_.Now();
    pool_.RetireConnections();
  }
  pool_.Acquire(
      "", [this, on_done = std::move(on_done)](auto connection) mutable {
        if (connection.ok()) pool_.Release(*connection);
        on_done(connection.ok()
                    ? absl::OkStatus()
                    : ToStatus(MakeConnectFailure(connection.status())));
      });
}

void DataSource::OnPoll(const absl::Status& status,
                        std::optional<v1::Catalog> catalog) {
  if (schema_ != nullptr && status.ok() != last_poll_status_->ok()) {
    status.ok() ? LogInfo("The database connection was restored.")
                : LogWarning(absl::StrCat("Lost the database connection: ",
                                          status.message()));
  }
  last_poll_status_ = status;
  first_poll_failure_time_ =
      status.ok() ? absl::InfiniteFuture()
                  : std::min(first_poll_failure_time_, clock_.Now());
  if (catalog.has_value() &&
      (schema_ == nullptr ||
       schema_->catalog().fingerprint() != catalog->fingerprint())) {
    schema_ = std::make_shared<const Schema>(*std::move(catalog));
    pool_.RetireConnections();
  }
  on_poll_();
}

}  // namespace postern::executor
