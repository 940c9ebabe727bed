// Tests that config-editing commands report every change that widens access.

#include <string>

#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

class ConfigEditTest : public testing::Test {
 protected:
  // Runs `postern` with `arguments`, expects `exit_code`, and returns stdout
  // and stderr.
  std::string RunCommand(StringList arguments, int exit_code = 0) const {
    arguments.insert(arguments.begin(), kPosternPath);
    arguments.insert(arguments.end(), {"-c", config_path_});
    Process process(arguments, {"POSTERN_DSN=" + database_.GetDsn()});
    EXPECT_EQ(process.Wait(), exit_code)
        << process.output() << process.errors();
    return process.output() + process.errors();
  }

  // Returns the permissions that `postern validate` reports for `role`, keyed
  // by entity and action.
  Json GetPermissions(const std::string& role) const {
    return Json::parse(
        RunCommand({"validate", "--json"}))["roles"][role]["entities"];
  }

  Json ReadConfig() const {
    return Json::parse(ReadFile(config_path_).value());
  }

  Database database_{
      "CREATE TABLE people (id int PRIMARY KEY, tenant int, name text, ssn "
      "text)"};
  const TempDirectory directory_;
  const std::string config_path_ = directory_.path() + "/dab-config.json";
};

TEST_F(ConfigEditTest, RejectsInvalidListValue) {
  RunCommand({"init"});
  RunCommand({"add", "p", "-s", "people", "--permissions", "a:read"});
  const Json original_config = ReadConfig();
  directory_.Write("b.json", original_config.dump());
  for (const char* value : {R"(["b.json"])", "b.json"}) {
    EXPECT_THAT(RunCommand({"configure", "--data-source-files", value}, 1),
                HasSubstr("entities.p: Another file has an entity"));
  }
  for (const char* value : {R"(["a b"])", R"(["a",)"})
    RunCommand({"configure", "--runtime.mcp.allowed-hosts", "x",
                "--runtime.mcp.scopes", value},
               1);
  EXPECT_EQ(ReadConfig(), original_config);
}

TEST_F(ConfigEditTest, ReportsUnprotectedColumnsKeysAndAliases) {
  RunCommand({"init"});
  RunCommand({"add", "p", "-s", "people", "--permissions", "a:read",
              "--policy-database", "tenant eq 1"});
  Json config = ReadConfig();
  config["entities"]["p"]["permissions"][0]["actions"][0]["fields"]["mask"]
        ["name"] = "redact";
  directory_.Write("dab-config.json", config.dump());
  RunCommand({"update", "p", "--permissions", "a:update"});
  EXPECT_THAT(GetPermissions("a")["p"]["update"].dump(),
              AllOf(HasSubstr("tenant"), Not(HasSubstr("ssn")),
                    Not(HasSubstr("all columns"))));
  EXPECT_THAT(RunCommand({"update", "p", "--permissions", "a:update",
                          "--fields.include", "*,name"}),
              HasSubstr(R"(update the column "name" even if)"));
  EXPECT_THAT(RunCommand({"update", "p", "--map", "tenant:old,id:tenant"}),
              HasSubstr("another column"));
  EXPECT_THAT(RunCommand({"update", "p", "--source.key-fields", "ssn"}),
              HasSubstr("hidden or not"));
}

TEST_F(ConfigEditTest, ExcludesSensitiveColumnsFromGeneratedConfig) {
  database_.Run(R"(
      CREATE TABLE taxes (tax_id int PRIMARY KEY, rate int);
      CREATE TABLE invoices (id int PRIMARY KEY, tax_id int REFERENCES taxes, hmac_key text);
      CREATE TABLE api_keys (id int PRIMARY KEY, label text, value text, created date);
      CREATE VIEW v AS SELECT id, ssn AS code, upper(name) AS loud, right(ssn, 2) AS tail FROM people;
      CREATE VIEW w AS SELECT code AS c, loud, tax_id FROM v JOIN invoices USING (id);
      CREATE TABLE guarded (id int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY)");
  EXPECT_THAT(RunCommand({"init", "--from-database"}),
              HasSubstr("  public.guarded\n"));
  Json config = ReadConfig();
  Json include_lists;
  for (const auto& entity : config["entities"].items()) {
    include_lists[entity.key()] = GetMemberOrNull(
        GetMemberOrNull(entity.value()["permissions"][0]["actions"][0],
                        "fields"),
        "include");
  }
  EXPECT_EQ(include_lists,
            R"({"people": ["id", "tenant", "name"], "taxes": ["tax_id", "rate"],
      "invoices": ["id", "tax_id"], "api_keys": ["id", "label", "created"],
      "v": ["id", "loud"], "w": ["loud", "tax_id"]})"_json);
  RunCommand({"validate"});
}

TEST_F(ConfigEditTest, AppendsToExcludeListOnUpdate) {
  RunCommand({"init"});
  RunCommand({"add", "p", "-s", "people", "--permissions", "a:read",
              "--fields.exclude", "tenant"});
  for (const char* list : {"name", R"(["ssn", "name"])"}) {
    EXPECT_THAT(RunCommand({"update", "p", "--permissions", "a:read",
                            "--fields.exclude", list}),
                Not(HasSubstr("widens")));
  }
  EXPECT_EQ(ReadConfig()["entities"]["p"]["permissions"][0]["actions"][0]
                        ["fields"]["exclude"],
            Json({"tenant", "name", "ssn"}));
}

TEST_F(ConfigEditTest, CopiesReadPolicyToNewActions) {
  RunCommand({"init"});
  for (const std::string flag : {"include", "exclude"}) {
    RunCommand({"add", flag, "-s", "people", "--permissions", "agent:read",
                "--fields." + flag,
                flag == "include" ? "id,tenant,name" : "ssn",
                "--policy-database", "@item.tenant eq @claims.tenant"});
    EXPECT_THAT(RunCommand({"update", flag, "--permissions", "agent:*"}),
                HasSubstr(R"(the role "agent" may delete)"));
    Json entity_permissions = GetPermissions("agent")[flag];
    EXPECT_EQ(entity_permissions["create"], entity_permissions["read"]);
    EXPECT_EQ(entity_permissions["update"], entity_permissions["read"]);
    EXPECT_THAT(entity_permissions.value("delete", ""),
                HasSubstr("@claims.tenant"));
    EXPECT_THAT(
        ReadConfig()["entities"][flag]["permissions"][0]["actions"][2].dump(),
        Not(HasSubstr("include")));
  }
}

TEST_F(ConfigEditTest, ReportsWidenedAccess) {
  RunCommand({"init"});
  RunCommand({"add", "p", "-s", "people", "--permissions", "authenticated:read",
              "--fields.include", "id", "--policy-database", "tenant eq 1"});
  const auto run_update = [&](const char* permissions, const char* flag,
                              const char* value) {
    return RunCommand(
        {"update", "p", "--permissions", permissions, flag, value});
  };
  EXPECT_THAT(run_update("authenticated:read", "--fields.include", "id,name"),
              HasSubstr(R"(may read the column "name")"));
  EXPECT_THAT(run_update("authenticated:read", "--policy-database",
                         "tenant eq 1 and (id gt 0)"),
              Not(HasSubstr("widens")));
  EXPECT_THAT(run_update("authenticated:read", "--policy-database",
                         "tenant eq 1 and id gt 0 or id eq 5"),
              HasSubstr(R"(rows outside the rule "tenant eq 1")"));
  EXPECT_THAT(run_update("support:read", "--fields.exclude", "name"),
              HasSubstr(R"("support" may read rows outside)"));
  EXPECT_THAT(RunCommand({"configure", "--runtime.mcp.mode", "full_access"}),
              HasSubstr("runtime.mcp.mode: full_access instead of safe"));
  EXPECT_THAT(RunCommand({"configure", "--runtime.mcp.dml-tools.delete-record",
                          "false"}),
              Not(HasSubstr("widens")));
  EXPECT_THAT(
      RunCommand({"configure", "--runtime.mcp.dml-tools.enabled", "true"}),
      HasSubstr("delete-record: enabled"));
}

}  // namespace
}  // namespace postern::test
