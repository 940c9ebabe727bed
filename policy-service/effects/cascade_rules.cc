#include "policy-service/effects/cascade_rules.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "common/base/quoted_text.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/results/error_markers.h"
#include "common/results/failure.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/cascade_sql.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

// Returns true if `entity` exposes all rows of `table`, not just a partition.
bool ContainsTable(const Entity& entity, const pg::Relation& table) {
  return std::ranges::count(
             entity.catalog->GetInheritanceTree(*entity.relation), &table) > 0;
}

// Returns true if `write` targets a view whose triggers write to `target`, a
// source of the view.
bool IsWrittenByViewTrigger(const WriteStatement& write,
                            const TableAction& target) {
  return std::ranges::any_of(
      write.writes(), [&](const TableWrite* table_write) {
        const pg::Relation& relation = *table_write->entity->relation;
        return relation.has_trigger() &&
               std::ranges::count(relation.view_sources(),
                                  target.relation->oid()) > 0;
      });
}

// Returns the row security condition of `table` for `action`, unless the SELECT
// policies, which already apply to the trace, imply it.
std::string BuildPolicyCondition(const pg::Relation& table, Action action) {
  const std::string& policy = action == Action::kDelete
                                  ? table.delete_policy_sql()
                                  : table.update_policy_sql();
  if (policy.empty()) return "true";
  return absl::Substitute("EXISTS (SELECT FROM (SELECT $0.*) $1 WHERE $2)",
                          kCascadeRowAlias, QuoteIdentifier(table.name()),
                          policy);
}

// Returns a guard query that selects `select_list` over the traced rows. Its
// session needs DisableJit().
std::string BuildTraceQuery(const ToolCall& call, const CascadeRules& rules,
                            const WriteStatement& write,
                            const std::vector<TableAction>& targets,
                            const std::string& select_list, Statement& guard) {
  const uint64_t row_limit =
      ComputeTraceLimit(write, call.GetMaxAffectedRows());
  const auto follow_all = [](const CascadeGraph::Edge&) { return true; };
  const auto build_condition = [&](const TableAction& target) {
    return rules.GetRule(target).BuildCondition(guard);
  };
  return absl::StrCat(
      BuildTraceClause(write, {targets, follow_all, build_condition},
                       row_limit),
      "SELECT ", select_list, " FROM (TABLE postern_reached LIMIT ",
      row_limit + 1, ") r");
}

// Checks the rule using only the trace. A truncated trace implies that the
// write exceeds the row limit.
void AddTraceGuard(const ToolCall& call, const CascadeRules& rules,
                   const TableAction& target, WriteStatement& write) {
  Statement guard =
      write.MakeAuxiliaryStatement(executor::v1::STATEMENT_PURPOSE_GUARD);
  const std::string assertion = BuildAssertionSql(absl::StrCat(
      "pg_catalog.bool_and(is_selected) FILTER (WHERE ",
      BuildTargetCondition(target, write.catalog()), ") IS NOT FALSE"));
  SetQuery(BuildTraceQuery(call, rules, write, {target}, assertion, guard),
           guard);
  *guard.mutable_guard_failure() =
      rules.GetRule(target).MakeViolationFailure(/*is_traced=*/true);
  write.AddBefore(std::move(guard));
}

}  // namespace

CascadeRule::CascadeRule(const ToolCall& call, const CatalogIndex& catalog,
                         const TableAction& target)
    : call_(call), target_(target) {
  const pg::Relation& table = *target.relation;
  std::vector<const pg::Relation*> related_relations = {&table};
  if (table.is_partition() || table.kind() == "p" ||
      call.policy().GetEntitiesForObject(table).empty()) {
    for (const pg::Relation* related_relation :
         ListAncestorsAndDescendants(table, catalog))
      related_relations.push_back(related_relation);
  }
  for (const pg::Relation* related_relation : related_relations) {
    for (const Entity* entity :
         call.policy().GetEntitiesForObject(*related_relation)) {
      if (table.kind() == "p" || ContainsTable(*entity, table))
        entities_.push_back(entity);
    }
  }
  // With --dsn, only the login role's privileges apply.
  if (entities_.empty() || call.config().exposes_whole_database)
    scope_ = Scope::kAllRows;
  for (const Entity* entity : entities_) {
    const Access* access = entity->FindAccess(call.role(), target.action);
    if (access == nullptr && !entity->allows_cascade) continue;
    const bool is_unrestricted =
        entity->allows_cascade || (!access->row_rule.has_value() &&
                                   !entity->relation->has_row_security());
    scope_ = std::max(scope_, is_unrestricted && ContainsTable(*entity, table)
                                  ? Scope::kAllRows
                                  : Scope::kSomeRows);
  }
}

std::string CascadeRule::BuildCondition(Statement& statement) const {
  if (scope_ != Scope::kSomeRows)
    return scope_ == Scope::kAllRows ? "true" : "false";
  std::vector<std::string> alternatives;
  for (const Entity* entity : entities_) {
    const Access* access = entity->FindAccess(call_.role(), target_.action);
    if (access == nullptr && !entity->allows_cascade) continue;
    std::string rule = entity->allows_cascade
                           ? ""
                           : BuildRowRuleSql(*access, call_.claims(), statement,
                                             {}, kCascadeRowAlias)
                                 .value_or("false");
    if (rule.empty()) rule = "true";
    if (!entity->allows_cascade)
      absl::StrAppend(&rule, " AND ",
                      BuildPolicyCondition(*entity->relation, target_.action));
    if (!ContainsTable(*entity, *target_.relation)) {
      absl::StrAppend(
          &rule, " AND ", kCascadeRowAlias, ".tableoid IN (",
          absl::StrJoin(ListStorageOids(*entity->relation, *entity->catalog),
                        ", "),
          ")");
    }
    alternatives.push_back(std::move(rule));
  }
  return absl::StrJoin(alternatives, " OR ");
}

Failure CascadeRule::MakeViolationFailure(bool is_traced) const {
  const auto visible_entity = std::ranges::find_if(
      entities_,
      [&](const Entity* entity) { return entity->IsVisibleTo(call_.role()); });
  const bool is_visible = visible_entity != entities_.end();
  return MakeFailure(
      "PermissionDenied",
      absl::StrCat(
          "A foreign key would ",
          is_visible ? config::GetActionName(target_.action) : "change",
          " rows of ",
          is_visible ? Quote((*visible_entity)->name) : "another table",
          " that the role ", Quote(call_.role()),
          is_traced || scope_ == Scope::kNoRows
              ? " may not change. Nothing was changed. Leave out the rows that "
                "they refer to"
              : " may change only in part, and they cannot be checked for this "
                "form of write, or without SELECT on the whole table. Nothing "
                "was changed. Use a plain DELETE or UPDATE of a table, with no "
                "volatile function, or change the referring rows first in a "
                "statement of their own",
          "; or the operator can set \"allow-cascade\": true on that entity."));
}

CascadeRules::CascadeRules(const ToolCall& call, const CascadeGraph& graph) {
  const std::vector<TableAction> targets = graph.ListTargets();
  rules_.reserve(targets.size());
  for (const TableAction& target : targets)
    rules_.emplace_back(call, graph.catalog(), target);
}

const CascadeRule& CascadeRules::GetRule(const TableAction& target) const {
  return *std::ranges::find(rules_, target, &CascadeRule::target);
}

// The rows are traced and checked before the write. The statistics counters
// then confirm that no additional rows changed, which covers rows that row
// security hides from the trace and rows that are inserted concurrently.
void AddCascadeGuards(const ToolCall& call, WriteStatement& write,
                      executor::v1::SessionContext& session) {
  const CascadeRules rules(call, write.cascades());
  std::vector<ChangeLimit> limits;
  std::vector<TableAction> traced_targets;
  for (const CascadeRule& rule : rules.rules()) {
    const TableAction& target = rule.target();
    if (rule.scope() == CascadeRule::Scope::kAllRows ||
        IsWrittenByViewTrigger(write, target)) {
      continue;
    }
    if (write.MayTriggerChange(*target.relation) && write.IsTraceComplete()) {
      AddTraceGuard(call, rules, target, write);
      DisableJit(session);
      continue;
    }
    const bool is_traced = rule.scope() == CascadeRule::Scope::kSomeRows &&
                           IsFullyReadable(*target.relation) &&
                           write.CanTraceCascades();
    limits.push_back({target, "0", rule.MakeViolationFailure(is_traced)});
    if (!is_traced) continue;
    traced_targets.push_back(target);
    limits.back().row_count_sql = absl::Substitute(
        "CASE WHEN pg_catalog.bool_and(is_selected) FILTER (WHERE $0) THEN "
        "pg_catalog.count(*) FILTER (WHERE $0) ELSE 0 END",
        BuildTargetCondition(target, write.catalog()));
  }
  if (limits.empty()) return;
  if (!traced_targets.empty()) DisableJit(session);

  Statement guard =
      write.MakeAuxiliaryStatement(executor::v1::STATEMENT_PURPOSE_GUARD);
  const std::string baseline_sql =
      AddChangeLimits("allowed_rows", limits, write);
  const std::string row_limit_assertion = BuildAssertionSql(
      absl::StrCat("pg_catalog.count(*) <= ",
                   ComputeTraceLimit(write, call.GetMaxAffectedRows())));
  SetQuery(
      traced_targets.empty()
          ? "SELECT " + baseline_sql
          : BuildTraceQuery(
                call, rules, write, traced_targets,
                absl::StrCat(baseline_sql, ", ", row_limit_assertion), guard),
      guard);
  *guard.mutable_guard_failure() = call.MakeRowLimitFailure();
  write.AddBefore(std::move(guard));
}

}  // namespace postern::policy
