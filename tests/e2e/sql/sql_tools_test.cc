// Tests the StackQL-compatible tools and statements.

#include <filesystem>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/gateway_with_policy.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

constexpr char kSchema[] = R"(
  CREATE SCHEMA shop;
  CREATE TABLE shop.item (id int PRIMARY KEY, name text NOT NULL, stock int DEFAULT 5);
  COMMENT ON COLUMN shop.item.name IS 'On the label';
  INSERT INTO shop.item VALUES (1, 'pen', 9), (2, 'ink', 9);
  CREATE PROCEDURE shop.restock(which int, amount int, OUT total int) LANGUAGE sql
    AS 'UPDATE shop.item SET stock = stock + amount WHERE id = which RETURNING stock';
  CREATE FUNCTION shop.twice(n int) RETURNS int IMMUTABLE RETURN 2 * n;
)";

class SqlToolsTest : public testing::Test {
 protected:
  ToolReply CallTool(const std::string& tool,
                     const std::string& arguments) const {
    return gateway_.CallToolWithRawJson(tool, arguments);
  }
  std::string DumpItems() {
    return database_.Run(
        "SELECT string_agg(i::text, '' ORDER BY id) FROM shop.item i");
  }

  Database database_{kSchema};
  Gateway gateway_{database_, {"--mode", "full_access"}};
};

TEST_F(SqlToolsTest, ListsProvidersServicesResourcesAndMethods) {
  EXPECT_THAT(CallTool("list_providers", "{}").rows()[0],
              HasMembers(R"({"name": "default"})"));
  EXPECT_EQ(
      CallTool("list_services", "{}").rows(),
      R"([{"id": "default.shop", "name": "shop", "title": "shop"}])"_json);
  EXPECT_EQ(CallTool("list_resources", R"({"service": "shop"})").rows().size(),
            3);
  EXPECT_THAT(
      CallTool("list_resources", R"({"service": "shop", "row_limit": 1})")
          .data(),
      HasMembers(R"({"truncated": true})"));
  EXPECT_EQ(
      CallTool("list_methods", R"({"service": "shop", "resource": "item"})")
          .rows()[1],
      R"({"MethodName": "insert", "RequiredParams": "id,name", "SQLVerb": "INSERT"})"_json);
  const ToolReply resource = CallTool(
      "describe_resource", R"({"service": "shop", "resource": "item"})");
  EXPECT_EQ(
      resource.rows()[1],
      R"({"name": "name", "type": "text", "description": "On the label"})"_json);
  EXPECT_THAT(resource.text(),
              testing::StartsWith("# Resource\n\n## Record 1\n\n"));
  EXPECT_THAT(
      CallTool(
          "describe_method",
          R"({"service": "shop", "resource": "restock", "method": "exec"})")
          .rows()[2],
      HasMembers(R"({"name": "total", "param_type": "output"})"));
  const ToolReply json_reply =
      CallTool("list_services", R"({"format": "json"})");
  EXPECT_EQ(Json::parse(json_reply.text()), json_reply.data());
  EXPECT_THAT(CallTool("list_resources", "{}"),
              FailsWith("list_services gives the names"));
  EXPECT_THAT(
      CallTool("list_methods", R"({"service": "shop", "resource": "itme"})"),
      FailsWith("Did you mean \"item\""));
}

TEST_F(SqlToolsTest, ValidatesQueryWithoutExecuting) {
  const auto validate_query = [&](const char* sql) {
    return gateway_.Call("validate_select_query", {{"sql", sql}});
  };
  EXPECT_EQ(validate_query("SELECT 1 / (id - 1) FROM shop.item; SHOW timezone")
                .data(),
            R"({"valid": true})"_json);
  for (const char* sql :
       {"SELEC 1", "SELECT nope FROM shop.item", "DELETE FROM shop.item",
        "EXPLAIN ANALYZE DELETE FROM shop.item",
        "CALL shop.restock(1, 1, NULL)", "DROP TABLE shop.item"}) {
    const ToolReply reply = validate_query(sql);
    EXPECT_THAT(reply, Succeeds()) << sql;
    EXPECT_EQ(reply.data()["valid"], false) << sql;
    EXPECT_EQ(reply.data()["errors"].size(), 1) << sql;
  }
  EXPECT_EQ(validate_query("EXPLAIN ANALYZE SELECT 1 / (id - 1) FROM shop.item")
                .data()["valid"],
            true);
  EXPECT_EQ(DumpItems(), "(1,pen,9)(2,ink,9)");
}

TEST_F(SqlToolsTest, SupportsShowAndDescribe) {
  EXPECT_EQ(
      gateway_.Select("show tables in shop like 'it%';").rows(),
      R"([{"schema": "shop", "name": "item", "type": "BASE TABLE"}])"_json);
  EXPECT_EQ(gateway_.Select("SHOW SCHEMAS").value(), "shop");
  EXPECT_EQ(gateway_.Select("/* first */ DESCRIBE shop.item").rows().size(), 3);
  EXPECT_EQ(gateway_
                .Select("SELECT data_type FROM information_schema.columns "
                        "WHERE column_name = 'stock'")
                .value(),
            "integer");
  EXPECT_THAT(gateway_.Select("DESCRIBE"),
              FailsWith("DESCRIBE [schema.]table"));
}

TEST_F(SqlToolsTest, ResetsUnlistedColumnsOnReplace) {
  EXPECT_THAT(
      gateway_.Mutate(
          "REPLACE INTO shop.item (id, name) VALUES (1, 'nib'), (3, 'pad')"),
      Succeeds());
  EXPECT_EQ(DumpItems(), "(1,nib,5)(2,ink,9)(3,pad,5)");
  EXPECT_THAT(
      gateway_.Mutate("REPLACE shop.item SET name = 'oil' WHERE id = 2"),
      Succeeds());
  EXPECT_EQ(DumpItems(), "(1,nib,5)(2,oil,5)(3,pad,5)");
  const GatewayWithPolicy restricted_client(
      database_,
      {{"shop.item",
        R"("*", {"action": "update", "fields": {"exclude": ["stock"]}})"}});
  EXPECT_THAT(restricted_client.Mutate("REPLACE shop.item SET name = ''"),
              FailsWith("Use UPDATE"));
}

TEST_F(SqlToolsTest, CallsRoutines) {
  const auto run_lifecycle_operation = [&](const char* sql) {
    return gateway_.Call("run_lifecycle_operation", {{"sql", sql}});
  };
  EXPECT_EQ(
      run_lifecycle_operation("EXEC shop.restock @amount = 1 + 1, @which = 1")
          .value(),
      11);
  EXPECT_EQ(run_lifecycle_operation("CALL shop.restock(1, 1, NULL)").value(),
            12);
  EXPECT_EQ(run_lifecycle_operation("EXEC shop.twice @n = 4").value(), 8);
  EXPECT_THAT(run_lifecycle_operation("EXEC shop.twice 4"),
              FailsWith("@name = value"));
  EXPECT_THAT(gateway_.Select("EXEC shop.twice @n = 4"),
              FailsWith("run_lifecycle_operation"));
}

TEST_F(SqlToolsTest, LogsTheSourceOfAQuery) {
  EXPECT_THAT(CallTool("run_select_query",
                       R"({"sql": "SELECT 1", "source": "stock/low"})"),
              Succeeds());
  EXPECT_EQ(gateway_.ReadAuditRecords().back()["source"], "stock/low");
}

TEST_F(SqlToolsTest, ServesDialectInstructionsAndPrompts) {
  const auto send_request = [&](const char* method, Json params) {
    return gateway_.Post(MakeModernRequest(method, std::move(params)))
        .json()["result"];
  };
  const std::string instructions =
      send_request("server/discover", Json::object())["instructions"];
  EXPECT_THAT(instructions,
              AllOf(HasSubstr("REPLACE"), HasSubstr("read_only")));
  const Json uri =
      send_request("resources/list", Json::object())["resources"][0]["uri"];
  EXPECT_EQ(
      send_request("resources/read", {{"uri", uri}})["contents"][0]["text"],
      instructions);
  EXPECT_EQ(send_request("prompts/list", Json::object())["prompts"][0]["name"],
            "getting_started");
  EXPECT_EQ(send_request("prompts/get",
                         {{"name", "getting_started"}})["messages"][0]["role"],
            "user");
}

TEST(ReloadCredentialsTest, ReloadsPasswordFromEnvFile) {
  Database database(
      absl::StrCat("CREATE ROLE rotating LOGIN PASSWORD '", kPassword, "'"));
  const TempDirectory directory;
  directory.Write(".env", "DSN=" + database.GetDsn("rotating"));
  const Gateway gateway(
      "",
      {"-c",
       directory.Write(
           "dab-config.json",
           R"x({"data-source": {"database-type": "postgresql", "connection-string": "@env('DSN')"}, "runtime": {"mcp": {"sql-tools": true}}, "entities": {}})x")});
  const auto reload_credentials = [&] {
    return gateway.CloneWithToken("").CallToolWithRawJson("reload_credentials",
                                                          "{}");
  };
  EXPECT_THAT(reload_credentials().data()["providers"][0],
              HasMembers(R"({"status": "ok", "sourced_from": "env:DSN"})"));
  database.Run("ALTER ROLE rotating PASSWORD 'CANARY'");
  EXPECT_TRUE(WaitUntil([&] {
    return reload_credentials().data()["providers"][0]["status"] ==
           "unresolved";
  }));
  directory.Write(".env",
                  "DSN=" + absl::StrReplaceAll(database.GetDsn("rotating"),
                                               {{kPassword, "CANARY"}}));
  EXPECT_TRUE(WaitUntil([&] {
    return reload_credentials().data()["providers"][0]["status"] == "ok";
  }));
  EXPECT_THAT(reload_credentials().message.dump(), Not(HasSubstr("CANARY")));
}

TEST(QueryLibraryTest, SearchesAndRendersOnlyAuthorizedQueries) {
  const Database database(
      absl::StrCat(kSchema, "CREATE TABLE payroll (pay int)"));
  const TempDirectory library;
  std::filesystem::create_directories(library.path() + "/queries/stock");
  library.Write("queries/stock/named.json",
                "\xEF\xBB\xBF"
                R"({"title": "Stock of an item", // By name.
      "params": [{"name": "name", "type": "string", "required": true}, {"name": "least", "type": "number", "default": -1}],
      "template": "SELECT stock FROM shop.item WHERE name = '{{name}}' AND stock >-{{ least }}",})");
  library.Write(
      "queries/stock/clear.json",
      R"({"title": "Clear the stock", "mutation": true, "template": "DELETE FROM shop.item"})");
  library.Write("queries/pay.json",
                R"({"title": "Stock options", "template": "TABLE payroll"})");
  const GatewayWithPolicy client(
      database, {{"shop.item", R"("*")"}},
      {{"mcp", {{"query-library", library.path()}}}});

  Json search_result =
      client
          .CallToolWithRawJson("query_library_search", R"({"intent": "stock"})")
          .data();
  ASSERT_EQ(search_result["hits"].size(), 1) << search_result;
  EXPECT_THAT(
      search_result["hits"][0],
      HasMembers(R"({"id": "stock/named", "required_params": ["name"]})"));
  EXPECT_EQ(client
                .CallToolWithRawJson(
                    "query_library_search",
                    R"({"intent": "stock", "include_mutations": true})")
                .data()["hits"]
                .size(),
            2);
  EXPECT_EQ(client
                .CallToolWithRawJson("query_library_search",
                                     R"({"intent": "weather"})")
                .data()["miss"],
            true);
  EXPECT_THAT(
      client.CallToolWithRawJson("query_library_get", R"({"id": "pay"})"),
      FailsWith("has no query"));

  const auto get_library_query = [&](const Json& params) {
    return client
        .Call("query_library_get", {{"id", "stock/named"}, {"params", params}})
        .data();
  };
  EXPECT_EQ(client.Select(get_library_query({{"name", "pen"}})["sql"]).value(),
            9);
  EXPECT_EQ(
      client.Select(get_library_query({{"name", "' OR '' = '"}})["sql"]).rows(),
      Json::array());
  EXPECT_THAT(
      get_library_query({{"least", "1; --"}, {"nmae", ""}}),
      HasMembers(
          R"({"valid": false, "unknown_params": ["nmae"], "errors": ["\"least\" must be a number."], "sql": null})"));
}

}  // namespace
}  // namespace postern::test
