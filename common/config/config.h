#ifndef POSTERN_COMMON_CONFIG_CONFIG_H_
#define POSTERN_COMMON_CONFIG_CONFIG_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/limits.h"
#include "common/config/tool_id.h"

// The parsed form of dab-config.json. Each service reads the fields that it
// needs. docs/config.md describes the file.
namespace postern::config {

// From the strictest to the most permissive.
enum class Mode : uint8_t { kReadOnly, kSafe, kDeleteSafe, kFullAccess };

// Returns the mode names used in config files and flags, in enum order.
absl::Span<const absl::string_view> GetModeNames();
absl::string_view GetModeName(Mode mode);

// The approval channel for a write, from the least strict to the strictest.
enum class Approval : uint8_t { kClient, kConsole, kSecondPerson };

absl::Span<const absl::string_view> GetApprovalNames();
absl::string_view GetApprovalName(Approval approval);

enum class Action : uint8_t { kCreate, kRead, kUpdate, kDelete, kExecute };

// Returns the action names, in enum order.
absl::Span<const absl::string_view> GetActionNames();
absl::string_view GetActionName(Action action);

using Actions = std::set<Action>;

inline constexpr char kAnonymousRole[] = "anonymous";
inline constexpr char kAuthenticatedRole[] = "authenticated";

// The name of the root config file's data source.
inline constexpr char kDefaultProvider[] = "default";

struct Limits {
  int64_t statement_timeout_ms = 30000;
  int64_t max_response_kb = 16384;
  int64_t max_affected_rows = 10000;
  int64_t approval_seconds = kMaxApprovalSeconds;
  // Per-principal limits.
  int64_t calls_per_second = 1000;
  int64_t max_pending_approvals = 20;
  int64_t concurrent_calls = 256;
};

// A member of runtime.roles. Each key that it omits, except `groups` and
// `priority`, holds the inherited value.
struct Role {
  std::string name;  // In lower case.
  std::optional<Mode> mode;
  Limits limits;
  // A token with any of these groups has the role.
  std::vector<std::string> groups;
  std::string database_role;
  // Keyed by lower-case name. Each value is a literal or "@claims.NAME".
  std::map<std::string, std::string> settings;
  std::optional<Approval> approval;
  // Of a token's roles, only those with the highest priority are candidates.
  int64_t priority = 0;
};

enum class Mask : uint8_t { kEmail, kLast4, kRedact };

// Returns the mask names, in enum order.
absl::Span<const absl::string_view> GetMaskNames();

// The field and row restrictions on one action of a role.
struct Grant {
  // Column names. Without `include`, all columns are included.
  std::optional<std::vector<std::string>> include;
  std::vector<std::string> exclude;
  // The columns that "include" lists explicitly, whether or not it also has
  // "*".
  std::vector<std::string> named_columns;
  // Applied only to reads. For a write, they mark the columns as protected.
  std::map<std::string, Mask> masks;
  // Filters that must all hold; empty for all rows.
  std::vector<std::string> row_rules;
  // If not empty, the reason that a configured restriction cannot be enforced.
  // The entity is then disabled for the role.
  std::string error;

  bool has_field_rule() const {
    return include.has_value() || !exclude.empty() || !masks.empty();
  }
  bool operator==(const Grant&) const = default;
};

using Grants = std::map<Action, Grant>;
// By lower-case role name.
using Permissions = std::map<std::string, Grants>;

// Returns the entry of `role`, else that of "authenticated", else that of
// "anonymous", or null. "anonymous" inherits nothing.
template <typename Value>
const Value* FindOwnOrInherited(
    const std::map<std::string, Value>& values_by_role,
    const std::string& role) {
  auto it = values_by_role.find(role);
  if (it == values_by_role.end() && role != kAnonymousRole)
    it = values_by_role.find(kAuthenticatedRole);
  if (it == values_by_role.end()) it = values_by_role.find(kAnonymousRole);
  return it == values_by_role.end() ? nullptr : &it->second;
}

// The configured metadata of a routine parameter.
struct Parameter {
  std::string name;
  std::string description;
  bool required = true;
  std::string default_json;  // Empty if there is no default.
};

// The alias and description of an entity's column.
struct Field {
  std::string column;
  std::string alias;  // Empty to use the column name.
  std::string description;
};

struct Entity {
  std::string name;
  std::string provider;
  std::string description;
  std::string schema;  // Empty to resolve `object` by the search path.
  std::string object;
  bool is_routine = false;
  bool enabled = true;
  // Whether a foreign key action may change rows that the role could not.
  bool allows_cascade = false;
  // Whether a role without a row rule may use the entity although PostgreSQL
  // would not apply its row-level security.
  bool bypasses_row_security = false;
  std::vector<Field> fields;
  std::vector<std::string> key_columns;  // Empty to use the catalog's key.
  std::vector<Parameter> parameters;
  std::string custom_tool;  // Empty if it has no custom tool.
  Permissions permissions;
  std::string source_location;  // "FILE:LINE".
};

// One member of "autoentities".
struct EntityPattern {
  std::string key;
  // LIKE patterns over "schema.table".
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  // The template for matched entities. Its name may contain {schema} and
  // {object}.
  Entity prototype;
};

struct ApiKey {
  std::string name;
  std::string role;
  std::string claims_json;  // May be empty.
};

// Authentication settings for HTTP callers.
struct Authentication {
  std::string provider;
  std::string issuer;
  std::string audience;
  std::string roles_path = "roles";
  // By the key's SHA-256, in lower-case hex.
  std::map<std::string, ApiKey> api_keys;
};

struct Console {
  std::string public_url;
  // Empty if users log in with a local login link.
  std::string client_id;
  std::string client_secret;
  std::vector<std::string> scopes = {"openid", "email", "profile"};
  std::vector<std::string> auditor_roles = {"auditor"};
  std::vector<std::string> approver_roles = {"approver"};
};

struct Audit {
  std::string connection_string;  // Empty for the embedded store.
  int64_t retention_days = 0;     // Zero disables deletion.
  std::string hash_key;           // Empty if values are logged unhashed.
  Console console;
};

// The flags that override a file. Each may be empty.
struct Overrides {
  std::string mode;
  std::string approval;
};

// Each member's default is the value used when the file omits the key.
struct Config {
  // The config file's path, if any, and the overriding flags.
  std::string path;
  Overrides overrides;
  // The policy JSON stored in the audit log, without secrets, and its SHA-256.
  std::string rules_json;
  std::string digest;
  // Equal in all services that read the same files. It hashes connection
  // strings and ".env", so it must not be disclosed.
  std::string version;
  // Warnings for the operator about ignored input.
  std::vector<std::string> warnings;

  // By provider. Each may still hold @env('NAME') where the variable is not set
  // in this process.
  std::map<std::string, std::string> connection_strings;
  // By provider: "env:NAME" or "inline".
  std::map<std::string, std::string> connection_origins;
  // The variables that ".env" defines; nullopt if the file does not exist.
  std::optional<std::vector<std::string>> env_file_variable_names;

  // True without a config file: every object that the database user can access
  // is an entity.
  bool exposes_whole_database = false;
  std::vector<Entity> entities;
  std::vector<EntityPattern> entity_patterns;

  bool mcp_enabled = true;
  std::string mcp_path = "/mcp";
  std::string instructions;
  std::vector<std::string> allowed_hosts;
  std::string public_url;
  std::vector<std::string> scopes;
  Authentication authentication;
  bool is_development_mode = false;

  bool typed_tools_enabled = true;
  // Individually disabled tools. Their operations are also denied in SQL.
  std::set<ToolId> disabled_typed_tools;
  std::set<ToolId> enabled_sql_tools;
  bool render_json = false;
  // The configured directory, and each query's JSON keyed by id.
  std::string query_library;
  std::map<std::string, std::string> queries;
  // If true, a write to a field that cannot be set fails. If false, the field
  // is ignored.
  bool strict_bodies = true;
  std::optional<int64_t> aggregate_timeout_ms;
  std::vector<std::string> allowed_functions;

  Mode mode = Mode::kSafe;
  bool has_explicit_mode = false;  // Whether the file sets `mode`.
  Approval approval = Approval::kClient;
  Audit audit;
  Limits limits;
  ServerLimits server_limits;
  // Sorted by name, as are a file's entities and patterns.
  std::vector<Role> roles;
  // Has a key for each role that the config references, and for "anonymous" and
  // "authenticated". The value is the other roles whose permissions are a
  // superset of that role's. See OrderRoles().
  std::map<std::string, std::set<std::string>> wider_roles;

  int64_t default_page_size = 100;
  int64_t max_page_size = 100000;

  // Returns true if the built-in `tool` is enabled.
  bool IsToolEnabled(ToolId tool) const;
  // Returns true if an unauthenticated caller may use any entity.
  bool HasAnonymousGrant() const;

  bool RequiresConsoleApproval() const;

  // These take a lower-case role name. A role that is not among `roles` has the
  // mode and limits of "authenticated", whose permissions it inherits.
  const Role* FindRole(const std::string& role) const;
  Mode GetRoleMode(const std::string& role) const;
  Approval GetRoleApproval(const std::string& role) const;
  const Limits& GetRoleLimits(const std::string& role) const;
  // Returns the entry with the database role and settings of `role`, or null if
  // it runs as the connection's user.
  const Role* FindDatabaseIdentity(const std::string& role) const;
};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_CONFIG_H_
