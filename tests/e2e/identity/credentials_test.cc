// Tests generated credentials and the lifetime of console login links and
// sessions.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/identity/console_client.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

constexpr char kTokenPrefix[] = "Authorization: Bearer ";

class StartupOutputTest : public testing::Test {
 protected:
  // Checks that `server` printed no credential, and returns the path of its
  // credentials file.
  static std::string GetCredentialsPath(Process& server) {
    WaitForUrl(server);
    EXPECT_THAT(server.output() + server.errors(),
                Not(testing::AnyOf(HasSubstr("Bearer"), HasSubstr("key="))));
    std::string path = ExtractValue(server.output(), "Credentials file: ");
    EXPECT_EQ(static_cast<int>(std::filesystem::status(path).permissions()),
              0600);
    return path;
  }

  Database database_;
  TempDirectory state_directory_;
};

TEST_F(StartupOutputTest, WritesCredentialsToOwnerOnlyFile) {
  for (const char* flag : {"--log-level=debug", "--split"}) {
    SCOPED_TRACE(flag);
    Process server({kPosternPath, "serve", flag, "--port", "0", "--state-dir",
                    state_directory_.path()},
                   {"POSTERN_DSN=" + database_.GetDsn()});
    const std::string path = GetCredentialsPath(server);
    const std::string credentials = ReadFile(path).value_or("");
    const McpClient client{WaitForUrl(server),
                           ExtractValue(credentials, kTokenPrefix)};
    EXPECT_EQ(client.Select("SELECT 1").value(), 1);
    EXPECT_EQ(
        SendHttpRequest("GET", ExtractValue(credentials, "Audit console: "))
            .status,
        303);
    server.Signal(SIGTERM);
    server.Wait();
    EXPECT_FALSE(std::filesystem::exists(path));
  }
}

TEST_F(StartupOutputTest, ReplacesStaleCredentialsFileForPort) {
  const std::string port = absl::StrCat(FindFreePort());
  const std::string path =
      state_directory_.Write("credentials-" + port, "earlier");
  const std::string address = "unix:" + state_directory_.path() + "/absent";
  Process edge({"programs/postern-edge", "--no-config", "--port", port,
                "--state-dir", state_directory_.path(), "--policy", address,
                "--executor", address, "--audit", address});
  EXPECT_EQ(GetCredentialsPath(edge), path);
  EXPECT_THAT(ReadFile(path).value_or(""), testing::StartsWith(kTokenPrefix));
}

TEST_F(StartupOutputTest, PrintsCredentialsToTerminal) {
  const int terminal_fd = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  const absl::Cleanup close_terminal = [terminal_fd] { close(terminal_fd); };
  ASSERT_EQ(unlockpt(terminal_fd), 0);
  const Process server(
      {"sh", "-c", R"(exec "$@" >"$0")", ptsname(terminal_fd), kPosternPath,
       "serve", "--port", "0", "--state-dir", state_directory_.path()},
      {"POSTERN_DSN=" + database_.GetDsn()});
  std::string output;
  EXPECT_TRUE(WaitUntil([&] {
    std::array<char, 1024> buffer{};
    const ssize_t size = read(terminal_fd, buffer.data(), buffer.size());
    if (size > 0) output.append(buffer.data(), size);
    return absl::StrContains(output, "/sign-in?key=");
  }));
  EXPECT_THAT(output, HasSubstr(kTokenPrefix));
}

// Simulates replicas with two servers that share a state directory and an audit
// store. If the test parameter is true, the store is in PostgreSQL.
class ConsoleSessionTest : public testing::TestWithParam<bool> {
 protected:
  void StartReplicas(const Json& console = Json::object()) {
    Json audit = {{"console", console}};
    if (GetParam()) audit["connection-string"] = database_.GetDsn();
    const std::string config =
        BuildConfigJson(database_,
                        absl::StrCat("{", issuer_.BuildHostConfig(),
                                     R"(, "audit": )", DumpJson(audit), "}"),
                        "{}");
    first_replica_.emplace(config, StringList(), state_directory_.path());
    second_replica_.emplace(config, StringList(), state_directory_.path());
  }

  static int GetStatusWithCookie(Gateway& replica, const std::string& cookie) {
    ConsoleClient client(replica);
    client.cookie = cookie;
    return client.Get("/api/me").status;
  }

  Database database_;
  Issuer issuer_;
  TempDirectory state_directory_;
  std::optional<Gateway> first_replica_;
  std::optional<Gateway> second_replica_;
};

TEST_P(ConsoleSessionTest, AcceptsLoginLinkOnlyOnce) {
  StartReplicas();
  const std::string link = ConsoleClient(*first_replica_).CreateLink();
  std::atomic<int> success_count = 0;
  std::vector<std::jthread> threads;
  for (Gateway* replica : {&*first_replica_, &*second_replica_,
                           &*first_replica_, &*second_replica_}) {
    threads.emplace_back([&, client = ConsoleClient(*replica)] {
      if (client.Get(link).status == 303) ++success_count;
    });
  }
  threads.clear();
  EXPECT_EQ(success_count, 1);

  StartReplicas();
  ConsoleClient client(*second_replica_);
  EXPECT_THAT(client.OpenLink(link).body, HasSubstr("already been used"));
  EXPECT_EQ(client.Get("/api/me").status, 401);
  client.OpenLink(client.CreateLink());
  EXPECT_EQ(client.Get("/api/me").status, 200);
}

TEST_P(ConsoleSessionTest, RevokesSessionOnAllReplicasOnLogout) {
  for (const bool uses_issuer : {false, true}) {
    SCOPED_TRACE(uses_issuer);
    const Json console =
        uses_issuer ? Json{{"client-id", "postern"}} : Json::object();
    StartReplicas(console);
    ConsoleClient revoked_client(*first_replica_);
    ConsoleClient other_client(*first_replica_);
    for (ConsoleClient* client : {&revoked_client, &other_client}) {
      uses_issuer ? client->LogIn(issuer_, {{"roles", {"auditor"}}})
                  : client->OpenLink(client->CreateLink());
    }
    EXPECT_EQ(GetStatusWithCookie(*second_replica_, revoked_client.cookie),
              200);
    EXPECT_EQ(revoked_client.Post("/api/sign-out", Json::object()).status, 200);
    EXPECT_EQ(GetStatusWithCookie(*first_replica_, revoked_client.cookie), 401);
    EXPECT_EQ(GetStatusWithCookie(*second_replica_, revoked_client.cookie),
              401);

    StartReplicas(console);
    EXPECT_EQ(GetStatusWithCookie(*first_replica_, revoked_client.cookie), 401);
    EXPECT_EQ(GetStatusWithCookie(*first_replica_, other_client.cookie), 200);
  }
}

INSTANTIATE_TEST_SUITE_P(Stores, ConsoleSessionTest, testing::Bool());

}  // namespace
}  // namespace postern::test
