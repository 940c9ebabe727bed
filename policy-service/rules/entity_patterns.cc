#include "policy-service/rules/entity_patterns.h"

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/grants.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/rules/diagnostics.h"
#include "policy-service/rules/sensitive_columns.h"

namespace postern::policy {
namespace {

// Holds the chunks of hypertables, which are storage and not separate data.
constexpr absl::string_view kTimescaleSchema = "_timescaledb_internal";

using Tables = std::vector<const pg::Relation*>;

void SkipCharacter(absl::string_view& text) {
  do {
    text.remove_prefix(1);
  } while (!text.empty() && (text.front() & 0xC0) == 0x80);
}

// Returns true if `text` matches the SQL LIKE `pattern`.
bool MatchesLikePattern(absl::string_view text, absl::string_view pattern) {
  // The text and pattern to resume from if the last "%" must consume one more
  // character.
  std::optional<std::pair<absl::string_view, absl::string_view>>
      backtrack_point;
  while (!text.empty()) {
    if (absl::ConsumePrefix(&pattern, "%")) {
      backtrack_point = {text, pattern};
    } else if (absl::ConsumePrefix(&pattern, "_")) {
      SkipCharacter(text);
    } else if (absl::ConsumePrefix(&pattern, "\\");
               absl::ConsumePrefix(&pattern, text.substr(0, 1))) {
      text.remove_prefix(1);
    } else if (backtrack_point.has_value()) {
      SkipCharacter(backtrack_point->first);
      std::tie(text, pattern) = *backtrack_point;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('%') == absl::string_view::npos;
}

bool IsIncluded(const config::EntityPattern& pattern,
                const pg::Relation& table) {
  const std::string name = GetQualifiedName(table);
  return std::ranges::any_of(pattern.include,
                             [&](const std::string& like_pattern) {
                               return MatchesLikePattern(name, like_pattern);
                             });
}

// Returns true if `pattern` excludes `table`. Exclusions are case-insensitive,
// and one without a dot also matches the unqualified name, so that wrong case
// or a missing schema does not expose the table.
bool IsExcluded(const config::EntityPattern& pattern,
                const pg::Relation& table) {
  return std::ranges::any_of(
      pattern.exclude, [&](const std::string& exclude_pattern) {
        const std::string like_pattern = absl::AsciiStrToLower(exclude_pattern);
        return MatchesLikePattern(
                   absl::AsciiStrToLower(GetQualifiedName(table)),
                   like_pattern) ||
               (!absl::StrContains(like_pattern, '.') &&
                MatchesLikePattern(absl::AsciiStrToLower(table.name()),
                                   like_pattern));
      });
}

// Returns true if `pattern` matches `table` and excludes none of its ancestors.
bool MatchesTable(const config::EntityPattern& pattern,
                  const pg::Relation& table, const CatalogIndex& catalog) {
  return IsIncluded(pattern, table) && !IsExcluded(pattern, table) &&
         std::ranges::none_of(catalog.ListAncestors(table),
                              [&](const pg::Relation* ancestor) {
                                return IsExcluded(pattern, *ancestor);
                              });
}

// Returns a child of `table` whose rows `pattern` excludes, or null. Excluding
// all partitions only prevents them from becoming separate entities.
const pg::Relation* FindExcludedChild(const config::EntityPattern& pattern,
                                      const pg::Relation& table,
                                      const CatalogIndex& catalog) {
  const pg::Relation* excluded_child = nullptr;
  bool has_included_partition = false;
  for (const pg::Relation* child : catalog.GetInheritanceTree(table)) {
    if (child == &table || child->schema() == kTimescaleSchema) continue;
    if (IsExcluded(pattern, *child)) {
      excluded_child = child;
    } else {
      has_included_partition = true;
    }
  }
  return table.kind() != "p" || has_included_partition ? excluded_child
                                                       : nullptr;
}

// Returns the tables whose permissions are defined by explicit entities.
absl::flat_hash_set<const pg::Relation*> ListReservedTables(
    const config::Config& config, const std::string& provider,
    const CatalogIndex& catalog) {
  Tables sources;
  // A source with the wrong case or schema still reserves every table of that
  // name.
  absl::flat_hash_set<std::string> unresolved_names;
  for (const config::Entity& entity : config.entities) {
    if (entity.provider != provider || entity.is_routine) continue;
    if (const pg::Relation* table = catalog.FindRelation(
            {.schema = entity.schema, .name = entity.object})) {
      sources.push_back(table);
    } else {
      unresolved_names.insert(absl::AsciiStrToLower(entity.object));
    }
  }
  for (const pg::Relation& table : catalog.catalog().relations()) {
    if (unresolved_names.contains(absl::AsciiStrToLower(table.name())))
      sources.push_back(&table);
  }
  absl::flat_hash_set<const pg::Relation*> reserved_tables;
  for (const pg::Relation* source : sources) {
    for (const pg::Relation* member : catalog.GetInheritanceTree(*source)) {
      const Tables ancestors = catalog.ListAncestors(*member);
      reserved_tables.insert(member);
      reserved_tables.insert(ancestors.begin(), ancestors.end());
    }
  }
  return reserved_tables;
}

// Adds the restrictions of `pattern` to `entity`.
void IntersectPattern(const config::EntityPattern& pattern,
                      config::Entity& entity, Diagnostics& diagnostics) {
  const config::Entity& other = pattern.prototype;
  entity.enabled &= other.enabled;
  entity.allows_cascade &= other.allows_cascade;
  entity.bypasses_row_security &= other.bypasses_row_security;
  config::Permissions merged_permissions = entity.permissions;
  merged_permissions.insert(other.permissions.begin(), other.permissions.end());
  std::vector<std::string> disabled_roles;
  for (auto& [role, grants] : merged_permissions) {
    const bool had_actions = !grants.empty();
    grants = config::GetGrants(entity.permissions, role);
    config::IntersectGrants(config::GetGrants(other.permissions, role), grants);
    if (had_actions && grants.empty()) disabled_roles.push_back(role);
  }
  entity.permissions = std::move(merged_permissions);
  if (disabled_roles.empty()) return;
  diagnostics.AddError(
      "", entity.name,
      absl::StrCat("is disabled for ", FormatRoles(disabled_roles),
                   ", as autoentities.", pattern.key,
                   " and another pattern both match it, and it gets only what "
                   "both allow. Exclude the table from one of them."));
}

// Returns the entity for `table`, or nullopt if no pattern matches it.
std::optional<config::Entity> ExpandForTable(
    const std::vector<const config::EntityPattern*>& patterns,
    const pg::Relation& table, const CatalogIndex& catalog,
    Diagnostics& diagnostics) {
  const auto first_match =
      std::ranges::find_if(patterns, [&](const auto* pattern) {
        return MatchesTable(*pattern, table, catalog);
      });
  if (first_match == patterns.end()) return std::nullopt;
  config::Entity entity = (*first_match)->prototype;
  entity.name = absl::StrReplaceAll(
      entity.name, {{"{schema}", table.schema()}, {"{object}", table.name()}});
  entity.schema = table.schema();
  entity.object = table.name();
  Tables table_and_ancestors = catalog.ListAncestors(table);
  table_and_ancestors.push_back(&table);
  for (const config::EntityPattern* pattern : patterns) {
    if (std::ranges::none_of(table_and_ancestors,
                             [&](const pg::Relation* member) {
                               return MatchesTable(*pattern, *member, catalog);
                             }))
      continue;
    if (const pg::Relation* child =
            FindExcludedChild(*pattern, table, catalog)) {
      diagnostics.AddError(
          "", entity.name,
          absl::StrCat("is disabled, as it includes the rows of ",
                       Quote(GetQualifiedName(*child)), ", which autoentities.",
                       pattern->key,
                       " excludes. Exclude the parent too, or list it under "
                       "\"entities\"."));
      entity.enabled = false;
    }
    if (pattern != *first_match)
      IntersectPattern(*pattern, entity, diagnostics);
  }
  return entity;
}

}  // namespace

std::vector<config::Entity> ExpandEntityPatterns(const config::Config& config,
                                                 const std::string& provider,
                                                 const CatalogIndex& catalog,
                                                 Diagnostics& diagnostics) {
  std::vector<const config::EntityPattern*> patterns;
  for (const config::EntityPattern& pattern : config.entity_patterns) {
    if (pattern.prototype.provider == provider) patterns.push_back(&pattern);
  }
  std::vector<config::Entity> entities;
  if (patterns.empty()) return entities;
  const absl::flat_hash_set<const pg::Relation*> reserved_tables =
      ListReservedTables(config, provider, catalog);
  for (const pg::Relation& table : catalog.catalog().relations()) {
    if (table.primary_key().empty() || table.is_partition() ||
        reserved_tables.contains(&table) ||
        ContainsStatementText(table, catalog))
      continue;
    if (auto entity = ExpandForTable(patterns, table, catalog, diagnostics))
      entities.push_back(*std::move(entity));
  }
  return entities;
}

}  // namespace postern::policy
