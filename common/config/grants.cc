#include "common/config/grants.h"

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/base/sensitive_names.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"

namespace postern::config {
namespace {

using Strings = std::vector<std::string>;

bool Contains(const Strings& list, const std::string& item) {
  return std::ranges::find(list, item) != list.end();
}

void AddAll(const Strings& items, Strings& list) {
  list.insert(list.end(), items.begin(), items.end());
  std::ranges::sort(list);
  list.erase(std::ranges::unique(list).begin(), list.end());
}

// Appends the operands of the top-level "and" operators of `rule`.
void SplitConjuncts(absl::string_view rule, Strings& conjuncts) {
  rule = absl::StripAsciiWhitespace(rule);
  size_t first_and_index = absl::string_view::npos;
  bool has_or = false;
  bool is_enclosed = rule.size() > 1 && rule.front() == '(';
  bool is_quoted = false;
  int depth = 0;
  for (size_t i = 0; i < rule.size(); ++i) {
    if (rule[i] == '\'') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (rule[i] == '(') ++depth;
    if (rule[i] == ')') --depth;
    if (depth != 0) continue;
    if (i + 1 < rule.size()) is_enclosed = false;
    const auto is_at_operator = [&](absl::string_view keyword) {
      const size_t end = i + keyword.size();
      return i > 0 && end < rule.size() &&
             absl::EqualsIgnoreCase(rule.substr(i, keyword.size()), keyword) &&
             absl::StrContains(" \t\r\n)'", rule[i - 1]) &&
             absl::StrContains(" \t\r\n('@", rule[end]);
    };
    has_or |= is_at_operator("or");
    if (is_at_operator("and")) first_and_index = std::min(first_and_index, i);
  }
  if (is_enclosed) {
    SplitConjuncts(rule.substr(1, rule.size() - 2), conjuncts);
  } else if (has_or || first_and_index == absl::string_view::npos) {
    conjuncts.emplace_back(rule);
  } else {
    SplitConjuncts(rule.substr(0, first_and_index), conjuncts);
    SplitConjuncts(rule.substr(first_and_index + 3), conjuncts);
  }
}

Strings ListConjuncts(const Grant& grant) {
  Strings conjuncts;
  for (const std::string& rule : grant.row_rules)
    SplitConjuncts(absl::StrReplaceAll(rule, {{"@item.", ""}}), conjuncts);
  return conjuncts;
}

// Returns true if `grant` covers `column`, based on the config without the
// catalog.
bool CoversColumn(const Grant& grant, const std::string& column) {
  if (Contains(grant.exclude, column)) return false;
  if (grant.include.has_value()) return Contains(*grant.include, column);
  return !IsHiddenByName(grant, column);
}

void ListWiderColumns(Action action, const Grant& before, const Grant& after,
                      Strings& widenings) {
  if (before.include.has_value() && !after.include.has_value()) {
    widenings.push_back(
        absl::StrCat(GetActionName(action),
                     " columns that its \"include\" list did not name"));
  }
  Strings columns = before.exclude;
  AddAll(after.named_columns, columns);
  AddAll(after.include.value_or(Strings()), columns);
  for (const Grant* grant : {&before, &after}) {
    for (const auto& [column, mask] : grant->masks) AddAll({column}, columns);
  }
  for (const std::string& column : columns) {
    if (!CoversColumn(after, column)) continue;
    const std::string phrase =
        absl::StrCat(GetActionName(action), " the column ", Quote(column));
    const auto old_mask = before.masks.find(column);
    const auto new_mask = after.masks.find(column);
    if (!CoversColumn(before, column)) {
      widenings.push_back(phrase);
    } else if (action == Action::kRead && old_mask != before.masks.end() &&
               (new_mask == after.masks.end() ||
                (new_mask->second != old_mask->second &&
                 new_mask->second != Mask::kRedact))) {
      widenings.push_back(absl::StrCat(phrase, " without its mask"));
    } else if (old_mask != before.masks.end() &&
               new_mask == after.masks.end() && !after.include.has_value()) {
      widenings.push_back(absl::StrCat(GetActionName(action),
                                       " secret columns and copies of ",
                                       Quote(column)));
    }
  }
}

bool HasError(const Grants& grants) {
  return std::ranges::any_of(
      grants, [](const auto& entry) { return !entry.second.error.empty(); });
}

}  // namespace

const Grants& GetGrants(const Permissions& permissions,
                        const std::string& role) {
  static const auto& kEmptyGrants = *new Grants();
  const Grants* grants = FindOwnOrInherited(permissions, role);
  return grants == nullptr ? kEmptyGrants : *grants;
}

bool IsColumnListed(const Grant& grant, const std::string& column) {
  return Contains(grant.named_columns, column) || grant.masks.contains(column);
}

bool IsHiddenByName(const Grant& grant, const std::string& column) {
  if (grant.include.has_value() || !grant.has_field_rule() ||
      IsColumnListed(grant, column))
    return false;
  const auto contains_column_name = [&](const std::string& protected_column) {
    return ContainsWords(column, protected_column);
  };
  return IsSecretName(column) ||
         std::ranges::any_of(grant.exclude, contains_column_name) ||
         std::ranges::any_of(std::views::keys(grant.masks),
                             contains_column_name);
}

void IntersectGrant(const Grant& other, Grant& grant) {
  if (!grant.include.has_value()) {
    grant.include = other.include;
  } else if (other.include.has_value()) {
    std::erase_if(*grant.include, [&](const std::string& column) {
      return !Contains(*other.include, column);
    });
  }
  AddAll(other.exclude, grant.exclude);
  AddAll(other.named_columns, grant.named_columns);
  AddAll(other.row_rules, grant.row_rules);
  for (const auto& [column, mask] : other.masks) {
    Mask& combined_mask = grant.masks.emplace(column, mask).first->second;
    if (combined_mask != mask) combined_mask = Mask::kRedact;
  }
  grant.error = std::max(grant.error, other.error);
}

void IntersectGrants(const Grants& other, Grants& grants) {
  std::erase_if(
      grants, [&](const auto& entry) { return !other.contains(entry.first); });
  for (auto& [action, grant] : grants) IntersectGrant(other.at(action), grant);
}

std::vector<std::string> ListWiderGrants(const Grants& before,
                                         const Grants& after) {
  Strings widenings;
  if (HasError(after)) return widenings;
  for (const auto& [action, grant] : after) {
    const auto old_entry = before.find(action);
    if (old_entry == before.end() || HasError(before)) {
      widenings.emplace_back(GetActionName(action));
      continue;
    }
    if (old_entry->second == grant) continue;
    if (action != Action::kDelete)
      ListWiderColumns(action, old_entry->second, grant, widenings);
    const Strings conjuncts = ListConjuncts(grant);
    for (const std::string& conjunct : ListConjuncts(old_entry->second)) {
      if (!Contains(conjuncts, conjunct))
        widenings.push_back(absl::StrCat(
            GetActionName(action), " rows outside the rule ", Quote(conjunct)));
    }
  }
  return widenings;
}

}  // namespace postern::config
