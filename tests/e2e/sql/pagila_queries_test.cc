// Tests that typical queries under field and row policies return the same
// results as a database that contains only the role's visible data.

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

struct TablePolicy {
  const char* table;
  std::vector<std::string> hidden_columns;
  const char* filter = nullptr;
  const char* condition = nullptr;
};

TEST(PagilaQueriesTest, MatchesResultsOfFilteredDatabase) {
  Database full_database;
  Database filtered_database;
  if (!LoadPagila(full_database) || !LoadPagila(filtered_database))
    GTEST_SKIP() << kPagilaSkipMessage;
  // Materialize the views first: as separate entities, they are not filtered by
  // the policies of their base tables.
  for (const char* view : {"film_list", "customer_list"})
    filtered_database.Run(
        absl::Substitute("CREATE TABLE copy AS TABLE $0; DROP VIEW $0; ALTER "
                         "TABLE copy RENAME TO $0",
                         view));
  Json entities;
  for (const TablePolicy& table_policy : std::vector<TablePolicy>{
           {"actor"},
           {"category"},
           {"city"},
           {"country"},
           {"film_actor"},
           {"film_category"},
           {"language"},
           {"store"},
           {"film_list"},
           {"address", {"phone"}},
           {"customer", {"email"}, "store_id eq @claims.store", "store_id = 1"},
           {"customer_list", {}, "sid eq @claims.store", "sid = 1"},
           {"film",
            {"replacement_cost"},
            "rating ne 'NC-17'",
            "rating <> 'NC-17'"},
           {"inventory", {}, "store_id eq @claims.store", "store_id = 1"},
           {"payment", {"staff_id"}, "staff_id eq 1", "staff_id = 1"},
           {"rental", {}, "staff_id eq 1", "staff_id = 1"},
           {"staff",
            {"password", "picture"},
            "store_id eq @claims.store",
            "store_id = 1"}}) {
    Json read_action = {{"action", "read"},
                        {"fields", {{"exclude", table_policy.hidden_columns}}}};
    if (table_policy.filter != nullptr) {
      read_action["policy"]["database"] = table_policy.filter;
      filtered_database.Run(
          absl::Substitute("SET session_replication_role = replica; DELETE "
                           "FROM $0 WHERE ($1) IS NOT TRUE",
                           table_policy.table, table_policy.condition));
    }
    for (const std::string& column : table_policy.hidden_columns)
      filtered_database.Run(absl::Substitute("ALTER TABLE $0 DROP $1 CASCADE",
                                             table_policy.table, column));
    entities[table_policy.table] = {
        {"source",
         {{"object", table_policy.table},
          {"type",
           absl::EndsWith(table_policy.table, "_list") ? "view" : "table"}}},
        {"permissions",
         {{{"role", "authenticated"}, {"actions", {read_action}}}}}};
  }
  for (Database* database : {&full_database, &filtered_database})
    database->Run("ANALYZE");
  const Issuer issuer;
  const Gateway gateway(
      BuildConfigJson(full_database,
                      absl::StrCat("{", issuer.BuildHostConfig(),
                                   R"(, "mcp": {"sql-tools": true}})"),
                      entities.dump()));
  const McpClient client =
      gateway.CloneWithToken(issuer.IssueToken({{"store", 1}}));

  std::vector<std::string> queries = absl::StrSplit(
      ReadFile("tests/e2e/sql/pagila_queries.sql").value(), "\n\n");
  queries.erase(queries.begin());  // Skip the file's header comment.
  EXPECT_EQ(queries.size(), 200);
  for (const std::string& query : queries) {
    const ToolReply reply = client.Select(query);
    EXPECT_THAT(reply, Succeeds()) << query;
    if (!reply.ok()) continue;
    const std::string expected = filtered_database.Run(
        absl::StrCat("SELECT json_agg(q) FROM (",
                     query.substr(0, query.rfind(';')), "\n) q"));
    EXPECT_EQ(NormalizeRows(reply.rows()), NormalizeRows(Json::parse(expected)))
        << query;
  }
}

}  // namespace
}  // namespace postern::test
