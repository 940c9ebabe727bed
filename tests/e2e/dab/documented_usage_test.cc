// The forms of config, tool call and command that Data API builder documents.

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

constexpr char kSchemaSql[] = R"sql(
  CREATE SCHEMA fleet;
  CREATE TABLE fleet.bikes (id serial PRIMARY KEY, model text, rider text,
                            gears int, docked bool, serviced timestamp);
  INSERT INTO fleet.bikes (model, rider, gears, docked, serviced) VALUES
    ('cargo', 'ida', 3, true, '2026-02-01'), ('city', 'joe', 7, false, NULL),
    ('city', 'ida', 8, true, '2026-06-01');
  CREATE TABLE fleet.tmp_import (id int PRIMARY KEY);
  CREATE VIEW fleet.docked AS SELECT id, model FROM fleet.bikes WHERE docked;
  CREATE FUNCTION fleet.find_bikes(min_gears int) RETURNS TABLE (id int) STABLE
    LANGUAGE sql AS 'SELECT id FROM fleet.bikes WHERE gears >= $1 ORDER BY 1')sql";

constexpr char kAllActions[] =
    R"({"entities": {"Bike": {"source": "fleet.bikes",
    "permissions": [{"role": "anonymous", "actions": ["*"]}]}}})";

class DocumentedUsageTest : public testing::Test {
 protected:
  // Starts a gateway in full_access mode, with the JSON text `patch` merged
  // into its config. The client has no token until SignIn().
  void StartGateway(const std::string& patch) {
    Json config = Json::parse(
        BuildConfigJson(database_,
                        absl::StrCat("{", issuer_.BuildHostConfig(),
                                     R"(, "mcp": {"mode": "full_access"}})"),
                        "{}"));
    config.merge_patch(Json::parse(patch));
    gateway_.emplace(config.dump());
    client_ = gateway_->CloneWithToken("");
  }

  void SignIn(const std::string& claims) {
    client_ = gateway_->CloneWithToken(issuer_.IssueToken(Json::parse(claims)));
  }

  // Returns the rows of a call, or the error text.
  Json FetchRows(const std::string& tool, const std::string& arguments) const {
    return client_.CallToolWithRawJson(tool, arguments).rows();
  }

  // Returns the error type of a call, or "none".
  std::string GetErrorType(const std::string& tool,
                           const std::string& arguments) const {
    return client_.CallToolWithRawJson(tool, arguments).error_type();
  }

  // Runs postern with `arguments` on the config at `path`, and expects exit
  // code 0.
  static void RunCommand(const std::string& path, StringList arguments) {
    arguments.insert(arguments.begin(), kPosternPath);
    arguments.insert(arguments.end(), {"--config", path});
    Process process(arguments);
    EXPECT_EQ(process.Wait(), 0) << process.output() << process.errors();
  }

  Database database_{kSchemaSql};
  Issuer issuer_;
  TempDirectory directory_;
  std::optional<Gateway> gateway_;
  McpClient client_;
};

TEST_F(DocumentedUsageTest, FiltersCombineOperatorsAndLiteralTypes) {
  StartGateway(kAllActions);
  for (const auto& [filter, expected] : {
           std::pair{"model eq 'city' and serviced eq null", R"([{"id": 2}])"},
           {"docked gt false and gears le 3", R"([{"id": 1}])"},
           {"serviced ge 2026-03-01T00:00:00Z", R"([{"id": 3}])"},
           {"not (gears lt 8 or serviced eq null)", R"([{"id": 3}])"},
           {"(gears eq 3 or gears eq 7) and rider ne 'ida'", R"([{"id": 2}])"},
       }) {
    const Json arguments = {
        {"entity", "Bike"}, {"select", "id"}, {"filter", filter}};
    EXPECT_EQ(client_.Call("read_records", arguments).rows(),
              Json::parse(expected))
        << filter;
  }
}

TEST_F(DocumentedUsageTest, CursorContinuesASortOnUnselectedFields) {
  StartGateway(kAllActions);
  Json arguments = R"({"entity": "Bike", "select": "id", "first": 2,
                       "orderby": ["model desc", "gears asc"]})"_json;
  const ToolReply page = client_.Call("read_records", arguments);
  ASSERT_EQ(page.rows(), R"([{"id": 2}, {"id": 3}])"_json);
  arguments["after"] = page.data().at("result").at("after");
  EXPECT_EQ(client_.Call("read_records", arguments).rows(),
            R"([{"id": 1}])"_json);
}

TEST_F(DocumentedUsageTest, CreateReturnsTheGeneratedKey) {
  StartGateway(kAllActions);
  EXPECT_EQ(
      FetchRows("create_record", R"({"entity": "Bike", "data": {"gears": 1}})"),
      R"([{"id": 4, "model": null, "rider": null, "gears": 1,
                 "docked": null, "serviced": null}])"_json);
}

TEST_F(DocumentedUsageTest, UpdateChangesOnlyTheGivenFields) {
  StartGateway(kAllActions);
  EXPECT_EQ(FetchRows("update_record", R"({"entity": "Bike",
                "keys": {"id": 2}, "fields": {"gears": 9}})"),
            R"({"id": 2, "model": "city", "rider": "joe", "gears": 9,
                "docked": false, "serviced": null})"_json);
}

TEST_F(DocumentedUsageTest, DeleteRemovesTheRowWithTheKey) {
  StartGateway(kAllActions);
  EXPECT_EQ(
      GetErrorType("delete_record", R"({"entity": "Bike", "keys": {"id": 2}})"),
      "none");
  EXPECT_EQ(database_.Run("SELECT array_agg(id ORDER BY id) FROM fleet.bikes"),
            "{1,3}");
}

TEST_F(DocumentedUsageTest, AggregateAppliesHavingToGroups) {
  StartGateway(kAllActions);
  EXPECT_EQ(
      FetchRows("aggregate_records", R"({"entity": "Bike", "function": "sum",
                "field": "gears", "groupby": ["model"], "having": {"gt": 3}})"),
      R"([{"model": "city", "sum_gears": 15}])"_json);
}

TEST_F(DocumentedUsageTest, ExcludeOverridesInclude) {
  StartGateway(
      R"({"entities": {"Bike": {"source": "fleet.bikes", "permissions": [
      {"role": "anonymous", "actions": [{"action": "read",
       "fields": {"include": ["id", "gears", "rider"], "exclude": ["rider"]}}]}]}}})");
  EXPECT_EQ(FetchRows("read_records", R"({"entity": "Bike", "first": 1})"),
            R"([{"id": 1, "gears": 3}])"_json);
  EXPECT_EQ(
      GetErrorType("read_records", R"({"entity": "Bike", "select": "rider"})"),
      "PermissionDenied");
}

TEST_F(DocumentedUsageTest, PolicyComparesAMappedFieldWithAClaim) {
  StartGateway(R"({"entities": {"Bike": {"source": "fleet.bikes",
      "mappings": {"rider": "renter"},
      "permissions": [{"role": "member", "actions": [{"action": "read", "policy":
        {"database": "@item.renter eq @claims.login and @item.gears gt 3"}}]}]}}})");
  SignIn(R"({"roles": ["member"], "login": "ida"})");
  EXPECT_EQ(
      FetchRows("read_records", R"({"entity": "Bike", "select": "id,renter"})"),
      R"([{"id": 3, "renter": "ida"}])"_json);
}

TEST_F(DocumentedUsageTest, UnlistedRoleInheritsFromAnonymous) {
  StartGateway(kAllActions);
  SignIn(R"({"roles": ["mechanic"]})");
  EXPECT_EQ(FetchRows("aggregate_records",
                      R"({"entity": "Bike", "function": "count"})"),
            R"([{"count": 3}])"_json);
}

TEST_F(DocumentedUsageTest, ViewTakesItsKeyAndAliasFromFields) {
  StartGateway(R"({"entities": {"Docked": {
      "source": {"object": "fleet.docked", "type": "view"},
      "fields": [{"name": "id", "alias": "number", "primary-key": true}],
      "permissions": [{"role": "anonymous", "actions": ["read"]}]}}})");
  EXPECT_EQ(
      FetchRows("read_records", R"({"entity": "Docked"})"),
      R"([{"number": 1, "model": "cargo"}, {"number": 3, "model": "city"}])"_json);
}

TEST_F(DocumentedUsageTest, ExecuteUsesTheConfiguredParameterDefault) {
  StartGateway(R"({"entities": {"FindBikes": {
      "source": {"object": "fleet.find_bikes", "type": "stored-procedure",
        "parameters": [{"name": "min_gears", "required": false, "default": "8"}]},
      "rest": {"methods": ["GET"]}, "graphql": {"operation": "query"},
      "permissions": [{"role": "anonymous", "actions": ["execute"]}]}}})");
  EXPECT_EQ(FetchRows("execute_entity", R"({"entity": "FindBikes"})"),
            R"([{"id": 3}])"_json);
}

TEST_F(DocumentedUsageTest, CustomToolHasTheEntityNameInSnakeCase) {
  StartGateway(R"({"entities": {"FindBikes": {"mcp": {"custom-tool": true},
      "source": {"object": "fleet.find_bikes", "type": "stored-procedure"},
      "permissions": [{"role": "anonymous", "actions": ["*"]}]}}})");
  EXPECT_EQ(FetchRows("find_bikes", R"({"min_gears": 7})"),
            R"([{"id": 2}, {"id": 3}])"_json);
}

TEST_F(DocumentedUsageTest, AutoentitiesServeIncludedTablesOnly) {
  StartGateway(R"({"autoentities": {"tables": {
      "patterns": {"include": ["fleet.%"], "exclude": ["fleet.tmp%"], "name": "v1_{object}"},
      "template": {"mcp": {"dml-tools": true}, "cache": {"enabled": false}},
      "permissions": [{"role": "anonymous", "actions": [{"action": "read"}]}]}}})");
  EXPECT_EQ(FetchRows("aggregate_records",
                      R"({"entity": "v1_bikes", "function": "count"})"),
            R"([{"count": 3}])"_json);
  EXPECT_EQ(GetErrorType("read_records", R"({"entity": "v1_tmp_import"})"),
            "EntityNotFound");
}

TEST_F(DocumentedUsageTest, DisabledToolRefusesCalls) {
  StartGateway(R"({"runtime": {"mcp": {"dml-tools": {"delete-record": false}}},
      "entities": {"Bike": {"source": "fleet.bikes",
        "permissions": [{"role": "anonymous", "actions": ["*"]}]}}})");
  EXPECT_EQ(
      GetErrorType("delete_record", R"({"entity": "Bike", "keys": {"id": 2}})"),
      "ToolDisabled");
  EXPECT_EQ(database_.Run("SELECT count(*) FROM fleet.bikes"), "3");
}

TEST_F(DocumentedUsageTest, ChildFileServesASecondDatabase) {
  const Database second_database(
      "CREATE TABLE docks (id int PRIMARY KEY); INSERT INTO docks VALUES (5)");
  const std::string child_path = directory_.Write(
      "docks.json", BuildConfigJson(second_database, "{}", R"({"Dock": {
      "source": "docks", "permissions": [{"role": "anonymous", "actions": ["read"]}]}})"));
  Json patch = Json::parse(kAllActions);
  patch["data-source-files"] = Json::array({child_path});
  StartGateway(patch.dump());
  EXPECT_EQ(FetchRows("read_records", R"({"entity": "Dock"})"),
            R"([{"id": 5}])"_json);
}

TEST_F(DocumentedUsageTest, CommandsBuildAConfigThatReadsDotEnv) {
  directory_.Write(".env",
                   absl::StrCat("FLEET_DSN=", database_.GetDsn(), "\n"));
  const std::string path = directory_.path() + "/dab-config.json";
  RunCommand(path, {"init", "--database-type", "postgresql", "--host-mode",
                    "Development", "--connection-string", "@env('FLEET_DSN')"});
  RunCommand(path, {"add", "Bike", "--source", "fleet.bikes", "--permissions",
                    "member:read", "--fields.include", "id,gears",
                    "--policy-database", "@item.id eq 3"});
  RunCommand(path, {"update", "Bike", "--map", "gears:speeds"});
  RunCommand(path,
             {"configure", "--runtime.mcp.dml-tools.read-records", "true"});
  RunCommand(path, {"validate"});
  StdioSession session({"--config", path, "--role", "member"});
  const ToolReply reply = session.Call("read_records", {{"entity", "Bike"}});
  ASSERT_THAT(reply, Succeeds());
  EXPECT_EQ(reply.rows(), R"([{"id": 3, "speeds": 8}])"_json);
}

}  // namespace
}  // namespace postern::test
