// Counts the requests that a call sends to PostgreSQL.

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

class RoundTripsTest : public testing::Test {
 protected:
  std::string GetProxyDsn() const {
    return absl::StrReplaceAll(database_.GetDsn(),
                               {{absl::StrCat(":", Server::Get().port()),
                                 absl::StrCat(":", proxy_.port())}});
  }

  // Returns the fewest requests that `call` needed. A catalog poll can add one.
  template <typename Call>
  int CountRequests(Call call) {
    int min_count = 100;
    for (int iteration = 1; iteration <= 5; ++iteration) {
      proxy_.TakeRequestCount();
      EXPECT_THAT(call(iteration), Succeeds());
      min_count = std::min(min_count, proxy_.TakeRequestCount());
    }
    return min_count;
  }

  Database database_{kAccountsSql};
  FaultProxy proxy_{absl::StrCat(Server::Get().port())};
};

TEST_F(RoundTripsTest, ReadAndBoundedWriteTakeOne) {
  const Gateway gateway("", {"--dsn", GetProxyDsn(), "--mode", "full_access"});
  database_.Run(
      "CREATE TABLE log (id serial, note text); ALTER TABLE acct DROP st");
  ASSERT_TRUE(WaitUntil([&] { return gateway.Select("TABLE log").ok(); }));
  for (const char* sql :
       {"SELECT count(*) FROM acct WHERE id > #",
        "UPDATE acct SET note = 'n#' WHERE id = # RETURNING *",
        "DELETE FROM acct WHERE id IN (10#, 20#)",
        "INSERT INTO log (note) VALUES ('#') RETURNING id"}) {
    EXPECT_EQ(CountRequests([&](int number) {
                return gateway.Call(
                    sql[0] == 'S' ? "run_select_query" : "run_mutation_query",
                    {{"sql", absl::StrReplaceAll(
                                 sql, {{"#", absl::StrCat(number)}})}});
              }),
              1)
        << sql;
  }
  EXPECT_EQ(CountRequests([&](int id) {
              return gateway.Call("update_record",
                                  {{"entity", "acct"},
                                   {"keys", {{"id", id}}},
                                   {"fields", {{"note", "x"}}}});
            }),
            1);
  // Its rows must be counted before COMMIT.
  EXPECT_EQ(CountRequests([&](int /*number*/) {
              return gateway.Mutate("UPDATE acct SET note = '' WHERE id < 9");
            }),
            2);
}

TEST_F(RoundTripsTest, AppendToAuditStoreTakesOne) {
  const Database served_database(kAccountsSql);
  const Gateway gateway(BuildConfigJson(
      served_database,
      Json{{"audit", {{"connection-string", GetProxyDsn()}}}}.dump(),
      R"({"acct": {"source": "acct", "permissions": [{"role": "anonymous", "actions": ["read"]}]}})"));
  EXPECT_EQ(CountRequests([&](int /*number*/) {
              return gateway.Call("read_records",
                                  {{"entity", "acct"}, {"first", 1}});
            }),
            1);
}

}  // namespace
}  // namespace postern::test
