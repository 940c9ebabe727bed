#include "executor-service/execution/errors.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/suggestions.h"
#include "common/results/error_markers.h"
#include "common/results/failure.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"

namespace postern::executor {
namespace {

constexpr size_t kMaxMessageBytes = 1000;
constexpr size_t kSqlStateLength = 5;

using MessageTable = std::initializer_list<std::pair<const char*, const char*>>;

// Returns a generic message for `sqlstate`, used when the server's message must
// be hidden from the agent.
absl::string_view GetGenericMessageForSqlState(absl::string_view sqlstate) {
  static constexpr MessageTable kGenericMessages = {
      {"0A000",
       "The feature is not supported, or the schema changed concurrently"},
      {"21000",
       "Cardinality violation: a subquery returned several rows, or one row "
       "was affected twice"},
      {"22001", "A string exceeds the maximum length of its column"},
      {"22003", "A number is out of range for its type"},
      {"22012", "Division by zero"},
      {"22", "A value is not valid for its type or operation"},
      {"23502", "The change violates a NOT NULL constraint"},
      {"23503", "The change violates a foreign key of a related table"},
      {"23505", "The change violates a unique constraint"},
      {"23514", "The change violates a check constraint"},
      {"23", "The change violates a constraint"},
      {"2D000", "A procedure cannot commit or roll back here"},
      {"25006", "Cannot write in a read-only transaction"},
      {"40",
       "Serialization failure or deadlock. The transaction was rolled back; "
       "retry it"},
      {"42501",
       "Insufficient privilege: the database's grants or row-level security "
       "forbid the statement"},
      {"42883",
       "No operator or function matches the types of a comparison or sort"},
      {"42P10", "ON CONFLICT matches no unique constraint"},
      {"53", "The database has insufficient resources"},
      {"55000",
       "The object does not support the operation, as with a view that is not "
       "updatable"},
      {"57", "The database is shutting down or cancelled the statement"},
      {"P0", "A routine or trigger raised an exception"}};
  for (const auto& [prefix, message] : kGenericMessages) {
    if (absl::StartsWith(sqlstate, prefix)) return message;
  }
  return "The database could not run the statement";
}

// Returns the field name of the parameter whose value failed type conversion,
// or an empty string if `error` has another cause.
std::string FindInvalidParameterField(const DatabaseError& error,
                                      const v1::Statement& statement) {
  absl::string_view context = error.context;
  context.remove_prefix(context.rfind('\n') + 1);
  int parameter_number = 0;
  if (!absl::ConsumePrefix(&context, "unnamed portal parameter $") ||
      !absl::SimpleAtoi(context.substr(0, context.find(' ')),
                        &parameter_number)) {
    return "";
  }
  return parameter_number > 0 &&
                 parameter_number <= statement.parameter_fields_size()
             ? statement.parameter_fields(parameter_number - 1)
             : "";
}

std::string GetErrorType(absl::string_view sqlstate, const v1::Plan& plan) {
  for (const v1::ErrorType& entry : plan.error_disclosure().types()) {
    if (absl::StartsWith(sqlstate, entry.sqlstate_prefix()))
      return entry.type();
  }
  return absl::StartsWith(sqlstate, "22") || sqlstate == "42883"
             ? "BadRequest"
             : "InternalServerError";
}

bool IsMessageVisible(const DatabaseError& error, const v1::Plan& plan) {
  if (plan.error_disclosure().text() == v1::ERROR_TEXT_FULL) return true;
  if (plan.error_disclosure().text() == v1::ERROR_TEXT_SYNTAX) {
    return error.context.empty() && !error.statement_position.empty();
  }
  if (plan.error_disclosure().text() != v1::ERROR_TEXT_CHECKED) return false;
  // RAISE messages are intended for the caller. Other errors inside a routine
  // or trigger may reveal objects and rows that the role cannot access.
  if (error.source_function == "exec_stmt_raise") return true;
  if (!error.context.empty()) return false;
  // insufficient_privilege errors name the base tables of a view.
  if (error.sqlstate == "42501") return false;
  const absl::string_view table = error.table_name;
  return table.empty() ||
         std::ranges::count(plan.error_disclosure().visible_relations(),
                            absl::StrCat(error.schema_name, ".", table)) > 0;
}

std::string FormatVerifiedObjectNames(const DatabaseError& error,
                                      const Schema& schema) {
  const v1::Relation* table =
      schema.FindRelation(error.schema_name, error.table_name);
  if (table == nullptr) return "";
  std::string names =
      absl::StrCat(", table ", table->schema(), ".", table->name());
  const absl::string_view column = error.column_name;
  if (std::ranges::count(table->columns(), column, &v1::Column::name) > 0) {
    absl::StrAppend(&names, ", column ", column);
  }
  const absl::string_view constraint = error.constraint_name;
  if (std::ranges::count(table->constraint_names(), constraint) > 0) {
    absl::StrAppend(&names, ", constraint ", constraint);
  }
  return names;
}

Failure MakeTimeoutFailure(absl::string_view limit_name, uint32_t timeout_ms) {
  return MakeFailure(
      "TimeoutError",
      absl::StrCat("The call exceeded ", limit_name, " (", timeout_ms,
                   " ms, SQLSTATE 57014). Nothing was changed. Narrow it with "
                   "a filter or a limit."));
}

}  // namespace

Failure MakeDatabaseFailure(const DatabaseError& error, const v1::Plan& plan,
                            const v1::Statement& statement,
                            const Schema& schema) {
  const absl::string_view sqlstate = error.sqlstate.substr(0, kSqlStateLength);
  if (sqlstate.empty()) return MakeConnectionLostFailure();
  if (sqlstate == "57014" &&
      absl::StrContains(error.primary_message, "timeout")) {
    const uint32_t timeout_ms = schema.ClampTimeout(plan.limits().timeout_ms());
    if (timeout_ms == plan.limits().timeout_ms())
      return MakePlanTimeoutFailure(plan);
    return MakeTimeoutFailure("the login's statement_timeout", timeout_ms);
  }
  if (statement.has_guard_failure() &&
      absl::StrContains(error.primary_message, kRowPolicyViolationMarker))
    return statement.guard_failure();
  if (plan.commit_guards().has_check_violation_error() &&
      absl::StrContains(error.primary_message, kRowPolicyViolationMarker))
    return plan.commit_guards().check_violation_error();
  if (sqlstate == "25006" && plan.is_write())
    return MakeFailure(
        GetErrorType(sqlstate, plan),
        "The database is a standby, or is otherwise read-only (SQLSTATE "
        "25006). Nothing was changed. Only reads can run here.",
        "SQLSTATE 25006");
  const std::string field = FindInvalidParameterField(error, statement);
  return MakeFailure(
      GetErrorType(sqlstate, plan),
      absl::StrCat(field.empty()
                       ? ""
                       : absl::StrCat("Bad value for ", Quote(field), ": "),
                   !field.empty() || IsMessageVisible(error, plan)
                       ? TruncateUtf8(error.primary_message, kMaxMessageBytes)
                       : GetGenericMessageForSqlState(sqlstate),
                   " (SQLSTATE ", sqlstate, ").",
                   plan.is_write() ? " Nothing was changed." : ""),
      absl::StrCat("SQLSTATE ", sqlstate,
                   FormatVerifiedObjectNames(error, schema)));
}

bool IsStalePreparedStatement(const DatabaseError& error) {
  return error.source_function == "RevalidateCachedQuery";
}

Failure MakeConnectFailure(const absl::Status& libpq_error) {
  static constexpr MessageTable kCauses = {
      {"authentication failed", "authentication of the gateway's login failed"},
      {"too many", "it has no free connections"},
      {"slots are reserved", "it has no free connections"},
      {"the database system is", "it is starting up or shutting down"},
      {"timeout expired", "the connection attempt timed out"},
      {"Is the server running", "it is not running, or cannot be reached"}};
  const auto* cause = std::ranges::find_if(kCauses, [&](const auto& entry) {
    return absl::StrContains(libpq_error.message(), entry.first);
  });
  return MakeFailure(
      "ConnectionError",
      absl::StrCat("Cannot connect to the database: ",
                   cause == kCauses.end() ? "the gateway's log has the cause"
                                          : cause->second,
                   ". Nothing ran. Try again later, or tell the operator."));
}

Failure MakeConnectionLostFailure() {
  return MakeFailure("ConnectionError",
                     "The connection to the database was lost. Nothing was "
                     "changed. Try again.");
}

Failure MakeCommitUnknownFailure() {
  return MakeFailure(
      "ConnectionError",
      "The outcome is unknown: the database did not confirm the commit. Read "
      "the data to check whether the write was committed before you retry it.");
}

Failure MakePlanTimeoutFailure(const v1::Plan& plan) {
  return MakeTimeoutFailure("statement-timeout-ms", plan.limits().timeout_ms());
}

Failure MakePoolTimeoutFailure(const v1::Plan& plan, int max_connections) {
  return MakeFailure(
      "TimeoutError",
      absl::StrCat("Timed out after ", plan.limits().timeout_ms(),
                   " ms waiting for a pooled connection (Maximum Pool Size=",
                   max_connections, "). Nothing ran. Try again later."));
}

Failure MakeCancelledFailure() {
  return MakeFailure("OperationCanceled",
                     "The call was cancelled. Nothing was changed.");
}

Failure MakeRowTooLargeFailure(const v1::Plan& plan) {
  return MakeFailure(
      "BadRequest",
      absl::StrCat(
          "A row is larger than max-response-kb (",
          plan.limits().byte_limit() >> 10,
          " KB). Nothing was changed. Omit or shorten its large columns."));
}

Failure MakeEncodingFailure() {
  return MakeFailure("BadRequest",
                     "The statement returns an anonymous record, or a type "
                     "with a custom cast to JSON, which cannot be encoded "
                     "exactly for a statement that cannot be nested in WITH. "
                     "Nothing was changed. Wrap that column in to_jsonb(...).");
}

Failure MakeStaleCatalogFailure() {
  return MakeFailure("ConnectionError",
                     "The gateway's cached database schema is not current. "
                     "Nothing was changed. Try again; if it persists, tell the "
                     "operator: the gateway's log has the cause.");
}

Failure MakeCountersDisabledFailure() {
  return MakeFailure(
      "InternalServerError",
      "The write can change rows indirectly, and they cannot be counted while "
      "track_counts is off. Nothing was changed. The operator must set "
      "track_counts = on, for the server or the login.");
}

Failure MakeUncountedTruncateFailure() {
  return MakeFailure(
      "PermissionDenied",
      "A trigger or routine truncated a table, or dropped one, whose rows "
      "could not be counted against max-affected-rows, so the call was rolled "
      "back. Nothing was changed. Its owner can use DELETE there, or the "
      "operator can set \"allow-cascade\": true on the entity of that table.");
}

}  // namespace postern::executor
