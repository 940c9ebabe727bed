#include "audit-service/store/postgres.h"

#include <endian.h>
#include <postgresql/libpq-fe.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "audit-service/store/database.h"
#include "common/base/audit_schema.h"
#include "common/base/status_macros.h"
#include "common/libpq/connect.h"
#include "common/libpq/connection_string.h"

namespace postern::audit {
namespace {

constexpr int kBinaryFormat = 1;

// Excludes other writers, and makes the commit durable. The timeouts release
// the advisory lock if a replica hangs while holding it.
constexpr char kLockSql[] = R"(SELECT
  pg_catalog.set_config('idle_in_transaction_session_timeout', '5s', true),
  pg_catalog.set_config('lock_timeout', '8s', true),
  CASE WHEN pg_catalog.current_setting('synchronous_commit') = 'off'
    THEN pg_catalog.set_config('synchronous_commit', 'on', true) END,
  pg_catalog.pg_advisory_xact_lock(1347638350))";

std::string ToPostgresDialect(const char* sql) {
  const std::string schema = absl::StrCat(" ", kAuditSchema, ".");
  return absl::StrReplaceAll(
      sql, {{" main.", schema},
            {" ON records", absl::StrCat(" ON", schema, "records")},
            {" INTEGER", " bigint"},
            {" BLOB", " bytea"},
            {" TEXT", " text COLLATE \"C\""}});
}

// Query parameters in libpq's binary format. Points into `values`.
struct Parameters {
  explicit Parameters(Database::Values values)
      : integers(values.size()), formats(values.size(), kBinaryFormat) {
    static constexpr Oid kTypes[] = {20, 25, 17};  // In the order of Value.
    for (const Database::Value& value : values) {
      absl::string_view bytes;
      if (const auto* integer = std::get_if<int64_t>(&value)) {
        uint64_t& big_endian_value = integers[types.size()];
        big_endian_value = htobe64(*integer);
        bytes = {reinterpret_cast<const char*>(&big_endian_value),
                 sizeof(big_endian_value)};
      } else if (const auto* text = std::get_if<absl::string_view>(&value)) {
        if (!text->empty()) bytes = *text;
      } else {
        bytes = std::get<Database::Bytes>(value).content;
      }
      types.push_back(kTypes[value.index()]);
      data.push_back(bytes.data());
      sizes.push_back(static_cast<int>(bytes.size()));
    }
  }

  std::vector<uint64_t> integers;
  std::vector<int> formats;
  std::vector<Oid> types;
  std::vector<const char*> data;
  std::vector<int> sizes;
};

class PostgresRow : public Database::Row {
 public:
  explicit PostgresRow(const PGresult* result) : result_(result) {}

  int64_t GetInteger(int column) const override {
    uint64_t big_endian_value = 0;
    GetText(column).copy(reinterpret_cast<char*>(&big_endian_value),
                         sizeof(big_endian_value));
    return static_cast<int64_t>(be64toh(big_endian_value));
  }
  absl::string_view GetText(int column) const override {
    return {PQgetvalue(result_, 0, column),
            static_cast<size_t>(PQgetlength(result_, 0, column))};
  }

 private:
  const PGresult* result_;
};

class Postgres : public Database {
 public:
  explicit Postgres(ConnectionSettings settings)
      : settings_(std::move(settings)) {}

  absl::Status Open(bool create_if_missing) {
    const auto query_count = [this](const char* sql) {
      return QueryInteger(sql, {kAuditSchema});
    };
    constexpr char kFormatTableExistsSql[] =
        "SELECT count(*) FROM pg_catalog.pg_tables WHERE schemaname = $1 AND "
        "tablename = 'format'";
    ASSIGN_OR_RETURN(const int64_t format_table_count,
                     query_count(kFormatTableExistsSql));
    if (absl::string_view(
            PQparameterStatus(connection_.get(), "server_encoding")) != "UTF8")
      return absl::FailedPreconditionError(
          "the database's encoding must be UTF8");
    if (format_table_count == 0 && !create_if_missing)
      return absl::NotFoundError("the database contains no audit log");
    if (format_table_count == 0) {
      RETURN_IF_ERROR(RunWriteTransaction([&] {
        ASSIGN_OR_RETURN(const int64_t table_count_under_lock,
                         query_count(kFormatTableExistsSql));
        if (table_count_under_lock > 0) return absl::OkStatus();
        // If the schema already exists, the database user does not need the
        // CREATE privilege on the database.
        ASSIGN_OR_RETURN(
            const int64_t has_schema,
            query_count("SELECT count(*) FROM pg_catalog.pg_namespace "
                        "WHERE nspname = $1"));
        if (has_schema == 0)
          RETURN_IF_ERROR(
              RunScript(absl::StrCat("CREATE SCHEMA ", kAuditSchema)));
        RETURN_IF_ERROR(
            Run("CREATE TABLE main.format AS SELECT 1::int8 AS version"));
        return CreateTables(*this);
      }));
    }
    ASSIGN_OR_RETURN(const int64_t version,
                     QueryInteger("SELECT version FROM main.format"));
    RETURN_IF_ERROR(CheckFormatVersion(version));
    ASSIGN_OR_RETURN(
        const int64_t has_state,
        query_count("SELECT count(*) FROM pg_catalog.pg_tables WHERE "
                    "schemaname = $1 AND tablename = 'state'"));
    if (has_state > 0 || !create_if_missing) return absl::OkStatus();
    return RunWriteTransaction([this] { return CreateStateTable(*this); });
  }

  absl::Status Query(const char* sql, Values values,
                     RowHandler on_row) override {
    RETURN_IF_ERROR(Connect());
    if (!SendQuery(sql, values)) return MakeConnectionError(connection_.get());
    PQsetSingleRowMode(connection_.get());
    return ReadResults(on_row);
  }

  absl::Status RunForEach(const char* sql, size_t parameter_count,
                          Values values) override {
    return values.empty() ? absl::OkStatus()
                          : RunPipeline("", {}, sql, parameter_count, values);
  }

  bool is_remote() const override { return true; }

  // The commands before a pipeline's sync are one transaction.
  absl::Status RunForEachIf(const char* condition_sql, Values condition_values,
                            const char* sql, size_t parameter_count,
                            Values values) override {
    RETURN_IF_ERROR(Connect());
    return RunPipeline(
        absl::StrCat(kLockSql, ", 1 / pg_catalog.count(*) FROM (",
                     condition_sql, ") t"),
        condition_values, sql, parameter_count, values);
  }

 private:
  absl::Status BeginWrite() override {
    return RunScript(
        absl::StrCat("BEGIN ISOLATION LEVEL READ COMMITTED; ", kLockSql));
  }

  bool SendQuery(const char* sql, Values values) {
    const Parameters parameters(values);
    return PQsendQueryParams(connection_.get(), ToPostgresDialect(sql).c_str(),
                             static_cast<int>(values.size()),
                             parameters.types.data(), parameters.data.data(),
                             parameters.sizes.data(), parameters.formats.data(),
                             kBinaryFormat) == 1;
  }

  // Runs `first_sql` unless it is empty, and then `sql` once per
  // `parameter_count` elements of `values`.
  absl::Status RunPipeline(const std::string& first_sql, Values first_values,
                           const char* sql, size_t parameter_count,
                           Values values) {
    const Parameters parameters(values);
    PGconn* connection = connection_.get();
    bool is_sent =
        PQenterPipelineMode(connection) == 1 &&
        (first_sql.empty() || SendQuery(first_sql.c_str(), first_values)) &&
        PQsendPrepare(connection, "", ToPostgresDialect(sql).c_str(),
                      static_cast<int>(parameter_count),
                      parameters.types.data()) == 1;
    for (size_t i = 0; is_sent && i < values.size(); i += parameter_count)
      is_sent =
          PQsendQueryPrepared(connection, "", static_cast<int>(parameter_count),
                              &parameters.data[i], &parameters.sizes[i],
                              &parameters.formats[i], kBinaryFormat) == 1;
    absl::Status status;
    if (is_sent && PQpipelineSync(connection) == 1) {
      // Read one result per command, and one for the pipeline sync.
      for (size_t i = first_sql.empty() ? 1 : 0;
           i < (values.size() / parameter_count) + 3; ++i)
        status.Update(ReadResults([](const Row&) { return true; }));
      if (PQexitPipelineMode(connection) == 1) return status;
    }
    status.Update(MakeConnectionError(connection));
    connection_.reset();
    return status;
  }

  // Reconnects if the connection is lost. Polls only an idle connection,
  // because reconnecting inside a transaction would run the remaining
  // statements outside it.
  absl::Status Connect() {
    if (connection_ != nullptr &&
        PQtransactionStatus(connection_.get()) == PQTRANS_IDLE) {
      // Read twice: a server that closed the connection sent an error message
      // and then EOF.
      for (int i = 0; i < 2; ++i) PQconsumeInput(connection_.get());
    }
    if (connection_ != nullptr && PQstatus(connection_.get()) == CONNECTION_OK)
      return absl::OkStatus();
    ASSIGN_OR_RETURN(connection_, ConnectAndWait(settings_));
    return absl::OkStatus();
  }

  absl::Status RunScript(const std::string& sql) {
    RETURN_IF_ERROR(Connect());
    if (PQsendQuery(connection_.get(), sql.c_str()) != 1)
      return MakeConnectionError(connection_.get());
    return ReadResults([](const Row&) { return true; });
  }

  absl::Status GetError(const PGresult* result) const {
    // Omit the DETAIL field, which can contain record data.
    const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (message == nullptr) return MakeConnectionError(connection_.get());
    const absl::string_view sqlstate =
        absl::NullSafeStringView(PQresultErrorField(result, PG_DIAG_SQLSTATE));
    if (sqlstate == "23505") return absl::AlreadyExistsError(message);
    // The condition of RunForEachIf() divided by zero, or serialization failed.
    if (sqlstate == "22012" || sqlstate == "40001")
      return absl::AbortedError(message);
    if (sqlstate != "42P01") return absl::UnavailableError(message);
    return absl::DataLossError(
        "A table of the audit log in PostgreSQL was dropped or renamed. "
        "Restore "
        "it, or drop the log's schema and restart Postern to begin a new log.");
  }

  absl::Status ReadResults(RowHandler on_row) {
    absl::Status status;
    bool should_read_rows = true;
    while (const OwnedResult result{PQgetResult(connection_.get())}) {
      if (PQresultStatus(result.get()) == PGRES_SINGLE_TUPLE &&
          should_read_rows)
        should_read_rows = on_row(PostgresRow(result.get()));
      if (PQresultStatus(result.get()) != PGRES_FATAL_ERROR) continue;
      status.Update(GetError(result.get()));
    }
    if (PQstatus(connection_.get()) != CONNECTION_OK)
      status.Update(MakeConnectionError(connection_.get()));
    return status;
  }

  const ConnectionSettings settings_;
  OwnedConnection connection_;
};

absl::StatusOr<std::unique_ptr<Database>> Open(
    const std::string& connection_string, bool create_if_missing) {
  ASSIGN_OR_RETURN(ConnectionSettings settings,
                   ParseConnectionString(connection_string));
  auto database = std::make_unique<Postgres>(std::move(settings));
  RETURN_IF_ERROR(database->Open(create_if_missing));
  return database;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(
    const std::string& connection_string, bool create_if_missing) {
  absl::StatusOr<std::unique_ptr<Database>> database =
      Open(connection_string, create_if_missing);
  if (database.ok()) return database;
  return absl::UnavailableError(absl::StrCat(
      "Cannot open the audit log in PostgreSQL: ", database.status().message(),
      "\nCheck runtime.audit.connection-string."));
}

}  // namespace postern::audit
