#include "common/config/loader/runtime_reader.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/base/address.h"
#include "common/base/limits.h"
#include "common/config/config.h"
#include "common/config/limit_keys.h"
#include "common/config/loader/node.h"
#include "common/config/tool_id.h"

namespace postern::config {
namespace {

constexpr int64_t kMaxAggregateSeconds = 600;
constexpr size_t kSha256HexDigits = 64;

// Reports each key of `node` other than "enabled" and the config keys of
// the tools of `family`.
void ExpectToolKeys(const Node& node, ToolFamily family) {
  if (!node.is_object()) return;
  std::vector<std::string> keys = {"enabled"};
  for (const ToolId tool : ListToolIds(family))
    keys.push_back(GetToolKey(tool));
  node.ExpectKeys(std::vector<absl::string_view>(keys.begin(), keys.end()));
}

std::optional<Mode> ReadMode(const Node& node) {
  const std::optional<size_t> index = node.ReadChoice(GetModeNames());
  if (!index.has_value()) return std::nullopt;
  return static_cast<Mode>(*index);
}

std::optional<Approval> ReadApproval(const Node& node) {
  const std::optional<size_t> index = node.ReadChoice(GetApprovalNames());
  if (!index.has_value()) return std::nullopt;
  return static_cast<Approval>(*index);
}

// `server` is null for a role's limits.
Limits ReadLimits(const Node& node, Limits limits,
                  ServerLimits* server = nullptr) {
  std::vector<absl::string_view> keys;
  for (const auto& [key, value, max_value] : kRoleLimitKeys) {
    keys.push_back(key);
    limits.*value = node[key].ReadInteger(limits.*value, 1, max_value);
  }
  for (const auto& [key, value] : kServerLimitKeys) {
    if (server == nullptr) break;
    keys.push_back(key);
    server->*value =
        node[key].ReadInteger(server->*value, 1, kMaxServerLimits.*value);
  }
  node.ExpectKeys(keys);
  return limits;
}

// Reads a boolean, or the "enabled" member of an object.
bool ReadEnabledFlag(const Node& node, bool fallback) {
  return (node.is_object() ? node["enabled"] : node).ReadBool(fallback);
}

void ReadToolFlags(const Node& mcp, Config& config) {
  const Node dml_tools = mcp["dml-tools"];
  config.typed_tools_enabled = ReadEnabledFlag(dml_tools, true);
  ExpectToolKeys(dml_tools, ToolFamily::kTyped);
  for (const ToolId id : ListToolIds(ToolFamily::kTyped)) {
    const Node tool = dml_tools[GetToolKey(id)];
    if (tool.is_object() && id == ToolId::kAggregateRecords) {
      tool.ExpectKeys({"enabled", "query-timeout"});
    } else if (tool.is_object()) {
      tool.ExpectKeys({"enabled"});
    }
    if (!ReadEnabledFlag(tool, true)) config.disabled_typed_tools.insert(id);
  }
  if (const Node timeout = dml_tools["aggregate-records"]["query-timeout"];
      timeout.is_present()) {
    config.aggregate_timeout_ms =
        1000 * timeout.ReadInteger(1, 1, kMaxAggregateSeconds);
  }

  const Node sql = mcp["sql-tools"];
  ExpectToolKeys(sql, ToolFamily::kSql);
  if (!ReadEnabledFlag(sql, sql.is_object())) return;
  for (const ToolId id : ListToolIds(ToolFamily::kSql)) {
    if (sql[GetToolKey(id)].ReadBool(true)) config.enabled_sql_tools.insert(id);
  }
}

// Reads a string that must be valid inside a quoted HTTP header value.
std::string ReadHeaderToken(const Node& node) {
  std::string token = node.ReadString();
  if (!std::ranges::all_of(token, [](char c) {
        return absl::ascii_isgraph(c) && c != '"' && c != '\\';
      })) {
    node.ReportError("Use only ASCII, without spaces, quotes or backslashes.");
  }
  return token;
}

void ReadMcp(const Node& mcp, Config& config) {
  config.mcp_enabled = ReadEnabledFlag(mcp, true);
  if (!mcp.is_object()) return;
  mcp.ExpectKeys({"enabled", "path", "description", "allowed-hosts",
                  "dml-tools", "mode", "approval", "public-url", "scopes",
                  "sql-tools", "render", "query-library", "allowed-functions"});
  if (mcp["path"].is_present()) config.mcp_path = ReadHeaderToken(mcp["path"]);
  if (!config.mcp_path.starts_with('/'))
    mcp["path"].ReportError("Start it with /.");
  config.instructions = mcp["description"].ReadUncheckedString();
  config.allowed_hosts = mcp["allowed-hosts"].ReadStrings();
  for (const Node& scope : mcp["scopes"].GetItems()) {
    scope.ReadRequiredString();
    config.scopes.push_back(ReadHeaderToken(scope));
  }
  config.public_url = ReadHeaderToken(mcp["public-url"]);
  if (const std::optional<Url> url = SplitUrl(config.public_url)) {
    config.allowed_hosts.emplace_back(GetHost(url->authority));
  } else if (!config.public_url.empty()) {
    mcp["public-url"].ReportError(
        "Expected a URL, such as https://example.com/mcp.");
  }
  config.has_explicit_mode = mcp["mode"].is_present();
  config.mode = ReadMode(mcp["mode"]).value_or(config.mode);
  config.approval = ReadApproval(mcp["approval"]).value_or(config.approval);
  config.render_json = mcp["render"].ReadChoice({"json", "markdown"}) == 0;
  config.allowed_functions = mcp["allowed-functions"].ReadStrings();
  config.query_library = mcp["query-library"].ReadString();
  ReadToolFlags(mcp, config);
}

void ReadApiKey(const Node& node, Authentication& authentication) {
  node.ExpectKeys({"name", "role", "sha256", "claims"});
  const ApiKey key{
      node["name"].ReadRequiredString(),
      absl::AsciiStrToLower(node["role"].ReadRequiredString()),
      node["claims"].GetMembers().empty() ? "" : node["claims"].ReadJsonText()};
  const std::string hash = absl::AsciiStrToLower(node["sha256"].ReadString());
  if (hash.size() != kSha256HexDigits ||
      !std::ranges::all_of(hash, absl::ascii_isxdigit)) {
    node["sha256"].ReportError(
        "Expected the key's SHA-256 in hex, as `postern api-key` prints it.");
  } else if (!authentication.api_keys.emplace(hash, key).second) {
    node["sha256"].ReportError("Duplicate API key hash.");
  }
}

Authentication ReadAuthentication(const Node& node) {
  node.ExpectKeys({"provider", "jwt", "api-keys"});
  const Node jwt = node["jwt"];
  jwt.ExpectKeys({"audience", "issuer", "roles-path"});
  Authentication authentication{.issuer = jwt["issuer"].ReadString(),
                                .audience = jwt["audience"].ReadString()};
  authentication.provider = node["provider"].ReadString(
      authentication.issuer.empty() ? "Unauthenticated" : "Custom");
  if (jwt["roles-path"].is_present())
    authentication.roles_path = jwt["roles-path"].ReadRequiredString();
  for (const Node& key : node["api-keys"].GetItems())
    ReadApiKey(key, authentication);
  return authentication;
}

void ReadHost(const Node& host, Config& config) {
  host.ExpectKeys({"mode", "authentication", "max-response-size-mb", "cors"});
  config.is_development_mode =
      host["mode"].ReadChoice({"development", "production"}) == 0;
  config.authentication = ReadAuthentication(host["authentication"]);
}

// If both keys limit the response size, the lower one applies.
void ReadServerLimits(const Node& runtime, Config& config) {
  const int64_t host_mb =
      runtime["host"]["max-response-size-mb"].ReadInteger(-1, -1, kMaxInt32);
  const int64_t host_kb =
      host_mb > 0 ? std::min(host_mb << 10, kMaxResponseKb) : kMaxResponseKb;
  Limits& limits = config.limits;
  if (host_mb > 0) limits.max_response_kb = host_kb;
  limits = ReadLimits(runtime["limits"], limits, &config.server_limits);
  limits.max_response_kb = std::min(limits.max_response_kb, host_kb);
}

Console ReadConsole(const Node& node) {
  node.ExpectKeys({"public-url", "client-id", "client-secret", "scopes",
                   "auditor-roles", "approver-roles"});
  Console console{ReadHeaderToken(node["public-url"]),
                  node["client-id"].ReadString(),
                  node["client-secret"].ReadUncheckedString()};
  if (!console.public_url.empty() && !SplitUrl(console.public_url).has_value())
    node["public-url"].ReportError(
        "Expected a URL, such as https://audit.example.com.");
  for (const auto& [key, list] :
       {std::pair("scopes", &console.scopes),
        std::pair("auditor-roles", &console.auditor_roles),
        std::pair("approver-roles", &console.approver_roles)}) {
    if (node[key].is_present()) *list = node[key].ReadStrings();
  }
  return console;
}

Audit ReadAudit(const Node& node) {
  constexpr size_t kMinHashKeyLength = 16;
  constexpr int64_t kMaxRetentionDays = 36500;
  node.ExpectKeys(
      {"connection-string", "retention-days", "hash-key", "console"});
  Audit audit{node["connection-string"].ReadUncheckedString(),
              node["retention-days"].ReadInteger(0, 1, kMaxRetentionDays),
              node["hash-key"].ReadString(), ReadConsole(node["console"])};
  if (node["connection-string"].is_present() && audit.connection_string.empty())
    node["connection-string"].ReportError("A value is required.");
  if (node["hash-key"].is_present() &&
      audit.hash_key.size() < kMinHashKeyLength)
    node["hash-key"].ReportError("Give a secret of at least 16 characters.");
  return audit;
}

void ReadPagination(const Node& node, Config& config) {
  node.ExpectKeys({"default-page-size", "max-page-size", "next-link-relative"});
  const auto read_page_size = [&](absl::string_view key, int64_t fallback,
                                  int64_t max) {
    const int64_t size =
        node[key].ReadInteger(std::min(fallback, max), -1, max);
    if (size == 0) node[key].ReportError("Use -1 for the maximum, not 0.");
    return size == -1 ? max : size;
  };
  config.max_page_size =
      read_page_size("max-page-size", config.max_page_size, kMaxInt32);
  config.default_page_size = read_page_size(
      "default-page-size", config.default_page_size, config.max_page_size);
}

void ReadSettings(const Node& node, Role& role) {
  std::set<std::string> names;
  for (const auto& [key, value] : node.GetMembers()) {
    const std::string name = absl::AsciiStrToLower(key);
    const std::string text = value.ReadScalarText();
    if (!absl::StrContains(name, '.') || name == "request.jwt.claims") {
      value.ReportError(
          "Only settings of your own can be set, such as \"app.tenant\".");
    } else if (!names.insert(name).second) {
      value.ReportError(
          "Setting names ignore case, so this one is a duplicate.");
    } else if (!value.is_present() || value.is_object() || value.is_array() ||
               (text.empty() && !value.GetFirstVariable().empty())) {
      value.ReportError("A text, a number or \"@claims.NAME\" is required.");
    } else if (absl::StrContains(absl::AsciiStrToLower(text), "@claim") &&
               !text.starts_with("@claims.")) {
      value.ReportError(
          "A claim must be the whole value, as \"@claims.NAME\".");
    }
    role.settings[name] = text;
  }
}

// Returns the values of the keys that the role `name` omits. Only the database
// role and the settings are inherited from "anonymous".
Role GetInheritedRole(const std::string& name, const Config& config) {
  Role role{.name = name, .limits = config.limits};
  if (const Role* parent = config.FindRole(kAuthenticatedRole)) {
    role.mode = parent->mode;
    role.approval = parent->approval;
    role.limits = parent->limits;
  }
  if (const Role* identity = config.FindDatabaseIdentity(name)) {
    role.database_role = identity->database_role;
    role.settings = identity->settings;
  }
  return role;
}

void ReadRole(const std::string& name, const Node& node, Config& config) {
  node.ExpectKeys({"mode", "limits", "groups", "approval", "settings",
                   "database-role", "priority"});
  if (config.FindRole(name) != nullptr)
    node.ReportError(
        "Role names ignore case, so this role name is a duplicate.");
  if (absl::StrContains(name, "@env("))
    node.ReportError("A key cannot hold a variable. Write the role's name.");
  Role role = GetInheritedRole(name, config);
  if (node["mode"].is_present()) role.mode = ReadMode(node["mode"]);
  if (node["approval"].is_present())
    role.approval = ReadApproval(node["approval"]);
  if (node["database-role"].is_present())
    role.database_role = node["database-role"].ReadRequiredString();
  role.limits = ReadLimits(node["limits"], role.limits);
  role.priority = node["priority"].ReadInteger(0, -kMaxInt32, kMaxInt32);
  role.groups = node["groups"].ReadStrings();
  if (name == kAuthenticatedRole && !role.groups.empty()) {
    node["groups"].ReportError(
        "Every valid token holds \"authenticated\". Give the groups, and the "
        "permissions, to a role of another name.");
  }
  ReadSettings(node["settings"], role);
  config.roles.push_back(std::move(role));
}

void ReadRoles(const Node& node, Config& config) {
  std::vector<std::pair<std::string, Node>> members = node.GetMembers();
  for (auto& [name, member] : members) absl::AsciiStrToLower(&name);
  // Read each role after the roles that it inherits from.
  std::ranges::stable_sort(members, {}, [](const auto& member) {
    return std::pair(member.first != kAnonymousRole,
                     member.first != kAuthenticatedRole);
  });
  for (const auto& [name, member] : members) ReadRole(name, member, config);
  std::ranges::stable_sort(config.roles, {}, &Role::name);
}

}  // namespace

void ReadRuntime(const Node& runtime, Config& config) {
  runtime.ExpectKeys({"mcp", "host", "pagination", "roles", "limits", "audit",
                      "rest", "graphql", "base-route", "cache", "health",
                      "telemetry", "compression", "embeddings"});
  ReadMcp(runtime["mcp"], config);
  ReadHost(runtime["host"], config);
  ReadPagination(runtime["pagination"], config);
  ReadServerLimits(runtime, config);
  ReadRoles(runtime["roles"], config);
  config.strict_bodies = runtime["rest"]["request-body-strict"].ReadBool(true);
  config.audit = ReadAudit(runtime["audit"]);
}

}  // namespace postern::config
