#include "tests/support/gateway_with_policy.h"

#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/json/json.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"

namespace postern::test {

GatewayWithPolicy::GatewayWithPolicy(
    const Database& database, const std::map<std::string, std::string>& actions,
    const Json& runtime, const Json& entity_members) {
  Json entities = Json::object();
  for (const auto& [name, action_list] : actions) {
    entities[name] = {
        {"source",
         {{"object", name},
          {"type", absl::StrContains(action_list, "execute")
                       ? "stored-procedure"
                       : "table"}}},
        {"permissions",
         {{{"role", "authenticated"},
           {"actions", Json::parse(absl::StrCat("[", action_list, "]"))}}}}};
  }
  entities.merge_patch(entity_members);
  Json settings = Json::parse(
      absl::StrCat("{", issuer_.BuildHostConfig(),
                   R"(, "mcp": {"mode": "full_access", "sql-tools": true}})"));
  settings.merge_patch(runtime);
  url =
      gateway_
          .emplace(BuildConfigJson(database, settings.dump(), entities.dump()))
          .url;
  token = issuer_.IssueToken({{"tenant", 1}});
}

}  // namespace postern::test
