// Tests that a non-leakproof predicate is never evaluated on a row that a view
// filters out.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

// The PostgreSQL planner evaluates each view's filter after the caller's
// cheaper predicate.
constexpr char kSchema[] = R"(
  CREATE TABLE note (id int PRIMARY KEY, tenant int DEFAULT 1, body text, hits int DEFAULT 0);
  INSERT INTO note VALUES (1, 1, '5'), (2, 2, 'HIDDEN'), (3, 1, '7');
  CREATE FUNCTION is_mine(int) RETURNS bool STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 = 1; END';
  CREATE VIEW mine AS SELECT id, body, hits FROM note WHERE is_mine(tenant);
  CREATE VIEW nested AS TABLE mine;
  CREATE VIEW joined AS SELECT id, body, hits FROM note WHERE tenant IN (SELECT generate_series(0, 1));
  CREATE VIEW without_key AS SELECT id + 0 AS id, body, hits FROM mine;
  CREATE VIEW computed AS SELECT id, body::int AS number, hits FROM mine;
  CREATE VIEW over_computed AS TABLE computed;
  CREATE VIEW barrier WITH (security_barrier) AS SELECT id, body::int AS number, hits FROM note WHERE is_mine(tenant);
  CREATE VIEW keyed AS SELECT body::int AS number, tenant, hits FROM note;
)";

class ViewsTest : public testing::Test {
 protected:
  std::string RenderConfig() const {
    Json entities;
    for (const std::string view :
         {"mine", "nested", "joined", "without_key", "computed",
          "over_computed", "barrier", "keyed"}) {
      const bool has_number =
          view.ends_with("computed") || view == "barrier" || view == "keyed";
      Json action = {{"action", "*"}};
      if (view == "keyed")
        action["policy"]["database"] =
            "tenant eq 1 or tenant eq 5 or tenant eq 6 or tenant eq 7 or "
            "tenant eq 8";
      entities[view] = {
          {"source",
           {{"object", view},
            {"type", "view"},
            {"key-fields", {has_number ? "number" : "id"}}}},
          {"permissions", {{{"role", "anonymous"}, {"actions", {action}}}}}};
    }
    return BuildConfigJson(
        database_, R"({"mcp": {"mode": "full_access", "sql-tools": true}})",
        entities.dump());
  }

  Database database_{kSchema};
  const Gateway gateway_{RenderConfig()};
};

TEST_F(ViewsTest, EvaluatesReadPredicatesOnlyOnViewRows) {
  for (const char* view : {"mine", "nested", "joined", "without_key"}) {
    for (const char* sql_template :
         {"SELECT count(*) + 1 FROM $0 WHERE id = 2 AND body::int = 0",
          "SELECT count(*) FROM public.$0 WHERE public.$0.body::int = 5",
          "SELECT count(*) FROM (SELECT body::int AS n FROM $0) t WHERE n = 5",
          "SELECT count(*) FROM (VALUES (5)) v (n) JOIN $0 ON body::int = n",
          "SELECT count(*) FROM (VALUES (1)) v (n) LEFT JOIN (SELECT id, "
          "coalesce(body::int, 0) b FROM $0) t ON id = n"}) {
      const std::string sql = absl::Substitute(sql_template, view);
      const ToolReply reply = gateway_.Select(sql);
      ASSERT_THAT(reply, Succeeds()) << sql;
      EXPECT_EQ(reply.value(), 1) << sql;
    }
  }
}

TEST_F(ViewsTest, EvaluatesWritePredicatesOnlyOnViewRows) {
  for (const char* view : {"mine", "nested", "joined", "without_key"}) {
    for (const char* sql_template :
         {"UPDATE $0 SET hits = hits + 1 WHERE body::int = 5",
          "UPDATE $0 SET hits = hits + 1 FROM (VALUES (7)) v (n) WHERE "
          "body::int = n",
          "DELETE FROM $0 WHERE id = 2 AND body::int = 0"})
      EXPECT_THAT(gateway_.Mutate(absl::Substitute(sql_template, view)),
                  Succeeds())
          << view << ": " << sql_template;
  }
  EXPECT_THAT(gateway_.Mutate("INSERT INTO mine (id) VALUES (1) ON CONFLICT "
                              "(id) DO UPDATE SET hits = mine.hits + 1"),
              Succeeds());
  for (const char* set_clause :
       {"hits = mine.body::int", "hits = 1 RETURNING body"})
    EXPECT_THAT(
        gateway_.Mutate(absl::StrCat(
            "INSERT INTO mine (id) VALUES (2) ON CONFLICT (id) DO UPDATE SET ",
            set_clause)),
        FailsWith("outside"));
  EXPECT_EQ(database_.Run("SELECT array_agg(hits ORDER BY id) FROM note"),
            "{5,0,4}");
}

TEST_F(ViewsTest, EvaluatesViewExpressionsOnlyOnVisibleRows) {
  for (const char* view : {"computed", "over_computed", "barrier", "keyed"}) {
    SCOPED_TRACE(view);
    const auto call_tool = [&](const char* tool, const char* arguments) {
      return gateway_.CallToolWithRawJson(
          tool, absl::Substitute(R"({"entity": "$0", $1})", view, arguments));
    };
    EXPECT_THAT(gateway_.Select(absl::Substitute(
                    "SELECT hits FROM $0 WHERE number = 5", view)),
                Succeeds());
    EXPECT_THAT(gateway_
                    .Mutate(absl::Substitute(
                        "UPDATE $0 SET hits = 1 WHERE number = 5", view))
                    .text(),
                HasSubstr("UPDATE 1"));
    EXPECT_THAT(call_tool("read_records", R"("filter": "number eq 5")"),
                Succeeds());
    EXPECT_THAT(call_tool("aggregate_records",
                          R"("function": "count", "filter": "number gt 5")"),
                Succeeds());
    EXPECT_THAT(call_tool("update_record",
                          R"("keys": {"number": 7}, "fields": {"hits": 2})"),
                Succeeds());
    EXPECT_THAT(call_tool("delete_record", R"("keys": {"number": 6})"),
                FailsAs("RecordNotFound", "No record"));
    const Json cursor =
        call_tool("read_records", R"("first": 1)").data()["result"]["after"];
    EXPECT_THAT(
        gateway_.Call("read_records", {{"entity", view}, {"after", cursor}}),
        Succeeds());
  }
}

TEST_F(ViewsTest, UsesIndexForPredicateOnBaseColumn) {
  database_.Run(
      "INSERT INTO note SELECT n, 1, '0' FROM generate_series(4, 20000) n; "
      "ANALYZE");
  for (const char* sql :
       {"SELECT * FROM nested WHERE id BETWEEN 8 AND 9 AND body::int = 0",
        "SELECT * FROM over_computed WHERE id = 8 AND number = 0",
        "SELECT * FROM (VALUES (8), (9)) v (n) JOIN mine ON id = n",
        "UPDATE nested SET hits = 1 WHERE id = 8 AND body::int = 0"}) {
    Process explain_process({kPosternPath, "explain", "-c",
                             gateway_.directory().path() + "/dab-config.json",
                             "--sql", sql});
    ASSERT_EQ(explain_process.Wait(), 0) << explain_process.errors();
    const std::string output = explain_process.output();
    EXPECT_THAT(database_.GetQueryPlan(output),
                AllOf(HasSubstr("note_pkey"), Not(HasSubstr("Seq Scan"))))
        << output;
  }
}

}  // namespace
}  // namespace postern::test
