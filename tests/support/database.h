#ifndef POSTERN_TESTS_SUPPORT_DATABASE_H_
#define POSTERN_TESTS_SUPPORT_DATABASE_H_

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/json/json.h"
#include "tests/support/process.h"

struct pg_conn;
struct pg_result;

namespace postern::test {

inline constexpr char kPassword[] = "test-password";

// The PostgreSQL server shared by all tests in this binary. Starts on the first
// call to Get().
class Server {
 public:
  static Server& Get();

  int port() const { return port_; }
  // Stops the server with `signal`. SIGQUIT simulates a crash.
  void Stop(int signal = SIGINT);
  void Start();

 private:
  Server() { Start(); }

  const TempDirectory directory_;
  const int port_ = FindFreePort();
  std::optional<Process> process_;
};

// A new database with a superuser connection. Methods throw std::runtime_error
// on a SQL error.
class Database {
 public:
  explicit Database(const std::string& setup_sql = "");

  const std::string& name() const { return name_; }
  std::string GetDsn(const std::string& user = "postgres") const;

  // Executes `sql` with TimeZone=UTC. Returns the first value of the last
  // statement's result.
  std::string Run(const std::string& sql);
  // Executes `sql` like Run() and returns all result rows as JSON objects.
  // Integer, numeric, boolean and jsonb values are parsed; other types are
  // returned as text.
  Json QueryRows(const std::string& sql);
  // Returns, as JSON text, PostgreSQL's plan for the statement and parameters
  // in the output of `postern explain`.
  std::string GetQueryPlan(const std::string& explain_output);

  // Returns the number of other sessions executing a statement that contains
  // `text`.
  int CountRunningStatements(const std::string& text);

 private:
  std::shared_ptr<pg_result> Execute(const std::string& sql);

  std::string name_;
  std::shared_ptr<pg_conn> connection_;
};

// Returns true if both the SQL grammar and the server of `database` are
// PostgreSQL 17 or later, which MERGE under a row policy requires.
bool SupportsMergeReturning(Database& database);

// Loads the Pagila sample database. Returns false if PAGILA_DIR is unset or
// does not exist.
bool LoadPagila(const Database& database);
inline constexpr char kPagilaSkipMessage[] =
    "PAGILA_DIR does not name the Pagila sample database.";

// Serializes and sorts `rows` for order-independent comparison. Rounds numbers
// to 12 significant digits.
std::vector<std::string> NormalizeRows(const Json& rows);

// Creates the shared fixture table `acct` with 500 rows.
inline constexpr char kAccountsSql[] = R"(
  CREATE TYPE stage AS ENUM ('new', 'paid');
  CREATE TABLE acct (id bigint PRIMARY KEY, tenant int NOT NULL DEFAULT 1,
                     note text, due date, st stage, tags text[], doc jsonb);
  INSERT INTO acct (id, tenant, note, due)
    SELECT n, 1 + n % 2, 'late', date '2026-01-01' + n
    FROM generate_series(1, 500) n;
)";

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_DATABASE_H_
