#include "common/libpq/connect.h"

#include <postgresql/libpq-fe.h>

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/libpq/connection_string.h"

namespace postern {

void LibpqDeleter::operator()(PGconn* connection) const {
  PQfinish(connection);
}
void LibpqDeleter::operator()(PGresult* result) const { PQclear(result); }

absl::StatusOr<OwnedConnection> ConnectAndWait(
    const ConnectionSettings& settings) {
  ASSIGN_OR_RETURN(const ConnectionSettings current_settings,
                   settings.file.empty()
                       ? settings
                       : ParseConnectionString(
                             absl::StrCat("@file('", settings.file, "')")));
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : current_settings.keywords) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  OwnedConnection connection(
      PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/0));
  if (PQstatus(connection.get()) != CONNECTION_OK)
    return MakeConnectionError(connection.get());
  PQsetNoticeReceiver(connection.get(), [](void*, const PGresult*) {}, nullptr);
  // PgBouncer rejects TimeZone as a startup option, but tracks a SET.
  if (const char* time_zone = current_settings.time_zone.c_str();
      *time_zone != '\0') {
    const OwnedResult result(PQexecParams(
        connection.get(), "SELECT pg_catalog.set_config('TimeZone', $1, false)",
        1, nullptr, &time_zone, nullptr, nullptr, 0));
    if (PQresultStatus(result.get()) != PGRES_TUPLES_OK)
      return MakeConnectionError(connection.get());
  }
  return connection;
}

absl::Status MakeConnectionError(const PGconn* connection) {
  return absl::UnavailableError(
      absl::StripAsciiWhitespace(PQerrorMessage(connection)));
}

}  // namespace postern
