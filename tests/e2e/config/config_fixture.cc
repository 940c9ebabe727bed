#include "tests/e2e/config/config_fixture.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/json/json.h"
#include "gtest/gtest.h"
#include "tests/support/gateway.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {

ConfigFixture::ConfigFixture()
    : database_(R"(
  CREATE TABLE people (id int PRIMARY KEY, tenant int, name text, email text, ssn text);
  INSERT INTO people VALUES (1, 1, 'ann', 'ann@example.com', '111'),
                            (2, 2, 'bob', 'bob@example.com', '222'))") {}

Json ConfigFixture::MakeConfig(const std::string& patch) const {
  Json config = Json::parse(BuildConfigJson(
      database_,
      absl::StrCat("{", issuer_.BuildHostConfig(),
                   R"(, "mcp": {"mode": "full_access", "sql-tools": true}})"),
      "{}"));
  config.merge_patch(Json::parse(absl::StrCat("{", patch, "}")));
  return config;
}

std::string ConfigFixture::MakeEntity(const std::string& source,
                                      const std::string& permissions) {
  return absl::StrCat("\"", source, R"(": {"source": ")", source,
                      R"(", "permissions": [)", permissions, "]}");
}

std::string ConfigFixture::MakeEntityWithActions(const std::string& source,
                                                 const std::string& actions) {
  return MakeEntity(
      source,
      absl::StrCat(R"({"role": "authenticated", "actions": [)", actions, "]}"));
}

McpClient ConfigFixture::StartGateway(const std::string& patch,
                                      const StringList& flags) {
  gateway_.emplace(MakeConfig(patch).dump(), flags);
  return MakeClient(R"({"tenant": 1})");
}

McpClient ConfigFixture::MakeClient(const std::string& claims) const {
  return gateway_->CloneWithToken(issuer_.IssueToken(Json::parse(claims)));
}

std::string ConfigFixture::RunValidateCommand(
    const std::string& patch, int exit_code,
    const StringList& environment) const {
  Process process({kPosternPath, "validate", "-c",
                   directory_.Write("c.json", MakeConfig(patch).dump())},
                  environment);
  EXPECT_EQ(process.Wait(), exit_code) << process.output() << patch;
  return process.output();
}

std::string ConfigFixture::ReadIds(const McpClient& client,
                                   const std::string& entity) {
  const ToolReply reply = client.Call("read_records", {{"entity", entity}});
  if (!reply.ok()) return reply.error_type();
  std::vector<int> ids;
  for (const Json& row : reply.rows()) ids.push_back(row["id"]);
  return absl::StrJoin(ids, ",");
}

}  // namespace postern::test
