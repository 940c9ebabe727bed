#include "executor-service/catalog/catalog_watcher.h"

#include <postgresql/libpq-fe.h>

#include <cstddef>
#include <limits>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/async/event_loop.h"
#include "common/libpq/connection_string.h"
#include "executor-service/catalog/catalog_marker.h"
#include "executor-service/catalog/catalog_reader.h"
#include "executor-service/driver/connection.h"
#include "executor-service/driver/libpq_connection.h"

namespace postern::executor {
namespace {

constexpr absl::Duration kPollInterval = absl::Seconds(1);
constexpr absl::Duration kMarkerTimeout = absl::Seconds(5);
constexpr absl::Duration kCatalogReadTimeout = absl::Seconds(60);

}  // namespace

CatalogWatcher::CatalogWatcher(EventLoop& loop, ConnectionSettings settings,
                               Observer observer)
    : loop_(loop),
      settings_(std::move(settings)),
      observer_(std::move(observer)),
      timer_(loop) {
  Poll();
}

void CatalogWatcher::PollNow() {
  if (is_polling_) return;
  timer_.Cancel();
  Poll();
}

void CatalogWatcher::Poll() {
  is_polling_ = true;
  if (connection_ != nullptr && connection_->is_open()) {
    return SendCommands({MakeCatalogMarkerCommand()});
  }
  last_read_marker_.clear();  // A new connection may reach another server.
  is_connecting_ = true;
  LibpqConnection::Open(loop_, settings_, [this](auto connection) {
    is_connecting_ = false;
    if (!connection.ok()) return EndPoll(connection.status(), std::nullopt);
    connection_ = *std::move(connection);
    Poll();
  });
}

void CatalogWatcher::SendCommands(absl::Span<const Command> commands) {
  timer_.Start(
      reader_.has_value() ? kCatalogReadTimeout : kMarkerTimeout, [this] {
        EndPoll(absl::DeadlineExceededError("the catalog query timed out"),
                std::nullopt);
      });
  connection_->Send(commands, std::numeric_limits<size_t>::max(), *this);
}

void CatalogWatcher::OnResult(size_t index, const PGresult* result) {
  if (reader_.has_value()) {
    reader_->AddResult(index, result);
  } else {
    marker_ = PQgetvalue(result, 0, 0);
    settings_marker_ = PQgetvalue(result, 0, 1);
  }
}

void CatalogWatcher::OnError(size_t /*index*/, const DatabaseError& error) {
  error_.Update(
      absl::UnavailableError(absl::StripAsciiWhitespace(error.full_message)));
}

void CatalogWatcher::OnFlushEnd(const absl::Status& status) {
  error_.Update(status);
  if (!error_.ok()) return EndPoll(std::exchange(error_, {}), std::nullopt);
  if (reader_.has_value()) {
    last_read_marker_ = marker_;
    return EndPoll(status, std::move(*reader_).Finish());
  }
  if (last_read_marker_.empty()) initial_settings_marker_ = settings_marker_;
  if (settings_marker_ != initial_settings_marker_) {
    // Only a new session has the new defaults.
    connection_ = nullptr;
    return timer_.Start(absl::ZeroDuration(), [this] { Poll(); });
  }
  if (marker_ == last_read_marker_) return EndPoll(status, std::nullopt);
  reader_.emplace();
  SendCommands(CatalogReader::BuildCommands());
}

void CatalogWatcher::EndPoll(const absl::Status& status,
                             std::optional<v1::Catalog> catalog) {
  reader_.reset();
  is_polling_ = false;
  if (!status.ok()) connection_ = nullptr;
  timer_.Start(kPollInterval, [this] { Poll(); });
  observer_(status, std::move(catalog));
}

}  // namespace postern::executor
