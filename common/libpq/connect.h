#ifndef POSTERN_COMMON_LIBPQ_CONNECT_H_
#define POSTERN_COMMON_LIBPQ_CONNECT_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/libpq/connection_string.h"

struct pg_conn;
struct pg_result;

namespace postern {

struct LibpqDeleter {
  void operator()(pg_conn* connection) const;
  void operator()(pg_result* result) const;
};
using OwnedConnection = std::unique_ptr<pg_conn, LibpqDeleter>;
using OwnedResult = std::unique_ptr<pg_result, LibpqDeleter>;

// Blocks until the connection is open. Discards server notices, which can
// contain row data.
absl::StatusOr<OwnedConnection> ConnectAndWait(
    const ConnectionSettings& settings);

// Returns Unavailable with libpq's error message, which is for operators and
// must not be sent to agents.
absl::Status MakeConnectionError(const pg_conn* connection);

}  // namespace postern

#endif  // POSTERN_COMMON_LIBPQ_CONNECT_H_
