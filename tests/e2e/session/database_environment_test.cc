// Tests production database setups: TLS, password rotation, standbys and
// session state.

#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"

namespace postern::test {
namespace {

// Runs `command` as the PostgreSQL OS user, in the data directory.
void RunCommandOnServer(Database& database, const std::string& command) {
  database.Run(
      absl::StrCat("COPY (SELECT WHERE false) TO PROGRAM $$", command, "$$"));
}

TEST(DatabaseEnvironmentTest, VerifiesServerCertificateAndHostName) {
  Database database;
  const TempDirectory directory;
  std::map<std::string, std::string> root_certificate_paths;
  for (const std::string name : {"server", "other"}) {
    RunCommandOnServer(
        database,
        absl::StrCat(
            "openssl req -x509 -newkey ec -pkeyopt "
            "ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout ",
            name, ".key -out ", name, ".crt"));
    root_certificate_paths[name] = directory.Write(
        name,
        database.Run(absl::StrCat("SELECT pg_read_file('", name, ".crt')")));
  }
  database.Run("ALTER SYSTEM SET ssl = on");
  database.Run(
      "CREATE VIEW own AS SELECT ssl FROM pg_stat_ssl WHERE pid = "
      "pg_backend_pid()");
  Server::Get().Stop();
  Server::Get().Start();
  const auto make_dsn = [&](const char* host, const char* root_name) {
    return absl::StrCat(
        absl::StrReplaceAll(database.GetDsn(), {{"127.0.0.1", host}}),
        "?sslmode=verify-full&sslrootcert=", root_certificate_paths[root_name]);
  };
  const Gateway gateway("", {"--dsn", make_dsn("localhost", "server")});
  EXPECT_EQ(gateway.Select("TABLE own").value(), true);
  EXPECT_EQ(
      gateway.Select("SELECT repeat('x', 99) FROM generate_series(1, 400)")
          .rows()
          .size(),
      400);
  for (const auto& [invalid_dsn, expected_error] :
       {std::pair(make_dsn("127.0.0.1", "server"), "does not match"),
        std::pair(make_dsn("localhost", "other"), "verify failed")}) {
    Process server({kPosternPath, "stdio", "--state-dir", directory.path(),
                    "--dsn", invalid_dsn});
    EXPECT_EQ(server.Wait(), 1);
    EXPECT_THAT(server.errors(), HasSubstr(expected_error));
  }
}

TEST(DatabaseEnvironmentTest, ReadsRotatedPasswordFromFile) {
  Database database("CREATE ROLE rotating LOGIN PASSWORD 'first'");
  const TempDirectory secret_directory;
  // Swaps a symlink atomically, as Kubernetes does to update a Secret.
  const auto mount_secret = [&](const std::string& password) {
    std::filesystem::create_symlink(
        secret_directory.Write(password,
                               absl::StrReplaceAll(database.GetDsn("rotating"),
                                                   {{kPassword, password}}) +
                                   "\r\n"),
        secret_directory.path() + "/next");
    std::filesystem::rename(secret_directory.path() + "/next",
                            secret_directory.path() + "/dsn");
  };
  mount_secret("first");
  const Gateway gateway(
      "",
      {"--dsn", absl::StrCat("@file('", secret_directory.path(), "/dsn')")});
  EXPECT_THAT(gateway.Select("SELECT 1"), Succeeds());
  database.Run("ALTER ROLE rotating PASSWORD 'second'");
  database.Run(
      "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE "
      "usename = 'rotating'");
  EXPECT_THAT(gateway.Select("SELECT 1"), FailsWith("connect"));
  mount_secret("second");
  EXPECT_THAT(gateway.Select("SELECT 1"), Succeeds());
}

TEST(DatabaseEnvironmentTest, ServesReadsOnStandbyAndWritesAfterPromotion) {
  Database database(kAccountsSql);
  RunCommandOnServer(database, "touch standby.signal");
  Server::Get().Stop();
  Server::Get().Start();
  const Gateway gateway(database, {"--mode", "full_access"});
  EXPECT_EQ(gateway.Select("SELECT count(*) FROM acct").value(), 500);
  EXPECT_EQ(gateway.Select("SELECT id FROM acct WHERE id = 7").value(), 7);
  EXPECT_THAT(gateway.Mutate("DELETE FROM acct"),
              AllOf(FailsWith("25006"), FailsWith("standby")));
  database.Run("SELECT pg_promote()");
  EXPECT_THAT(gateway.Mutate("DELETE FROM acct"), Succeeds());
}

TEST(DatabaseEnvironmentTest, ResetsSequenceStateAndSettingsAfterWrite) {
  Database database(R"(
      CREATE TABLE plain (id serial);
      CREATE TABLE littering (note text DEFAULT set_config('app.left', 'over', false));
      CREATE VIEW last_id AS SELECT lastval();
      CREATE VIEW setting AS SELECT concat(current_setting('app.left', true)))");
  const Gateway gateway(database, {"--mode", "full_access"});
  for (int iteration = 0; iteration < 5; ++iteration) {
    EXPECT_THAT(gateway.Mutate("INSERT INTO plain DEFAULT VALUES"), Succeeds());
    EXPECT_THAT(gateway.Select("TABLE last_id"), FailsWith("55000"));
    EXPECT_THAT(gateway.Mutate("INSERT INTO littering DEFAULT VALUES"),
                Succeeds());
    EXPECT_EQ(gateway.Select("TABLE setting").value(), "");
  }
}

TEST(DatabaseEnvironmentTest, ReleasesAdvisoryLockTakenByDomainCheck) {
  Database database(R"(
      CREATE DOMAIN locking AS int CHECK (pg_try_advisory_lock(8));
      CREATE TABLE lists (items locking[]))");
  const Gateway gateway(database);
  EXPECT_THAT(gateway.Select("SELECT * FROM lists WHERE items = '{1}'"),
              Succeeds());
  EXPECT_TRUE(WaitUntil([&] {
    return database.Run(
               "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") ==
           "0";
  }));
}

}  // namespace

}  // namespace postern::test
