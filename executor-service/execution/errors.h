#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_ERRORS_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_ERRORS_H_

#include "absl/status/status.h"
#include "common/results/failure.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "proto/executor/v1/executor.pb.h"

// Failures of a plan, each with a message for the agent and a message for the
// audit log. No log message quotes a row or a value of the caller's.
namespace postern::executor {

// Converts a PostgreSQL error, raised during `statement` if that is not empty.
// The agent's message includes as much of the server's text as `plan` allows.
// The log message has the SQLSTATE and only object names found in `schema`,
// since a routine can set an error's fields to arbitrary values.
Failure MakeDatabaseFailure(const DatabaseError& error, const v1::Plan& plan,
                            const v1::Statement& statement,
                            const Schema& schema);

// Returns true if `error` reports that a column's type changed after the
// statement was prepared. A new connection would not raise this error.
bool IsStalePreparedStatement(const DatabaseError& error);

// Returns a failure that names the cause of `libpq_error` and omits the server
// address.
Failure MakeConnectFailure(const absl::Status& libpq_error);

Failure MakeConnectionLostFailure();
Failure MakeCommitUnknownFailure();
Failure MakePlanTimeoutFailure(const v1::Plan& plan);
Failure MakePoolTimeoutFailure(const v1::Plan& plan, int max_connections);
Failure MakeCancelledFailure();
Failure MakeRowTooLargeFailure(const v1::Plan& plan);
Failure MakeEncodingFailure();
Failure MakeStaleCatalogFailure();
Failure MakeCountersDisabledFailure();
Failure MakeUncountedTruncateFailure();

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_ERRORS_H_
