#include "executor-service/execution/session_commands.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"

namespace postern::executor {
namespace {

using enum Command::Kind;

constexpr char kPinSettingsSql[] = R"(SELECT WHERE pg_catalog.concat(
  CASE WHEN $1
    THEN pg_catalog.set_config('transaction_read_only', 'on', true) END,
  pg_catalog.set_config('search_path', $2, true),
  pg_catalog.set_config('statement_timeout', $3, true),
  pg_catalog.set_config('request.jwt.claims', $4, true),
  CASE WHEN $5 <> '' THEN pg_catalog.set_config('role', $5, true) END,
  CASE WHEN $6
    THEN pg_catalog.set_config('standard_conforming_strings', 'on', true) END
  ) IS NULL)";

constexpr char kSetLocalSql[] =
    "SELECT WHERE pg_catalog.set_config($1, $2, true) IS NULL";

// Takes the names and values of Connection::startup_parameters().
constexpr char kRestoreParametersSql[] = R"(SELECT WHERE pg_catalog.concat(
  pg_catalog.set_config($1, $2, false), pg_catalog.set_config($3, $4, false),
  pg_catalog.set_config($5, $6, false), pg_catalog.set_config($7, $8, false)
  ) IS NULL)";

// Fails unless the session has exactly $1 prepared statements, none created by
// SQL PREPARE.
constexpr char kVerifyPreparedStatementsSql[] = R"(
  SELECT 1 / (pg_catalog.count(*) = $1 AND pg_catalog.bool_and(NOT from_sql)
              IS NOT FALSE)::pg_catalog.int4
  FROM pg_catalog.pg_prepared_statements)";

// Without a backslash, standard_conforming_strings cannot change how the text
// is parsed, and routines keep the login's value.
bool NeedsStandardStrings(const Schema& schema, const v1::Plan& plan) {
  return schema.catalog().session().has_standard_strings() ||
         !plan.runs_user_code() ||
         std::ranges::any_of(plan.statements(),
                             [](const v1::Statement& statement) {
                               return absl::StrContains(statement.sql(), '\\');
                             });
}

// Appends commands that reset non-transactional session state.
void AppendSessionCleanup(const v1::Plan& plan, const Connection& connection,
                          std::vector<Command>& commands) {
  commands.push_back({"DISCARD SEQUENCES", kRunPrepared});
  if (!plan.runs_user_code()) return;
  commands.push_back(
      {"SELECT pg_catalog.pg_advisory_unlock_all()", kRunPrepared});
  if (!connection.is_behind_pooler())
    commands.push_back({kVerifyPreparedStatementsSql, kRunWithPreparedCount});
}

}  // namespace

void AppendSettings(const Schema& schema, const v1::Plan& plan,
                    const std::string& timeout_ms,
                    std::vector<Command>& commands) {
  commands.push_back(
      {kPinSettingsSql,
       kRunPrepared,
       {plan.is_write() ? "false" : "true",
        schema.GetSearchPath(plan.session().uses_extension_schemas()).c_str(),
        timeout_ms.c_str(), plan.session().claims_json().c_str(),
        plan.session().database_role().c_str(),
        NeedsStandardStrings(schema, plan) ? "true" : "false"}});
  // A lower value would drop digits from results.
  if (!schema.catalog().session().has_exact_float_output())
    commands.push_back(
        {kSetLocalSql, kRunPrepared, {"extra_float_digits", "1"}});
  for (const v1::Setting& setting : plan.session().settings()) {
    commands.push_back({kSetLocalSql,
                        kRunPrepared,
                        {setting.name().c_str(), setting.value().c_str()}});
  }
}

void AppendPlanInvalidation(const v1::Plan& plan, Connection& connection,
                            std::vector<Command>& commands) {
  if (!plan.runs_user_code()) return;
  size_t identity_hash = absl::HashOf(plan.session().claims_json(),
                                      plan.session().database_role());
  for (const v1::Setting& setting : plan.session().settings())
    identity_hash =
        absl::HashOf(identity_hash, setting.name(), setting.value());
  if (connection.SwitchIdentity(identity_hash))
    commands.push_back({"DISCARD PLANS", kRunPrepared});
}

Command MakeStatementCommand(const v1::Statement& statement) {
  Command command{.sql = statement.sql().c_str(), .use_single_row_mode = true};
  if (statement.should_prepare()) command.kind = kRunPrepared;
  for (const std::string& parameter : statement.parameters()) {
    command.parameters.push_back(parameter.c_str());
  }
  return command;
}

void UnprepareAfterUserCode(const v1::Plan& plan, size_t first_index,
                            std::vector<Command>& commands) {
  if (!plan.runs_user_code()) return;
  for (size_t i = first_index; i < commands.size(); ++i) {
    if (commands[i].kind == kRunPrepared) commands[i].kind = kRun;
  }
}

// Transactional session state is reset before COMMIT. A pooler would reuse the
// session after a failed reset, even if this connection were closed.
size_t AppendCommit(const v1::Plan& plan, const Connection& connection,
                    std::vector<Command>& commands) {
  if (plan.runs_user_code()) {
    for (const char* sql : {"SET SESSION AUTHORIZATION DEFAULT", "CLOSE ALL",
                            "UNLISTEN *", "DISCARD TEMP", "RESET ALL"}) {
      commands.push_back({sql});
    }
    Command& restore_command = commands.emplace_back(kRestoreParametersSql);
    for (const auto& [name, value] : connection.startup_parameters())
      restore_command.parameters.insert(restore_command.parameters.end(),
                                        {name, value.c_str()});
  }
  const size_t commit_index = commands.size();
  commands.push_back({"COMMIT", kRunPrepared});
  UnprepareAfterUserCode(plan, commit_index, commands);
  AppendSessionCleanup(plan, connection, commands);
  return commit_index;
}

void AppendRollback(const v1::Plan& plan, const Connection& connection,
                    std::vector<Command>& commands) {
  commands.push_back({"ROLLBACK", kRunPrepared});
  AppendSessionCleanup(plan, connection, commands);
}

}  // namespace postern::executor
