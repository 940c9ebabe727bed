#include "common/config/widening.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/grants.h"
#include "common/config/limit_keys.h"
#include "common/config/role_order.h"
#include "common/config/tool_id.h"

namespace postern::config {
namespace {

using Strings = std::vector<std::string>;

bool HasSameSource(const Entity& first, const Entity& second) {
  return std::tie(first.provider, first.schema, first.object) ==
         std::tie(second.provider, second.schema, second.object);
}

// Lists the columns that lose write protection: a masked column that a write
// action lists, or a key or identity column that it lists in addition to "*".
std::vector<std::string> ListUnprotectedColumns(const Grants& before,
                                                const Grants& after) {
  std::vector<std::string> phrases;
  const auto read_entry = after.find(Action::kRead);
  for (const Action action : {Action::kCreate, Action::kUpdate}) {
    if (!after.contains(action)) continue;
    const Grant& grant = after.at(action);
    const Grant old_grant =
        before.contains(action) ? before.at(action) : Grant();
    for (const std::string& column : grant.named_columns) {
      const bool was_named =
          std::ranges::count(old_grant.named_columns, column) > 0;
      const bool is_masked = read_entry != after.end() &&
                             read_entry->second.masks.contains(column);
      if ((is_masked && !was_named) ||
          (!grant.include.has_value() &&
           (!was_named || old_grant.include.has_value()))) {
        phrases.push_back(
            absl::StrCat(GetActionName(action), " the column ", Quote(column),
                         " even if it is masked, a key or an identity"));
      }
    }
  }
  return phrases;
}

// Returns true if a row rule of `before` contains a name that is a new alias in
// `after`.
bool UsesAliasInRowRule(const Entity& before, const Entity& after) {
  for (const Field& field : after.fields) {
    if (field.alias.empty() ||
        std::ranges::any_of(before.fields, [&](const Field& old_field) {
          return old_field.column == field.column &&
                 old_field.alias == field.alias;
        }))
      continue;
    for (const auto& [role, grants] : before.permissions) {
      for (const auto& [action, grant] : grants) {
        for (const std::string& rule : grant.row_rules) {
          if (absl::StrContains(rule, field.alias)) return true;
        }
      }
    }
  }
  return false;
}

// Collects the differences between two configs.
class ConfigComparator {
 public:
  ConfigComparator(const Config& before, const Config& after)
      : before_(before), after_(after) {}

  void CompareRuntime() {
    CompareTools();
    CompareAuthentication();
    CompareRoleSettings("");
    std::set<std::string> roles;
    for (const Config* config : {&before_, &after_}) {
      for (const Role& role : config->roles) roles.insert(role.name);
    }
    for (const std::string& role : roles) {
      CompareRoleSettings(role);
      CompareRoleIdentity(role);
    }
    for (const auto& [key, value] : kServerLimitKeys) {
      CompareLimit(absl::StrCat("runtime.limits.", key),
                   before_.server_limits.*value, after_.server_limits.*value);
    }
    CompareLimit("runtime.pagination.max-page-size", before_.max_page_size,
                 after_.max_page_size);
    AddWideningIf(after_.is_development_mode && !before_.is_development_mode,
                  "runtime.host.mode",
                  "callers see PostgreSQL's error messages");
    AddWideningIf(before_.strict_bodies && !after_.strict_bodies,
                  "runtime.rest.request-body-strict",
                  "a write drops the fields that it cannot set");
    AddWideningIf(
        !before_.audit.hash_key.empty() && after_.audit.hash_key.empty(),
        "runtime.audit.hash-key", "values are logged as they are");
  }

  void CompareEntities() {
    for (const auto& [provider, text] : after_.connection_strings) {
      const auto old_entry = before_.connection_strings.find(provider);
      AddWideningIf(old_entry != before_.connection_strings.end() &&
                        old_entry->second != text,
                    "data-source.connection-string",
                    "the rules apply to another database or login");
    }
    for (const Entity& entity : after_.entities) {
      const auto old_entry =
          std::ranges::find(before_.entities, entity.name, &Entity::name);
      const bool is_same_source = old_entry != before_.entities.end() &&
                                  HasSameSource(*old_entry, entity);
      CompareEntity("entities." + entity.name,
                    is_same_source ? *old_entry : Entity(), entity);
    }
  }

  void ComparePatterns() {
    if (after_.entity_patterns.empty()) return;
    for (const Entity& entity : before_.entities) {
      AddWideningIf(std::ranges::none_of(after_.entities,
                                         [&](const Entity& other) {
                                           return HasSameSource(entity, other);
                                         }),
                    "entities." + entity.name,
                    "autoentities may serve its former source");
    }
    for (const EntityPattern& pattern : before_.entity_patterns) {
      AddWideningIf(std::ranges::count(after_.entity_patterns, pattern.key,
                                       &EntityPattern::key) == 0,
                    "autoentities." + pattern.key,
                    "does not restrict the other patterns");
    }
    for (const EntityPattern& pattern : after_.entity_patterns) {
      const std::string key = "autoentities." + pattern.key;
      const auto old_entry = std::ranges::find_if(
          before_.entity_patterns, [&](const EntityPattern& other) {
            return other.key == pattern.key &&
                   other.prototype.provider == pattern.prototype.provider;
          });
      if (old_entry == before_.entity_patterns.end()) {
        CompareEntity(key, Entity(), pattern.prototype);
        continue;
      }
      CompareEntity(key, old_entry->prototype, pattern.prototype);
      CompareLists(key + ".patterns.include", old_entry->include,
                   pattern.include, "matches ");
      CompareLists(key + ".patterns.exclude", pattern.exclude,
                   old_entry->exclude, "does not exclude ");
    }
  }

  Strings TakeLines() && { return std::move(lines_); }

 private:
  void AddWideningIf(bool is_wider, absl::string_view key,
                     absl::string_view effect) {
    if (is_wider) lines_.push_back(absl::StrCat(key, ": ", effect));
  }

  // Adds a line for each item of `items` that `baseline` lacks.
  void CompareLists(absl::string_view key, const Strings& baseline,
                    const Strings& items, absl::string_view verb) {
    for (const std::string& item : items) {
      AddWideningIf(std::ranges::count(baseline, item) == 0, key,
                    absl::StrCat(verb, Quote(item)));
    }
  }

  void CompareLimit(absl::string_view key, int64_t before, int64_t after) {
    AddWideningIf(after > before, key,
                  absl::StrCat(after, " instead of ", before));
  }

  void CompareTools() {
    for (const ToolFamily family : {ToolFamily::kTyped, ToolFamily::kSql}) {
      for (const ToolId tool : ListToolIds(family)) {
        // A typed tool's enabled flag also controls that operation in SQL.
        AddWideningIf(
            (after_.IsToolEnabled(tool) && !before_.IsToolEnabled(tool)) ||
                (before_.disabled_typed_tools.contains(tool) &&
                 !after_.disabled_typed_tools.contains(tool)),
            GetToolKeyPath(tool), "enabled");
      }
    }
    AddWideningIf(after_.mcp_enabled && !before_.mcp_enabled,
                  "runtime.mcp.enabled", "MCP is served");
    if (before_.aggregate_timeout_ms || after_.aggregate_timeout_ms) {
      const auto get_seconds = [](const Config& config) {
        return config.aggregate_timeout_ms.value_or(
                   config.limits.statement_timeout_ms) /
               1000;
      };
      CompareLimit("runtime.mcp.dml-tools.aggregate-records.query-timeout",
                   get_seconds(before_), get_seconds(after_));
    }
    CompareLists("runtime.mcp.allowed-functions", before_.allowed_functions,
                 after_.allowed_functions, "allows ");
    CompareLists("runtime.mcp.allowed-hosts", before_.allowed_hosts,
                 after_.allowed_hosts, "allows ");
  }

  void CompareAuthentication() {
    constexpr absl::string_view kAuthenticationKey =
        "runtime.host.authentication";
    const Authentication& before = before_.authentication;
    const Authentication& after = after_.authentication;
    AddWideningIf(std::tie(before.issuer, before.audience, before.roles_path) !=
                      std::tie(after.issuer, after.audience, after.roles_path),
                  absl::StrCat(kAuthenticationKey, ".jwt"),
                  "other tokens or roles are accepted");
    AddWideningIf(
        !absl::EqualsIgnoreCase(before.provider, after.provider) &&
            !absl::EqualsIgnoreCase(after.provider, "Unauthenticated") &&
            !after.provider.empty(),
        absl::StrCat(kAuthenticationKey, ".provider"),
        absl::StrCat("callers authenticate by ", Quote(after.provider)));
    for (const auto& [hash, key] : after.api_keys) {
      const auto old_entry = before.api_keys.find(hash);
      AddWideningIf(old_entry == before.api_keys.end() ||
                        old_entry->second.role != key.role ||
                        old_entry->second.claims_json != key.claims_json,
                    absl::StrCat(kAuthenticationKey, ".api-keys"),
                    absl::StrCat("the key ", Quote(key.name), " acts as ",
                                 Quote(key.role)));
    }
    CompareLists("runtime.mcp.scopes", after_.scopes, before_.scopes,
                 "does not require ");
    CompareLists("runtime.audit.console.auditor-roles",
                 before_.audit.console.auditor_roles,
                 after_.audit.console.auditor_roles, "admits ");
    CompareLists("runtime.audit.console.approver-roles",
                 before_.audit.console.approver_roles,
                 after_.audit.console.approver_roles, "admits ");
  }

  // An empty `role` selects the server-wide settings.
  void CompareRoleSettings(const std::string& role) {
    const bool is_server = role.empty();
    const std::string key =
        is_server ? "runtime.mcp" : absl::StrCat("runtime.roles.", role);
    const auto get_settings = [&](const Config& config) {
      return is_server ? std::tuple(config.mode, config.approval, config.limits)
                       : std::tuple(config.GetRoleMode(role),
                                    config.GetRoleApproval(role),
                                    config.GetRoleLimits(role));
    };
    const auto [old_mode, old_approval, old_limits] = get_settings(before_);
    const auto [mode, approval, limits] = get_settings(after_);
    AddWideningIf(
        mode > old_mode, key + ".mode",
        absl::StrCat(GetModeName(mode), " instead of ", GetModeName(old_mode)));
    AddWideningIf(approval < old_approval, key + ".approval",
                  absl::StrCat(GetApprovalName(approval), " instead of ",
                               GetApprovalName(old_approval)));
    for (const RoleLimitKey& limit : kRoleLimitKeys) {
      CompareLimit(
          absl::StrCat(is_server ? "runtime" : key, ".limits.", limit.key),
          old_limits.*limit.value, limits.*limit.value);
    }
  }

  void CompareRoleIdentity(const std::string& role) {
    const std::string key = absl::StrCat("runtime.roles.", role);
    AddWideningIf(!IsIdentityWithin(after_.FindDatabaseIdentity(role),
                                    before_.FindDatabaseIdentity(role)),
                  key, "another database role or other settings apply");
    const auto get_selection = [&](const Config& config) {
      const Role* role_config = config.FindRole(role);
      return role_config == nullptr
                 ? std::pair<Strings, int64_t>()
                 : std::pair(role_config->groups, role_config->priority);
    };
    AddWideningIf(get_selection(before_) != get_selection(after_), key,
                  "its groups or priority select other tokens");
  }

  void CompareEntity(const std::string& key, const Entity& before,
                     const Entity& after) {
    AddWideningIf(after.allows_cascade && !before.allows_cascade,
                  key + ".allow-cascade",
                  "cascades may change any of its rows");
    AddWideningIf(after.bypasses_row_security && !before.bypasses_row_security,
                  key + ".bypass-row-security", "row security may be bypassed");
    AddWideningIf(!after.custom_tool.empty() && before.custom_tool.empty(),
                  key + ".mcp.custom-tool", "enabled");
    AddWideningIf(after.enabled && !before.enabled, key + ".mcp.dml-tools",
                  "enabled");
    AddWideningIf(
        !before.permissions.empty() && before.key_columns != after.key_columns,
        key + ".source.key-fields",
        "changed; a role that writes can name rows by these columns, hidden or "
        "not");
    AddWideningIf(UsesAliasInRowRule(before, after), key + ".fields",
                  "changed aliases may point a row rule at another column");
    std::set<std::string> roles;
    for (const Entity* entity : {&before, &after}) {
      for (const auto& [role, grants] : entity->permissions) roles.insert(role);
    }
    for (const std::string& role : roles) {
      for (const std::string& phrase :
           ListUnprotectedColumns(GetGrants(before.permissions, role),
                                  GetGrants(after.permissions, role))) {
        lines_.push_back(
            absl::StrCat(key, ": the role ", Quote(role), " may ", phrase));
      }
      for (const std::string& phrase :
           ListWiderGrants(GetGrants(before.permissions, role),
                           GetGrants(after.permissions, role))) {
        lines_.push_back(
            absl::StrCat(key, ": the role ", Quote(role), " may ", phrase));
      }
    }
  }

  const Config& before_;
  const Config& after_;
  Strings lines_;
};

}  // namespace

std::vector<std::string> ListRuntimeWidenings(const Config& before,
                                              const Config& after) {
  ConfigComparator comparator(before, after);
  comparator.CompareRuntime();
  return std::move(comparator).TakeLines();
}

std::vector<std::string> ListWidenings(const Config& before,
                                       const Config& after) {
  ConfigComparator comparator(before, after);
  comparator.CompareRuntime();
  comparator.CompareEntities();
  comparator.ComparePatterns();
  return std::move(comparator).TakeLines();
}

}  // namespace postern::config
