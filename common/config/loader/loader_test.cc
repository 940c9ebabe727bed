#include "common/config/loader/loader.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace postern::config {
namespace {

using ::testing::HasSubstr;

std::string MakeConfigWithMembers(const std::string& members) {
  return R"({"data-source": {"connection-string": "dbname=x"}, )" + members +
         "}";
}

std::string MakeConfigWithAction(const std::string& action) {
  return MakeConfigWithMembers(
      R"("entities": {"E": {"source": "t", "permissions": [
    {"role": "r", "actions": [)" +
      action + "]}]}}");
}

using Files = std::map<std::string, std::string>;

absl::StatusOr<Config> LoadFiles(const Files& files) {
  return LoadConfig(
      "c.json", [&](const std::string& path) -> absl::StatusOr<std::string> {
        if (files.contains(path)) return files.at(path);
        return absl::NotFoundError("No " + path);
      });
}

absl::StatusOr<Config> ParseConfig(const std::string& text) {
  return LoadFiles({{"c.json", text}});
}

std::string GetLoadErrors(const std::string& text) {
  return std::string(ParseConfig(text).status().message());
}

TEST(LoaderTest, AcceptsBomCommentsAndTrailingCommas) {
  const Config strict_config =
      ParseConfig(MakeConfigWithMembers(
                      R"("runtime": {"mcp": {"description": "a // b, ]"}})"))
          .value();
  const Config lenient_config =
      ParseConfig(
          "\xEF\xBB\xBF// note\r\n" +
          MakeConfigWithMembers(
              "/* \" */\r\n"
              R"("runtime": {"mcp": {"description": "a // b, ]", /**/ },},)"))
          .value();
  EXPECT_EQ(lenient_config.instructions, "a // b, ]");
  EXPECT_EQ(lenient_config.digest, strict_config.digest);
}

TEST(LoaderTest, ReportsCauseOfMalformedFile) {
  EXPECT_THAT(
      GetLoadErrors(MakeConfigWithMembers(R"("runtime": {}, "runtime": {})")),
      HasSubstr("\"runtime\" is duplicated"));
  EXPECT_THAT(GetLoadErrors(std::string("\xFF\xFE{\0}\0", 6)),
              HasSubstr("save it as UTF-8"));
  EXPECT_THAT(GetLoadErrors("{\n\n  \"a\" 1}"), HasSubstr("line 3"));
  EXPECT_THAT(GetLoadErrors("[]"), HasSubstr("Expected an object"));
}

TEST(LoaderTest, ListsAllErrorsWithSourceLocations) {
  EXPECT_EQ(
      GetLoadErrors(MakeConfigWithMembers(
          R"("runtime": {"mcp": {"moed": 1, "mode": "read-only"}})")),
      "Cannot use c.json:\n"
      "c.json:1: runtime.mcp.moed: Unknown key. Did you mean \"mode\"?\n"
      "c.json:1: runtime.mcp.mode: Unknown value \"read-only\". Did you mean "
      "\"read_only\"?");
}

TEST(LoaderTest, ValidatesMasksAndAcceptsEmptyRules) {
  EXPECT_THAT(
      GetLoadErrors(MakeConfigWithAction(
          R"({"action": "read", "fields": {"mask": {"email": "emial"}}})")),
      HasSubstr("Did you mean \"email\""));
  EXPECT_EQ(GetLoadErrors(MakeConfigWithAction(
                R"({"action": "read", "policy": {"database": null},
                                      "fields": {"include": ["*"], "exclude": []}})")),
            "");
}

TEST(LoaderTest, DisablesToolForEveryFormOfFalse) {
  for (const std::string disabled_json :
       {"false", R"("false")", "0", R"({"enabled": false})"}) {
    const auto parse_with_tools = [](const std::string& tools) {
      return ParseConfig(
                 MakeConfigWithMembers(R"("runtime": {"mcp": {"dml-tools": )" +
                                       tools + "}}"))
          .value();
    };
    EXPECT_FALSE(parse_with_tools(disabled_json).typed_tools_enabled)
        << disabled_json;
    EXPECT_THAT(parse_with_tools(R"({"delete-record": )" + disabled_json + "}")
                    .disabled_typed_tools,
                testing::ElementsAre(ToolId::kDeleteRecord));
  }
  EXPECT_THAT(GetLoadErrors(MakeConfigWithMembers(
                  R"("runtime": {"mcp": {"dml-tools": "never"}})")),
              HasSubstr("true or false"));
}

TEST(LoaderTest, ResolvesVariablesOverlaysAndObjectNames) {
  setenv("LOADER_TEST_MODE", "delete_safe", 1);
  const Config config =
      LoadFiles({{".env", "DAB_ENVIRONMENT=dev\nLOADER_TEST_MODE=safe"},
                 {"c.json", MakeConfigWithAction(R"("*")")},
                 {"c.dev.json", R"json({
    "runtime": {"mcp": {"mode": "@env('LOADER_TEST_MODE')"}},
    "entities": {"E": {"source": "[a.b].C"}}})json"}})
          .value();
  EXPECT_EQ(config.mode, Mode::kDeleteSafe);
  EXPECT_EQ(config.entities[0].schema, "a.b");
  EXPECT_EQ(config.entities[0].object, "C");
  EXPECT_EQ(config.entities[0].permissions.at("r").size(), 4);
  EXPECT_TRUE(config.enabled_sql_tools.empty());
}

TEST(LoaderTest, ParsesDotenvSyntaxVariants) {
  const auto load_instructions = [](const std::string& env) {
    const auto config = LoadFiles(
        {{".env", env},
         {"c.json",
          MakeConfigWithMembers(
              R"j("runtime": {"mcp": {"description": "<@env('WORD')>"}})j")}});
    return config.ok() ? config->instructions
                       : std::string(config.status().message());
  };
  for (const char* env : {"WORD=é=b#c", "\xEF\xBB\xBFWORD=é=b#c\r\n",
                          "# x\n\nexport WORD = é=b#c # note\n",
                          "WORD='é=b#c' # note", "WORD=x\rWORD=\"é=b#c\""}) {
    EXPECT_EQ(load_instructions(env), "<é=b#c>") << env;
  }
  EXPECT_EQ(load_instructions(R"(WORD="a\"\\\n")"), R"(<a"\\n>)");
  EXPECT_EQ(load_instructions(""), "<@env('WORD')>");
  EXPECT_THAT(
      load_instructions("A=1\nWORD=\"CANARY"),
      testing::AllOf(HasSubstr(".env: line 2"), Not(HasSubstr("CANARY"))));
  EXPECT_THAT(load_instructions("WORD=\xE9"), HasSubstr("save it as UTF-8"));
}

TEST(LoaderTest, LoadsChildDataSourcesWithRootRuntime) {
  const std::string child =
      MakeConfigWithMembers(R"("runtime": {"mcp": {"mode": "full_access"}},
      "entities": {"E": {"source": "t", "permissions": []}})");
  const std::string root_file = MakeConfigWithMembers(
      R"("data-source-files": ["more/crm.json", "gone.json"])");
  const Config config = LoadFiles({{"c.json", root_file},
                                   {"more/crm.json", child},
                                   {".env", "DAB_CONNSTRING=dbname=y"}})
                            .value();
  EXPECT_EQ(config.connection_strings,
            (Files{{"crm", "dbname=x"}, {"default", "dbname=y"}}));
  EXPECT_EQ(config.entities.at(0).provider, "crm");
  EXPECT_EQ(config.mode, Mode::kSafe);
  EXPECT_THAT(config.warnings, testing::ElementsAre(HasSubstr("gone.json")));
  EXPECT_THAT(LoadFiles({{"c.json", root_file},
                         {"more/crm.json", child},
                         {"gone.json", child}})
                  .status()
                  .ToString(),
              HasSubstr("Another file has an entity"));
  EXPECT_THAT(GetLoadErrors(R"({"data-source-files": ["c.json"]})"),
              HasSubstr("included twice"));
}

TEST(LoaderTest, IntersectsDuplicateRolesAndActions) {
  const Config config =
      ParseConfig(MakeConfigWithMembers(
                      R"("entities": {"E": {"source": "t", "permissions": [
    {"role": "a", "actions": ["*"]}, {"role": "A", "actions": ["read"]},
    {"role": "b", "actions": ["*", {"action": "read", "fields": {"exclude": ["*"]}}]}]}})"))
          .value();
  const Permissions& permissions = config.entities[0].permissions;
  EXPECT_EQ(permissions.at("a").size(), 1);
  EXPECT_THAT(permissions.at("b").at(Action::kRead).include,
              testing::Optional(testing::IsEmpty()));
  EXPECT_FALSE(permissions.at("b").at(Action::kUpdate).has_field_rule());
}

TEST(LoaderTest, RejectsInvalidSettings) {
  const auto make_tool_entity = [](const std::string& name) {
    return "\"" + name +
           R"(": {"source": {"object": "f", "type": "stored-procedure"},
                                "mcp": {"custom-tool": true}, "permissions": []})";
  };
  for (
      const auto& [members, expected_error] :
      std::vector<std::pair<std::string, std::string>>{
          {R"("entities": {)" + make_tool_entity("GetBook") + "," +
               make_tool_entity("get_book") + "}",
           "named \"get_book\""},
          {R"("entities": {)" + make_tool_entity("ReadRecords") + "}",
           "named \"read_records\""},
          {R"("entities": {"E": {"source": "t", "mcp": {"custom-tool": true}, "permissions": []}})",
           "can be a tool"},
          {R"("Runtime": {})", "Did you mean \"runtime\""},
          {R"("runtime": {"pagination": {"default-page-size": 0}})", "not 0"},
          {R"("runtime": {"pagination": {"default-page-size": 9, "max-page-size": 8}})",
           "to 8"},
          {R"("runtime": {"mcp": {"dml-tools": {"read-records": {"query-timeout": 1}}}})",
           "Unknown key"},
          {R"("runtime": {"mcp": {"dml-tools": {"aggregate-records": {"query-timeout": 601}}}})",
           "1 to 600"},
          {R"("runtime": {"roles": {"r": {"settings": {"search_path": "x"}}}})",
           "settings of your own"},
          {R"("runtime": {"roles": {"r": {"settings": {"a.b": "t@claims.x"}}}})",
           "the whole value"},
          {R"("runtime": {"roles": {"r": {"settings": {"a.b": "1", "A.B": "2"}}}})",
           "a duplicate"},
          {R"("runtime": {"roles": {"authenticated": {"groups": ["g"]}}})",
           "Every valid token"},
          {R"j("runtime": {"roles": {"r": {"groups": ["@akv('g')"]}}})j",
           "Key Vault"},
          {R"j("runtime": {"roles": {"@env('ROLE')": {}}})j", "A key cannot"},
          {R"("runtime": {"host": {"authentication": {"api-keys": [{"name": "n", "role": "r", "sha256": "k"}]}}})",
           "SHA-256"}}) {
    EXPECT_THAT(GetLoadErrors(MakeConfigWithMembers(members)),
                HasSubstr(expected_error));
  }
  EXPECT_THAT(GetLoadErrors(MakeConfigWithAction(R"("execute")")),
              HasSubstr("stored-procedure"));
}

TEST(LoaderTest, AcceptsRestAndGraphQlKeys) {
  const Config config = ParseConfig(R"({"$schema": "s",
    "data-source": {"database-type": "postgresql", "connection-string": "Host=h", "options": {}, "health": {}},
    "runtime": {"rest": {"path": "/api", "request-body-strict": "false"}, "graphql": {}, "base-route": "/",
      "cache": {}, "health": {}, "telemetry": {}, "compression": {}, "embeddings": {}, "mcp": {"dml-tools": null},
      "pagination": {"default-page-size": -1, "max-page-size": -1, "next-link-relative": true},
      "host": {"cors": {}, "max-response-size-mb": 2}},
    "entities": {"E": {"source": "t", "rest": false, "graphql": {"type": {"singular": "e"}}, "cache": {},
      "relationships": {"r": {"cardinality": "one", "target.entity": "E"}},
      "permissions": [{"role": "r", "actions": [{"action": "read", "policy": {"request": "x"}}]}]}}})")
                            .value();
  EXPECT_FALSE(config.strict_bodies);
  EXPECT_TRUE(config.IsToolEnabled(ToolId::kAggregateRecords));
  EXPECT_EQ(config.default_page_size, 2147483647);
  EXPECT_EQ(config.limits.max_response_kb, 2048);
}

}  // namespace
}  // namespace postern::config
