#include "tests/support/database.h"

#include <pg_query.h>
#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/json/json.h"
#include "tests/support/process.h"

namespace postern::test {

Server& Server::Get() {
  static Server server;
  return server;
}

void Server::Stop(int signal) {
  if (process_.has_value()) process_->Signal(signal);
  process_.reset();
}

void Server::Start() {
  Process& process =
      process_.emplace(StringList{"deploy/local/postgres.sh", directory_.path(),
                                  absl::StrCat(port_), "-c", "fsync=off"},
                       StringList{absl::StrCat("PGPASSWORD=", kPassword)});
  const std::string address = absl::StrCat("host=127.0.0.1 port=", port_);
  WaitUntil([&] {
    return process.HasExited() || PQping(address.c_str()) == PQPING_OK;
  });
  if (process.HasExited()) throw std::runtime_error(process.errors());
}

Database::Database(const std::string& setup_sql) : name_("postgres") {
  static int count = 0;
  const std::string name = absl::StrCat("test", ++count);
  Run("CREATE DATABASE " + name);
  name_ = name;
  connection_ = nullptr;
  if (!setup_sql.empty()) Run(setup_sql);
}

std::string Database::GetDsn(const std::string& user) const {
  return absl::StrCat("postgres://", user, ":", kPassword,
                      "@127.0.0.1:", Server::Get().port(), "/", name_);
}

std::shared_ptr<PGresult> Database::Execute(const std::string& sql) {
  if (connection_ == nullptr || PQconsumeInput(connection_.get()) != 1 ||
      PQconsumeInput(connection_.get()) != 1) {
    const std::string connection_options =
        "?options=-cTimeZone%3DUTC%20-cclient_min_messages%3Derror";
    connection_.reset(PQconnectdb((GetDsn() + connection_options).c_str()),
                      PQfinish);
  }
  std::shared_ptr<PGresult> result(PQexec(connection_.get(), sql.c_str()),
                                   PQclear);
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
    throw std::runtime_error(PQerrorMessage(connection_.get()));
  }
  return result;
}

std::string Database::Run(const std::string& sql) {
  const std::shared_ptr<PGresult> result = Execute(sql);
  return PQntuples(result.get()) > 0 ? PQgetvalue(result.get(), 0, 0) : "";
}

Json Database::QueryRows(const std::string& sql) {
  constexpr Oid kBoolOid = 16;
  static constexpr Oid kJsonParsedTypeOids[] = {20, 21, 23, 1700, 3802};
  const std::shared_ptr<PGresult> result = Execute(sql);
  Json rows = Json::array();
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      Json& value = rows[row][PQfname(result.get(), column)];
      if (PQgetisnull(result.get(), row, column) != 0) continue;
      const std::string text = PQgetvalue(result.get(), row, column);
      const Oid type = PQftype(result.get(), column);
      value = type == kBoolOid ? Json(text == "t")
              : std::ranges::count(kJsonParsedTypeOids, type) > 0
                  ? Json::parse(text)
                  : Json(text);
    }
  }
  return rows;
}

bool SupportsMergeReturning(Database& database) {
  return std::min(PG_VERSION_NUM,
                  std::stoi(database.Run("SHOW server_version_num"))) >= 170000;
}

bool LoadPagila(const Database& database) {
  const char* pagila_directory = std::getenv("PAGILA_DIR");
  if (pagila_directory == nullptr || !std::filesystem::exists(pagila_directory))
    return false;
  Process loader({"psql", database.GetDsn(), "-q", "-f",
                  absl::StrCat(pagila_directory, "/pagila-schema.sql"), "-f",
                  absl::StrCat(pagila_directory, "/pagila-data.sql")});
  if (loader.Wait() != 0) throw std::runtime_error(loader.errors());
  return true;
}

std::vector<std::string> NormalizeRows(const Json& rows) {
  std::vector<std::string> serialized_rows;
  for (const Json& row : rows) {
    Json values = row.flatten();
    for (Json& value : values) {
      if (double number = 0; absl::SimpleAtod(ToText(value), &number))
        value = absl::StrFormat("%.12g", number);
    }
    serialized_rows.push_back(values.dump());
  }
  std::ranges::sort(serialized_rows);
  return serialized_rows;
}

std::string Database::GetQueryPlan(const std::string& explain_output) {
  const std::vector<std::string> parts = absl::StrSplit(
      explain_output.substr(explain_output.find("\n\n")), "\n  $");
  std::string arguments;
  for (size_t i = 1; i < parts.size(); ++i) {
    absl::StrAppend(&arguments, i == 1 ? "(" : ", ",
                    parts[i].substr(parts[i].find('=') + 1),
                    i + 1 == parts.size() ? ")" : "");
  }
  Run("DEALLOCATE ALL; PREPARE explained AS " + parts.front());
  return Run("EXPLAIN (FORMAT JSON) EXECUTE explained " + arguments);
}

int Database::CountRunningStatements(const std::string& text) {
  return std::stoi(Run(absl::StrCat(
      "SELECT pg_stat_clear_snapshot(); SELECT count(*) FROM pg_stat_activity "
      "WHERE pid <> pg_backend_pid() AND datname = current_database() AND "
      "state = 'active' AND leader_pid IS NULL AND strpos(query, $$",
      text, "$$) > 0")));
}

}  // namespace postern::test
