#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_SCOPE_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_SCOPE_H_

#include <cstddef>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// A use of a column outside any aggregate, which the GROUP BY keys must
// determine.
struct UngroupedUse {
  Column column;  // A whole row sets only `table` and `qualifier`.
  size_t location = 0;
  size_t part_count = 0;  // 0 for a star that cannot be expanded.
};

// The names visible at one position in a query, resolved as in PostgreSQL.
struct Scope {
  struct Match {
    const Column* column = nullptr;
    const RangeTableEntry* entry = nullptr;
    Scope* scope = nullptr;  // Null if nothing matches.
    bool is_ambiguous = false;
    // True if an entry with unknown columns in an inner scope may have the
    // name.
    bool may_be_shadowed = false;
    // True if the name is, or may be, an outer reference from a subquery that
    // has an entry with a field policy.
    bool crosses_field_rule = false;
  };

  explicit Scope(Scope* parent)
      : outer(parent), depth(parent == nullptr ? 0 : parent->depth + 1) {}

  void AddEntry(const RangeTableEntry& entry);

  // Each adds its number of name comparisons to `work_units`. `schema` may be
  // empty.
  Match FindColumn(absl::string_view name, size_t& work_units);
  Match FindEntry(absl::string_view schema, absl::string_view alias,
                  size_t& work_units);

  Scope* outer;
  int depth;
  // The entries that can be referenced by alias, and the entries whose columns
  // are visible unqualified. The two lists differ for a join.
  std::vector<const RangeTableEntry*> named_entries;
  std::vector<const RangeTableEntry*> sources;
  // Set while resolving the clauses that are evaluated after GROUP BY.
  std::vector<UngroupedUse>* ungrouped_uses = nullptr;
};

// Adds the columns of `entry` named `name` to `match`.
void MatchColumn(const RangeTableEntry& entry, absl::string_view name,
                 Scope::Match& match);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_SCOPE_H_
