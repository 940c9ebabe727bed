#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_SESSION_COMMANDS_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_SESSION_COMMANDS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "proto/executor/v1/executor.pb.h"

// Builders for the commands of a transaction. Each Command points into the
// builder's arguments.
namespace postern::executor {

// Appends the first commands of every transaction. They set,
// transaction-locally, the settings that the policy service's SQL analysis
// assumes, and the claims, role and settings of `plan`. All other settings keep
// the login role's values.
void AppendSettings(const Schema& schema, const v1::Plan& plan,
                    const std::string& timeout_ms,
                    std::vector<Command>& commands);

// Discards the query plans that `connection` has cached for other claims or
// settings, if `plan` runs user code. A cached plan can contain a
// constant-folded result of that code.
void AppendPlanInvalidation(const v1::Plan& plan, Connection& connection,
                            std::vector<Command>& commands);

// Returns a command that runs `statement` in single-row mode.
Command MakeStatementCommand(const v1::Statement& statement);

// Sends the commands from `first_index` on unprepared if `plan` runs user code,
// which may deallocate the prepared statements before they run.
void UnprepareAfterUserCode(const v1::Plan& plan, size_t first_index,
                            std::vector<Command>& commands);

// AppendCommit() and AppendRollback() end the transaction block and reset any
// session state left by `plan`, like DISCARD ALL but keeping prepared
// statements. If a command after COMMIT or ROLLBACK fails, the connection must
// be closed.

// Returns the index of COMMIT.
size_t AppendCommit(const v1::Plan& plan, const Connection& connection,
                    std::vector<Command>& commands);
void AppendRollback(const v1::Plan& plan, const Connection& connection,
                    std::vector<Command>& commands);

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_SESSION_COMMANDS_H_
