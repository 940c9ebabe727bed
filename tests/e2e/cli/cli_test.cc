// Tests the CLI commands that edit and validate a config.

#include <sys/stat.h>

#include <filesystem>
#include <string>
#include <utility>

#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"

namespace postern::test {
namespace {

using ::testing::ElementsAre;

class CliTest : public testing::Test {
 protected:
  // Runs `postern` with `arguments`, expects `exit_code`, and returns stdout
  // and stderr.
  std::string RunCommand(StringList arguments, int exit_code = 0) const {
    arguments.insert(arguments.begin(), kPosternPath);
    arguments.insert(arguments.end(), {"-c", config_path_});
    Process process(arguments, {"POSTERN_DSN=" + database_.GetDsn()});
    EXPECT_EQ(process.Wait(), exit_code) << process.errors();
    return process.output() + process.errors();
  }

  std::string ReadConfigText() const { return ReadFile(config_path_).value(); }
  Json GetConfigValue(const std::string& pointer) const {
    return Json::parse(DumpJson(
        ParseJsonFile(ReadConfigText()).value()))[Json::json_pointer(pointer)];
  }

  const Database database_{R"(
      CREATE TABLE people (id int PRIMARY KEY, store int, name text, "passwordHash" text, ssn text, company text);
      INSERT INTO people VALUES (1, 1, 'one', 'x', 'x', 'a'), (2, 2, 'two', 'x', 'x', 'b');
      CREATE VIEW "Größe.v" AS SELECT 1 AS n)"};
  const TempDirectory directory_;
  const std::string config_path_ = directory_.path() + "/dab-config.json";
};

TEST_F(CliTest, GeneratesConfigAndAddsFieldAndRowPolicies) {
  EXPECT_THAT(RunCommand({"init", "--from-database"}),
              HasSubstr("  people.passwordHash\n  people.ssn\nOnly"));
  EXPECT_THAT(ReadConfigText(), Not(HasSubstr(kPassword)));
  EXPECT_THAT(RunCommand({"init"}, 1), HasSubstr("exists"));
  RunCommand({"update", "people", "--permissions", "support:read",
              "--fields.include", "id, name", "--policy-database",
              "@item.store eq @claims.store"});
  const Json report = Json::parse(RunCommand({"validate", "--json"}));
  EXPECT_EQ(report["roles"]["reader"]["entities"]["Größe.v"],
            Json({{"read", "all columns of all rows"}}));
  EXPECT_THAT(
      report["roles"]["support"]["entities"]["people"].value("read", ""),
      HasSubstr("@claims.store"));

  Process server({kPosternPath, "start", "--mcp-stdio", "role:support",
                  "--loglevel", "error", "--claim", "store=2", "-c",
                  config_path_, "--state-dir", directory_.path()},
                 {"POSTERN_DSN=" + database_.GetDsn()});
  server.Write(MakeModernRequest("tools/call",
                                 {{"name", "run_select_query"},
                                  {"arguments", {{"sql", "TABLE people"}}}})
                   .dump() +
               "\n");
  ASSERT_EQ(server.Wait(), 0) << server.errors();
  EXPECT_EQ(ToolReply{Json::parse(server.output())}.rows(),
            Json::parse(R"([{"id": 2, "name": "two"}])"));
}

TEST_F(CliTest, RejectsMissingConfigAndRedactsDsnInErrors) {
  for (const auto& [arguments, expected_error] :
       {std::pair(StringList{kPosternPath, "stdio", "--role", "support"},
                  "Give -c"),
        std::pair(StringList{kPosternPath, "serve", "-c", database_.GetDsn()},
                  "--dsn"),
        std::pair(
            StringList{kPosternPath, "update", "x", "-c", database_.GetDsn()},
            "--dsn"),
        std::pair(StringList{kPosternPath, "serv"},
                  "Did you mean \"serve\"")}) {
    Process process(arguments, {"POSTERN_DSN=" + database_.GetDsn()});
    EXPECT_NE(process.Wait(), 0);
    EXPECT_THAT(process.errors(),
                AllOf(HasSubstr(expected_error), Not(HasSubstr(kPassword))));
  }
}

TEST_F(CliTest, PreservesFormattingAndRejectsInvalidEdits) {
  const std::string config_prefix =
      "\xEF\xBB\xBF// Ours.\r\n{\r\n\t\"runtime\": { \"mcp\": { /* why */ "
      "\"mode\": ";
  const std::string config_middle =
      " } },\r\n\t\"data-source\": {\"connection-string\": "
      "\"@env('POSTERN_DSN')\"}";
  directory_.Write("real.json", config_prefix + "\"safe\"" + config_middle +
                                    " // last\r\n}\r\n");
  std::filesystem::create_symlink("real.json", config_path_);
  chmod(config_path_.c_str(), 0640);
  RunCommand({"configure", "--runtime.mcp.mode", "read_only"});
  RunCommand({"add", "größe", "-s", "people", "--permissions", "a:read"});
  const std::string edited_text = ReadConfigText();
  EXPECT_THAT(edited_text, testing::StartsWith(
                               config_prefix + "\"read_only\"" + config_middle +
                               ", // last\r\n\t\"entities\": {\r\n"));
  EXPECT_TRUE(std::filesystem::is_symlink(config_path_));
  EXPECT_EQ(
      static_cast<int>(std::filesystem::status(config_path_).permissions()),
      0640);

  EXPECT_THAT(RunCommand({"configure", "--runtime.mcp.moed", "safe"}, 1),
              HasSubstr("Did you mean \"mode\""));
  EXPECT_THAT(RunCommand({"configure", "--runtime.mcp.mode"}, 1),
              HasSubstr("Give each key a value"));
  EXPECT_THAT(
      RunCommand({"add", "größe", "-s", "people", "--permissions", "a:read"},
                 1),
      HasSubstr("postern update"));
  EXPECT_THAT(RunCommand({"update", "große", "--description", "x"}, 1),
              HasSubstr("Did you mean"));
  EXPECT_THAT(RunCommand({"update", "größe", "--permissions", "a:raed"}, 1),
              HasSubstr("Did you mean \"read\""));
  EXPECT_THAT(RunCommand({"update", "größe", "--fields.exclude", "ssn"}, 1),
              HasSubstr("--permissions"));
  EXPECT_EQ(ReadConfigText(), edited_text);
}

TEST_F(CliTest, SetsSingleToolFlag) {
  RunCommand({"init", "--database-type", "postgresql", "--host-mode",
              "Development", "--rest.enabled", "false"});
  for (const char* key : {"--runtime.mcp.dml-tools.delete-record",
                          "--runtime.mcp.dml-tools.delete-record.enabled"}) {
    RunCommand({"configure", key, "false"});
    EXPECT_EQ(GetConfigValue("/runtime/mcp/dml-tools"),
              Json::parse(R"({"enabled": true, "delete-record": false})"));
    RunCommand({"configure", "--runtime.mcp.dml-tools.enabled", "true"});
    EXPECT_EQ(GetConfigValue("/runtime/mcp/dml-tools/delete-record"), true);
  }
  RunCommand({"configure", "--runtime.mcp.sql-tools.run-mutation-query", "no"});
  EXPECT_EQ(GetConfigValue("/runtime/mcp/sql-tools/enabled"), false);
  RunCommand({"configure", "--runtime.mcp.sql-tools.run-select-query", "true"});
  EXPECT_THAT(
      GetConfigValue("/runtime/mcp/sql-tools"),
      HasMembers(
          R"({"enabled": true, "run-select-query": true, "run-lifecycle-operation": false})"));
}

TEST_F(CliTest, ParsesValuesByKeyType) {
  RunCommand(
      {"init", "--database-type", "postgresql", "--host-mode", "Development"});
  RunCommand({"configure", "--runtime.limits.max-statements=5",
              "--runtime.mcp.description", "42", "--runtime.mcp.scopes",
              "a,b"});
  EXPECT_EQ(GetConfigValue("/runtime/limits/max-statements"), 5);
  EXPECT_THAT(GetConfigValue("/runtime/mcp"),
              HasMembers(R"({"description": "42", "scopes": ["a", "b"]})"));
}

TEST_F(CliTest, PreservesUnspecifiedPoliciesOnUpdate) {
  RunCommand({"init"});
  RunCommand({"add", "p", "--source", "people", "--permissions", "a:*",
              "--fields.exclude", "ssn,name", "--fields.name", "id,name",
              "--fields.alias", ",label", "--fields.primary-key",
              "true,false"});
  RunCommand({"update", "p", "--permissions", "A:read", "--policy-database",
              "@item.id eq 1", "-m", "store:shop"});
  RunCommand(
      {"update", "p", "--permissions", "a:delete", "--fields.exclude", "ssn"});
  const Json actions = GetConfigValue("/entities/p/permissions/0/actions");
  EXPECT_EQ(
      actions[1],
      Json::parse(
          R"({"action": "read", "fields": {"exclude": ["ssn", "name"]}, "policy": {"database": "@item.id eq 1"}})"));
  EXPECT_EQ(
      actions[3],
      Json::parse(
          R"({"action": "delete", "fields": {"exclude": ["ssn", "name"]}})"));
  EXPECT_EQ(
      GetConfigValue("/entities/p/fields"),
      Json::parse(
          R"([{"name": "id", "primary-key": true}, {"name": "name", "alias": "label", "primary-key": false}, {"name": "store", "alias": "shop"}])"));
}

TEST_F(CliTest, PreservesArrayElementsAfterInsertion) {
  directory_.Write(
      "dab-config.json",
      R"({"data-source": {"connection-string": "x=1"}, "entities": {"p": {"source": "people", "permissions": [
      {"role": "b", "actions": []},
      {"role": "a", "actions": [{"action": "*", "fields": {"include": ["id"]}}, {"action": "update", "fields": {"exclude": ["id"]}}]}]}}})");
  RunCommand({"update", "p", "--permissions", "a:delete"});
  EXPECT_EQ(
      GetConfigValue("/entities/p/permissions/1/actions/1"),
      Json::parse(R"({"action": "read", "fields": {"include": ["id"]}})"));
  directory_.Write("dab-config.json", R"({"entities": [{}]})");
  EXPECT_THAT(RunCommand({"update", "p"}, 1), HasSubstr("Expected an object"));
}

TEST_F(CliTest, ReportsFileAndLineOfValidationErrors) {
  const auto get_problems = [&](const std::string& members) {
    directory_.Write("dab-config.json",
                     "{\"data-source\": {\"connection-string\": "
                     "\"@env('POSTERN_DSN')\"},\n" +
                         members + "}");
    const std::string output = RunCommand({"validate", "--json"}, 1);
    return Json::parse(output.substr(0, output.rfind("}\n") + 1))["problems"]
        .get<StringList>();
  };
  directory_.Write("more.json",
                   "\n{\"entitys\": {}, \"data-source-files\": []}");
  EXPECT_THAT(get_problems(R"("runtime": {"mcp": {"moed": 1,
      /* a
         b */ "render": "html"}}, "data-source-files": ["more.json"])"),
              ElementsAre(HasSubstr("config.json:2: runtime.mcp.moed"),
                          HasSubstr("config.json:4: runtime.mcp.render"),
                          HasSubstr("more.json:2: entitys")));
  EXPECT_THAT(
      get_problems(R"("entities": {"a.b": {"source": "nope", "permissions": []},
      "p": {"source": "people", "permissions": [{"role": "r", "actions": [{"action": "read", "fields": {"exclude": ["snn"]}}]}]}})"),
      ElementsAre(HasSubstr("config.json:2: "),
                  AllOf(HasSubstr("config.json:3: "), HasSubstr("snn"))));
}

}  // namespace

}  // namespace postern::test
