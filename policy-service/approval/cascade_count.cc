#include "policy-service/approval/cascade_count.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "common/config/config.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/cascade_rules.h"
#include "policy-service/effects/cascade_sql.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

using Edge = CascadeGraph::Edge;

class CascadeCounter {
 public:
  CascadeCounter(const ToolCall& call, const WriteStatement& write)
      : call_(call),
        write_(write),
        rules_(call, write.cascades()),
        nodes_(write.cascades().nodes()),
        is_counted_(nodes_.size()),
        is_exact_(nodes_.size(), true) {}

  CascadeCountPlan Build() && {
    ClassifyNodes();
    CascadeCountPlan plan;
    std::vector<TableAction> targets;
    for (const CascadeRule& rule : rules_.rules()) {
      const TableAction& target = rule.target();
      bool is_counted = false;
      bool is_exact = true;
      for (const Edge& edge : write_.cascades().edges()) {
        if (nodes_[edge.child_index].change != target) continue;
        is_counted |= is_counted_[edge.parent_index] && IsReadable(edge);
        is_exact &= is_exact_[edge.child_index];
      }
      plan.is_complete &= is_counted && is_exact;
      if (!is_counted) continue;
      targets.push_back(target);
      plan.counted_cascades.push_back(
          {target, DescribeCascade(target, is_exact)});
    }
    if (!targets.empty()) plan.statement = BuildStatement(targets);
    return plan;
  }

 private:
  // Returns an entity through which the role reads `table`, or null.
  const Entity* FindReadableEntity(const pg::Relation& table) const {
    for (const Entity* entity : call_.policy().GetEntitiesForObject(table)) {
      if (entity->FindAccess(call_.role(), Action::kRead) != nullptr)
        return entity;
    }
    return nullptr;
  }

  template <typename Names>
  bool CanReadColumns(const pg::Relation& table, const Names& columns) const {
    const Entity* entity = FindReadableEntity(table);
    return entity != nullptr && IsFullyReadable(table) &&
           std::ranges::all_of(columns, [&](const std::string& name) {
             const Field* field = FindColumn(
                 entity->FindAccess(call_.role(), Action::kRead)->fields, name);
             return field != nullptr && !field->mask.has_value();
           });
  }

  // Returns true if the role may run the join of `edge` directly.
  bool IsReadable(const Edge& edge) const {
    return CanReadColumns(*nodes_[edge.parent_index].change.relation,
                          edge.key->target_columns()) &&
           CanReadColumns(*nodes_[edge.child_index].change.relation,
                          edge.key->columns());
  }

  // Returns true if the role can read every row of `target` that a committed
  // write changes.
  bool CanReadChangedRows(const TableAction& target) const {
    const Entity& entity = *FindReadableEntity(*target.relation);
    if (target.relation->has_row_security() &&
        rules_.GetRule(target).scope() == CascadeRule::Scope::kAllRows) {
      return false;
    }
    return !entity.FindAccess(call_.role(), Action::kRead)
                ->row_rule.has_value() ||
           (!entity.allows_cascade &&
            entity.CanReadAffectedRows(call_.role(), target.action));
  }

  // A node is counted if any path to it is readable, and exact if all paths
  // are.
  void ClassifyNodes() {
    is_counted_[0] = write_.CanTraceCascades();
    for (bool has_changed = true; has_changed;) {
      has_changed = false;
      for (const Edge& edge : write_.cascades().edges()) {
        const size_t child_index = edge.child_index;
        const bool is_readable = IsReadable(edge);
        if (!is_counted_[child_index] && is_counted_[edge.parent_index] &&
            is_readable)
          is_counted_[child_index] = has_changed = true;
        if (is_exact_[child_index] &&
            !(is_exact_[edge.parent_index] && is_readable &&
              CanReadChangedRows(nodes_[child_index].change))) {
          is_exact_[child_index] = false;
          has_changed = true;
        }
      }
    }
  }

  v1::CascadeCount DescribeCascade(const TableAction& target,
                                   bool is_exact) const {
    v1::CascadeCount count;
    count.set_label(absl::StrCat(config::GetActionName(target.action), " in ",
                                 GetQualifiedName(*target.relation)));
    count.set_is_lower_bound(!is_exact);
    count.set_is_upper_bound(nodes_[0].change.action == Action::kUpdate ||
                             write_.cascades().MayBePreempted(target));
    if (const CascadeRule& rule = rules_.GetRule(target);
        rule.scope() == CascadeRule::Scope::kNoRows) {
      *count.mutable_failure() = rule.MakeViolationFailure(/*is_traced=*/true);
    }
    return count;
  }

  Statement BuildStatement(const std::vector<TableAction>& targets) const {
    Statement statement = write_.MakeAuxiliaryStatement(
        executor::v1::STATEMENT_PURPOSE_ROW_COUNT);
    const auto may_follow = [&](const Edge& edge) { return IsReadable(edge); };
    const auto build_condition = [&](const TableAction& target) {
      const std::string rule =
          BuildRowRuleSql(*FindReadableEntity(*target.relation)
                               ->FindAccess(call_.role(), Action::kRead),
                          call_.claims(), statement, {}, kCascadeRowAlias)
              .value_or("false");
      return rule.empty() ? "true" : rule;
    };
    const auto format_count = [&](std::string* out, const TableAction& target) {
      absl::SubstituteAndAppend(
          out,
          "pg_catalog.count(*) FILTER (WHERE $0) - (SELECT pg_catalog.count(*) "
          "FROM postern_root WHERE $0)",
          BuildTargetCondition(target, write_.catalog()));
    };
    const uint64_t row_limit =
        ComputeTraceLimit(write_, call_.GetMaxAffectedRows());
    SetQuery(
        absl::StrCat(
            BuildTraceClause(write_, {targets, may_follow, build_condition},
                             row_limit),
            "SELECT pg_catalog.unnest(ARRAY[",
            absl::StrJoin(targets, ", ", format_count),
            "]) FROM (SELECT * FROM postern_reached WHERE is_selected LIMIT ",
            row_limit + 1, ") r"),
        statement);
    return statement;
  }

  const ToolCall& call_;
  const WriteStatement& write_;
  const CascadeRules rules_;
  const std::vector<CascadeGraph::Node>& nodes_;
  // Indexed by node.
  std::vector<bool> is_counted_;
  std::vector<bool> is_exact_;
};

}  // namespace

CascadeCountPlan PlanCascadeCount(const ToolCall& call,
                                  const WriteStatement& write) {
  if (write.cascades().edges().empty()) return {};
  return CascadeCounter(call, write).Build();
}

}  // namespace postern::policy
