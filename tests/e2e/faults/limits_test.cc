// Tests that each rejection names its limit, that typical input is within the
// default limits, and that one principal cannot exhaust shared capacity.

#include <arpa/inet.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"

namespace postern::test {
namespace {

std::string RepeatString(const std::string& text, int count) {
  return absl::StrJoin(std::vector(count, text), "");
}

// A TCP client that sends `text` and then keeps the connection open and idle.
class StalledClient {
 public:
  StalledClient(const std::string& url, const std::string& text)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{
        .sin_family = AF_INET,
        .sin_port = htons(std::stoi(url.substr(url.rfind(':') + 1))),
        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address),
                      sizeof(address)),
              0);
    EXPECT_EQ(send(socket_, text.data(), text.size(), MSG_NOSIGNAL),
              std::ssize(text));
  }
  ~StalledClient() { close(socket_); }

 private:
  const int socket_;
};

TEST(LimitsTest, AcceptsLargeStatementsUnderRowPolicy) {
  Database database(kAccountsSql);
  const GatewayWithPolicy gateway(
      database,
      {{"acct",
        R"({"action": "*", "policy": {"database": "@item.tenant eq @claims.tenant"}})"}});
  std::vector<std::string> ids;
  std::vector<std::string> rows;
  for (int n = 1; n <= 10000; ++n) ids.push_back(absl::StrCat(n));
  for (int n = 1001; n <= 6000; ++n)
    rows.push_back(absl::StrCat("(", n, ", 1, 'an ordinary note')"));
  EXPECT_EQ(gateway.Select("SELECT 0 IN (0" + RepeatString(",-1", 60000) + ")")
                .value(),
            true);
  EXPECT_THAT(gateway.Select("SELECT 1" + RepeatString("+1", 60000)),
              FailsWith("max-sql-depth"));
  EXPECT_THAT(gateway.Mutate("INSERT INTO acct (id, tenant, note) VALUES " +
                             absl::StrJoin(rows, ", ")),
              Succeeds());
  EXPECT_EQ(gateway
                .Select(absl::StrCat("SELECT count(*) FROM acct WHERE id IN (",
                                     absl::StrJoin(ids, ", "), ")"))
                .value(),
            5250);
}

TEST(LimitsTest, RejectsInputOverLimitAndNamesLimit) {
  const Database database(kAccountsSql);
  const GatewayWithPolicy gateway(
      database, {{"acct", R"("read")"}},
      Json::parse(R"({"limits": {"max-request-kb": 8, "max-json-depth": 8,
      "max-sql-kb": 1, "max-sql-depth": 40, "max-statements": 2, "max-response-kb": 2}})"));
  EXPECT_THAT(gateway.Select("SELECT 1 + 1; SELECT 2"), Succeeds());
  EXPECT_THAT(gateway.Select(std::string(9000, ' ')),
              FailsWith("max-request-kb (8"));
  EXPECT_THAT(
      gateway.CallToolWithRawJson(
          "read_records", absl::StrCat(R"({"x": )", RepeatString("[", 6),
                                       RepeatString("]", 6), "}")),
      FailsWith("max-json-depth (8"));
  EXPECT_THAT(gateway.Select("SELECT 1" + std::string(1024, ' ')),
              FailsWith("max-sql-kb (1"));
  EXPECT_THAT(gateway.Select("SELECT 1" + RepeatString("+1", 40)),
              FailsWith("max-sql-depth (40"));
  EXPECT_THAT(gateway.Select(RepeatString("SELECT 1;", 3)),
              FailsWith("max-statements (2"));
  EXPECT_THAT(gateway.Select("TABLE acct").text(),
              HasSubstr("max-response-kb (2"));
}

TEST(LimitsTest, Returns503UntilStalledClientsAreEvicted) {
  const Database database;
  const std::string partial_request =
      "POST /mcp HTTP/1.1\r\nContent-Length: 999999\r\n\r\n" +
      std::string(450000, ' ');
  const Json large_request = MakeModernRequest(
      "tools/call",
      {{"name", "run_select_query"},
       {"arguments", {{"sql", "SELECT 1" + std::string(450000, ' ')}}}});
  for (const auto& [limit, value] :
       {std::pair("max-connections", 2), std::pair("max-buffered-mb", 1)}) {
    const GatewayWithPolicy gateway(database, {},
                                    {{"limits", {{limit, value}}}});
    std::deque<StalledClient> stalled_clients;
    HttpReply reply;
    ASSERT_TRUE(WaitUntil([&] {
      stalled_clients.clear();  // The server would evict older connections.
      while (stalled_clients.size() < 2)
        stalled_clients.emplace_back(gateway.url, partial_request);
      for (int iteration = 0; iteration < 10; ++iteration)
        SendHttpRequest("GET", gateway.url);
      return (reply = gateway.Post(large_request)).status == 503;
    }));
    EXPECT_THAT(reply.body, HasSubstr(limit));
    EXPECT_EQ(reply.headers["retry-after"], "1");
    EXPECT_TRUE(
        WaitUntil([&] { return gateway.Post(large_request).status == 200; }));
  }
}

TEST(LimitsTest, ReservesConnectionsForOtherPrincipals) {
  Database database(std::string(kAccountsSql) + "CREATE TABLE busy (n int)");
  const GatewayWithPolicy gateway(
      database, {{"acct", R"("read")"}, {"busy", R"("read")"}},
      {{"limits", {{"concurrent-calls", 24}}}});
  database.Run("BEGIN; LOCK busy");
  std::vector<std::future<ToolReply>> blocked_calls(24);
  for (auto& call : blocked_calls)
    call = std::async(std::launch::async, [&] {
      ToolReply reply;
      WaitUntil([&] { return (reply = gateway.Select("TABLE busy")).ok(); });
      return reply;
    });
  ASSERT_TRUE(
      WaitUntil([&] { return database.CountRunningStatements("busy") == 12; }));
  EXPECT_EQ(gateway.CloneWithClaims({{"sub", "other"}})
                .Select("SELECT count(*) FROM acct")
                .value(),
            500);
  EXPECT_EQ(database.CountRunningStatements("busy"), 12);
  database.Run("COMMIT");
  for (auto& call : blocked_calls) EXPECT_THAT(call.get(), Succeeds());
}

TEST(LimitsTest, AggregatesRateLimitRejectionRecords) {
  const Database database;
  GatewayWithPolicy gateway(database, {},
                            {{"limits", {{"calls-per-second", 1}}}});
  int rejected_count = 0;
  while (rejected_count < 200)
    rejected_count += absl::StrContains(gateway.Select("SELECT 1").text(),
                                        "calls-per-second (1)")
                          ? 1
                          : 0;
  gateway.gateway().process().Signal(SIGTERM);
  ASSERT_EQ(gateway.gateway().process().Wait(), 0);
  int record_count = 0;
  for (const Json& record : gateway.gateway().ReadAuditRecords()) {
    if (record["outcome"] != "refused") continue;
    ++record_count;
    rejected_count -= record.value("repeat_count", 1);
    EXPECT_TRUE(record.contains("principal"));
  }
  EXPECT_EQ(rejected_count, 0);
  EXPECT_LT(record_count, 200);
}

}  // namespace

}  // namespace postern::test
