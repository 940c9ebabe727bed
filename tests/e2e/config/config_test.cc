// Tests autoentity patterns, multiple data sources, tool flags and hot reload.

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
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

constexpr char kAnonymousPermissions[] =
    R"("permissions": [{"role": "anonymous", "actions": ["*"]}])";

std::string MakeEntityJson(const std::string& name, const std::string& table,
                           const std::string& extra_members = "") {
  return absl::StrCat(R"({")", name, R"(": {"source": ")", table, R"(", )",
                      extra_members, kAnonymousPermissions, "}}");
}

std::vector<std::string> ExtractNames(const Json& list) {
  std::vector<std::string> names;
  for (const Json& item : list) names.push_back(item["name"]);
  return names;
}

std::vector<std::string> ListEntityNames(const McpClient& client) {
  return ExtractNames(GetMemberOrNull(
      client.CallToolWithRawJson("describe_entities", R"({"nameOnly": true})")
          .data(),
      "entities"));
}

using ::testing::ElementsAre;

TEST(ConfigTest, AppliesPatternsToKeyedTablesWithoutEntity) {
  Database database(std::string(kAccountsSql) + R"(
    CREATE SCHEMA s; CREATE TABLE s.a (id int PRIMARY KEY); CREATE TABLE s."é_old" (id int PRIMARY KEY);
    CREATE TABLE s.aaold (id int PRIMARY KEY); CREATE TABLE s.keyless (id int); CREATE VIEW s.v AS SELECT 1)");
  const Gateway gateway(BuildConfigJson(
      database, "{}",
      absl::StrCat(
          MakeEntityJson("off", "acct", R"("mcp": false, )"),
          R"(, "autoentities": {"all": {"patterns": {"exclude": ["s._\\_old"]}, )",
          kAnonymousPermissions, "}}")));
  EXPECT_THAT(ListEntityNames(gateway), ElementsAre("s_a", "s_aaold"));
  database.Run("CREATE TABLE later (id int PRIMARY KEY)");
  EXPECT_TRUE(WaitUntil([&] {
    return gateway
        .CallToolWithRawJson("read_records", R"({"entity": "public_later"})")
        .ok();
  }));
}

TEST(ConfigTest, PaginatesEntityList) {
  const Database database(
      "DO $$BEGIN FOR i IN 1..60 LOOP EXECUTE format('CREATE TABLE t%s (id int "
      "PRIMARY KEY)', i); END LOOP; END$$");
  const Gateway gateway(
      BuildConfigJson(database, R"({"limits": {"max-response-kb": 4}})",
                      absl::StrCat(R"({}, "autoentities": {"all": {)",
                                   kAnonymousPermissions, "}}")));
  std::vector<std::string> names;
  Json page = {{"after", ""}};
  while (page.contains("after")) {
    page = gateway.Call("describe_entities", {{"after", page["after"]}}).data();
    EXPECT_LT(page["count"], 60);
    std::ranges::copy(ExtractNames(page["entities"]),
                      std::back_inserter(names));
  }
  EXPECT_EQ(names, ListEntityNames(gateway));
  EXPECT_EQ(names.size(), 60);
}

TEST(ConfigTest, UsesSeparateDatabasePerDataSourceFile) {
  const Database first_database(kAccountsSql);
  const Database second_database(
      "CREATE TABLE acct (id int PRIMARY KEY); INSERT INTO acct VALUES (-7)");
  const TempDirectory directory;
  const std::string child_config_path = directory.Write(
      "crm.json",
      BuildConfigJson(second_database, "{}", MakeEntityJson("lead", "acct")));
  const Gateway gateway(
      BuildConfigJson(first_database, R"({"mcp": {"sql-tools": true}})",
                      absl::StrCat(MakeEntityJson("acct", "acct"),
                                   R"(, "data-source-files": [")",
                                   child_config_path, "\"]")),
      {"--split"});
  EXPECT_EQ(
      gateway
          .CallToolWithRawJson("read_records",
                               R"({"entity": "lead", "filter": "id eq -7"})")
          .value(),
      -7);
  EXPECT_EQ(gateway.ReadAuditRecords().back()["provider"], "crm");
  EXPECT_EQ(gateway.Select("SELECT min(id) FROM acct").value(), 1);
  EXPECT_EQ(gateway
                .CallToolWithRawJson(
                    "run_select_query",
                    R"({"sql": "SELECT min(id) FROM acct", "provider": "crm"})")
                .value(),
            -7);
  EXPECT_THAT(
      gateway.CallToolWithRawJson("run_select_query",
                                  R"({"sql": "SELECT 1", "provider": "cmr"})"),
      FailsWith("\"crm\""));
}

TEST(ConfigTest, OmitsDisabledToolsAndEntities) {
  const Database database(
      std::string(kAccountsSql) +
      "CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(20)");
  const Gateway gateway(BuildConfigJson(
      database,
      R"({"mcp": {"dml-tools": {"read-records": false, "create-record": false}}})",
      MakeEntityJson("acct", "acct")));
  EXPECT_THAT(ExtractNames(gateway.Post(MakeModernRequest("tools/list"))
                               .json()["result"]["tools"]),
              ElementsAre("describe_entities", "update_record", "delete_record",
                          "execute_entity"));
  EXPECT_THAT(gateway.CallToolWithRawJson("aggregate_records", "{}"),
              FailsAs("ToolDisabled", ""));
  EXPECT_THAT(
      gateway.CallToolWithRawJson("describe_entities", "{}")
          .data()["entities"][0],
      HasMembers(
          R"({"permissions": ["DELETE", "UPDATE"], "operations": ["update_record", "delete_record"]})"));
  EXPECT_THAT(Gateway(BuildConfigJson(
                          database, "{}",
                          MakeEntityJson("acct", "acct", R"("mcp": false, )")))
                  .CallToolWithRawJson("describe_entities", "{}"),
              FailsAs("AllEntitiesFilteredDmlDisabled", ""));
  EXPECT_THAT(Gateway(BuildConfigJson(database, "{}", "{}"))
                  .CallToolWithRawJson("describe_entities", "{}"),
              FailsAs("NoEntitiesConfigured", ""));
  EXPECT_THAT(
      Gateway(
          BuildConfigJson(
              database,
              R"({"mcp": {"dml-tools": {"aggregate-records": {"query-timeout": 1}}}})",
              MakeEntityJson("slow", "slow")))
          .CallToolWithRawJson("aggregate_records",
                               R"({"entity": "slow", "function": "count"})"),
      FailsAs("TimeoutError", "1000 ms"));
}

TEST(ReloadTest, AppliesConfigChangeAtomically) {
  const Database first_database(std::string(kAccountsSql) +
                                "ALTER TABLE acct ENABLE ROW LEVEL SECURITY");
  const Database second_database(
      "CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (-7)");
  Gateway gateway(
      BuildConfigJson(
          first_database, "{}",
          MakeEntityJson("e", "acct", R"("bypass-row-security": true, )")),
      {"--split"});
  const auto read_first_id = [&] {
    return gateway
        .CallToolWithRawJson("read_records",
                             R"({"entity": "e", "select": "id", "first": 1})")
        .value();
  };
  const std::string renamed_entity = MakeEntityJson("renamed", "acct");
  for (const auto& [config, expected_error] :
       std::vector<std::pair<std::string, std::string>>{
           {"{\"entities\": ", "line 1"},
           {BuildConfigJson(
                first_database,
                R"({"host": {"authentication": {"provider": "AppService"}}})",
                renamed_entity),
            "trusts a header"},
           {BuildConfigJson(
                first_database,
                R"({"roles": {"r": {"database-role": "postgres"}}})",
                renamed_entity),
            "would bypass"},
           {absl::StrReplaceAll(
                BuildConfigJson(first_database, "{}", renamed_entity),
                {{first_database.name(), "nowhere"}}),
            "\"nowhere\" does not exist"}}) {
    gateway.directory().Write("dab-config.json", config);
    EXPECT_TRUE(WaitUntil([&, &text = expected_error] {
      EXPECT_EQ(read_first_id(), 1);
      return absl::StrContains(gateway.process().errors(), text);
    })) << expected_error;
  }
  // Each table exists in only one database, so a partial reload would fail the
  // read.
  gateway.directory().Write(
      "dab-config.json",
      BuildConfigJson(second_database, "{}", MakeEntityJson("e", "other")));
  EXPECT_TRUE(WaitUntil([&] {
    const Json id = read_first_id();
    EXPECT_THAT(id, testing::AnyOf(1, -7));
    return id == -7;
  }));
}

TEST(ReloadTest, DetectsSymlinkSwapAndEnvFileChange) {
  const Database database(kAccountsSql);
  const TempDirectory directory;
  const std::string root = directory.path() + "/";
  for (const char* version : {"1", "2"}) {
    std::filesystem::create_directory(root + version);
    directory.Write(
        absl::StrCat(version, "/c.json"),
        BuildConfigJson(database, R"j({"mcp": {"mode": "@env('MODE')"}})j",
                        MakeEntityJson(version, "acct")));
  }
  directory.Write(".env", "MODE=safe");
  std::filesystem::create_directory_symlink("1", root + "..data");
  std::filesystem::create_symlink("..data/c.json", root + "c.json");
  const Gateway gateway("", {"-c", root + "c.json"});
  EXPECT_THAT(ListEntityNames(gateway), ElementsAre("1"));
  std::filesystem::create_directory_symlink("2", root + "..next");
  std::filesystem::rename(root + "..next", root + "..data");
  EXPECT_TRUE(WaitUntil([&] { return ListEntityNames(gateway).at(0) == "2"; }));
  directory.Write(".env", "MODE=full_access");
  EXPECT_TRUE(WaitUntil([&] {
    return gateway
        .CallToolWithRawJson("delete_record",
                             R"({"entity": "2", "keys": {"id": 1}})")
        .ok();
  }));
}

TEST(ReloadTest, SendsToolsListChangedForEachProtocolVersion) {
  Database database;
  const TempDirectory directory;
  const auto write_config = [&](const std::string& mcp) {
    return directory.Write(
        "c.json",
        BuildConfigJson(
            database, R"({"mcp": )" + mcp + "}",
            absl::StrCat(
                R"({"f": {"source": {"object": "f", "type": "stored-procedure"}, "mcp": {"custom-tool": true}, )",
                kAnonymousPermissions, "}}")));
  };
  const std::string config_path = write_config(R"({"description": "Ours"})");
  StdioSession legacy_session({"-c", config_path});
  legacy_session.Send(
      R"({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}})"_json);
  const Json initialize_result = legacy_session.Receive()["result"];
  EXPECT_THAT(
      initialize_result,
      HasMembers(
          R"({"capabilities": {"tools": {"listChanged": true}, "prompts": {}, "resources": {}}})"));
  EXPECT_THAT(ToText(initialize_result["instructions"]),
              testing::StartsWith("Ours\n"));
  EXPECT_EQ(initialize_result["serverInfo"]["description"], "Ours");
  StdioSession modern_session({"-c", config_path});
  modern_session.Send(
      MakeModernRequest("subscriptions/listen",
                        {{"notifications", {{"toolsListChanged", true}}}}));
  EXPECT_EQ(modern_session.Receive()["method"],
            "notifications/subscriptions/acknowledged");

  const auto expect_list_changed = [&] {
    EXPECT_EQ(legacy_session.Receive()["method"],
              "notifications/tools/list_changed");
    EXPECT_THAT(modern_session.Receive(),
                HasMembers(R"({"method": "notifications/tools/list_changed",
        "params": {"_meta": {"io.modelcontextprotocol/subscriptionId": 1}}})"));
  };
  database.Run("CREATE FUNCTION f() RETURNS int STABLE RETURN 1");
  expect_list_changed();
  EXPECT_EQ(modern_session.Call("f", Json::object()).value(), 1);
  write_config("false");
  expect_list_changed();
  EXPECT_THAT(modern_session.Call("f", Json::object()),
              FailsWith("Unknown tool"));
  EXPECT_EQ(legacy_session.process().Wait(), 0);
  EXPECT_EQ(modern_session.process().Wait(), 0);
}

}  // namespace
}  // namespace postern::test
