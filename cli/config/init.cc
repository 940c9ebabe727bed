#include "cli/config/init.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "cli/config/catalogs.h"
#include "cli/config/config_file.h"
#include "cli/config/draft.h"
#include "cli/config/flag_values.h"
#include "common/base/status_macros.h"
#include "common/base/unicode_escape.h"
#include "common/config/loader/flags.h"
#include "common/config/loader/loader.h"
#include "policy-service/model/catalog_index.h"

namespace postern::cli {
namespace {

// A flag that sets one config key.
struct Setting {
  const char* flag;
  const char* json_pointer;
  const char* value_name;
  const char* help;
};

constexpr Setting kSettings[] = {
    {"--database-type", "/data-source/database-type", "TYPE",
     "Only postgresql"},
    {"--connection-string", "/data-source/connection-string", "DSN",
     "By default @env('POSTERN_DSN'), which keeps the password out of the "
     "file"},
    {"--host-mode", "/runtime/host/mode", "MODE", "production or development"},
    {"--auth.provider", "/runtime/host/authentication/provider", "NAME",
     "Such as EntraID or Custom"},
    {"--auth.audience", "/runtime/host/authentication/jwt/audience", "NAME",
     "The audience of tokens"},
    {"--auth.issuer", "/runtime/host/authentication/jwt/issuer", "URL",
     "Their OpenID Connect issuer"},
    {"--mcp.enabled", "/runtime/mcp/enabled", "BOOL", "Whether MCP is served"},
    {"--mcp.path", "/runtime/mcp/path", "PATH", "Its HTTP path"},
    {"--rest.enabled", "/runtime/rest/enabled", "BOOL",
     "Kept for Data API builder"},
    {"--graphql.enabled", "/runtime/graphql/enabled", "BOOL",
     "Kept for Data API builder"}};

struct InitFlags {
  std::string file = config::kDefaultFile;
  std::map<std::string, std::string> values;  // Keyed by flag name.
  bool from_database = false;
  std::string role = "reader";
};

void PrintList(absl::string_view heading,
               const std::vector<std::string>& names) {
  if (!names.empty()) absl::PrintF("%s:\n", heading);
  for (const std::string& name : names)
    absl::PrintF("  %s\n", EscapeInvisibleCharacters(name, " "));
}

absl::Status RunInit(const InitFlags& flags) {
  OrderedJson json;
  json["data-source"] = {{"database-type", "postgresql"},
                         {"connection-string",
                          absl::StrCat("@env('", config::kDsnVariable, "')")}};
  json["runtime"]["mcp"]["mode"] = "safe";
  for (const Setting& setting : kSettings) {
    const std::string& value = flags.values.at(setting.flag);
    if (!value.empty())
      json[OrderedJson::json_pointer(setting.json_pointer)] =
          absl::string_view(setting.value_name) == "BOOL" ? ParseScalar(value)
                                                          : OrderedJson(value);
  }
  Draft draft;
  if (flags.from_database) {
    ASSIGN_OR_RETURN(const config::Config config,
                     LoadConfigFromJson(flags.file, json));
    ASSIGN_OR_RETURN(const auto catalogs, ReadCatalogs(config));
    draft = DraftEntities(
        policy::CatalogIndex(catalogs.at(config::kDefaultProvider)),
        flags.role);
    json["runtime"]["mcp"]["sql-tools"] = true;
    json["runtime"]["roles"][flags.role] = OrderedJson::object();
  }
  json["entities"] = draft.entities;
  RETURN_IF_ERROR(CreateConfig(flags.file, json));

  if (!flags.from_database) {
    absl::PrintF(
        "Wrote %s. Add a table with: postern add NAME --source TABLE "
        "--permissions ROLE:read\n",
        flags.file);
    return absl::OkStatus();
  }
  absl::PrintF(
      "Wrote %s. The role \"%s\" may read %d tables and views, and write "
      "none.\n",
      flags.file, flags.role, draft.entities.size());
  PrintList(
      "The login would bypass row security through these, so they are left out "
      "(see \"bypass-row-security\")",
      draft.bypassing_relations);
  PrintList("These columns look sensitive, and are left out",
            draft.excluded_columns);
  absl::PrintF(
      "Only names were judged, so read the file. `postern validate` shows who "
      "may do what.\n");
  return absl::OkStatus();
}

}  // namespace

void AddInitCommand(Command& program) {
  const auto flags = std::make_shared<InitFlags>();
  Command command = program.AddSubcommand("init", "Write a new config");
  command.AddOption("-c,--config", "FILE", flags->file, "The file to write");
  command.AddFlag("--from-database", flags->from_database,
                  "Draft read-only entities from the live schema");
  command.AddOption("--role", "NAME", flags->role,
                    "The role that may read those");
  for (const Setting& setting : kSettings)
    command.AddOption(setting.flag, setting.value_name,
                      flags->values[setting.flag], setting.help);
  command.AddExamples(
      "POSTERN_DSN=postgres://app@localhost/shop postern init "
      "--from-database\npostern init --connection-string \"@env('SHOP_DSN')\"");
  command.SetAction([flags] { return RunInit(*flags); });
}

}  // namespace postern::cli
