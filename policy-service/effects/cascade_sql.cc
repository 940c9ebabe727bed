#include "policy-service/effects/cascade_sql.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/substitute.h"
#include "absl/types/span.h"
#include "common/base/quoted_text.h"
#include "common/results/error_markers.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/sql_values.h"

namespace postern::policy {
namespace {

using Edge = CascadeGraph::Edge;

std::string FormatOids(const std::vector<uint32_t>& oids) {
  return absl::StrCat("'{", absl::StrJoin(oids, ","), "}'::pg_catalog.oid[]");
}

const pg::Column* FindColumnByName(const pg::Relation& relation,
                                   const std::string& name) {
  const auto it =
      std::ranges::find(relation.columns(), name, &pg::Column::name);
  return it == relation.columns().end() ? nullptr : &*it;
}

// Builds the trace query. Each row holds, as text, the key values that foreign
// keys reference.
class TraceBuilder {
 public:
  TraceBuilder(const WriteStatement& write, const CascadeTrace& trace)
      : write_(write),
        trace_(trace),
        catalog_(*write.target().catalog),
        nodes_(write.cascades().nodes()),
        key_columns_by_node_(nodes_.size()) {
    SelectEdges();
  }

  std::string Build(uint64_t row_limit) const {
    std::vector<std::string> branches;
    branches.reserve(edges_.size());
    for (const Edge* edge : edges_) branches.push_back(BuildBranch(*edge));
    const WriteText& text = write_.text();
    constexpr char kColumns[] =
        "(node, is_deleted, table_oid, row_id, keys, is_selected)";
    return absl::StrCat(
        "WITH RECURSIVE postern_root ", kColumns, " AS MATERIALIZED (",
        text.BuildSelect(BuildRow(0, text.alias, BuildRootCondition()) +
                         ", true"),
        "LIMIT ", row_limit + 1, "), postern_reached ", kColumns,
        " AS (TABLE postern_root",
        branches.empty()
            ? ""
            : absl::StrCat(
                  " UNION SELECT n.* FROM postern_reached r, LATERAL (",
                  absl::StrJoin(branches, " UNION ALL "), " OFFSET 0) n"),
        ") ");
  }

 private:
  bool CanFollow(const Edge& edge) const {
    const pg::Relation& parent = *nodes_[edge.parent_index].change.relation;
    return IsFullyReadable(*nodes_[edge.child_index].change.relation) &&
           std::ranges::all_of(edge.key->target_columns(),
                               [&](const std::string& name) {
                                 return FindColumnByName(parent, name) !=
                                        nullptr;
                               }) &&
           trace_.may_follow(edge);
  }

  // Selects the edges to follow by a backward traversal from the targets.
  void SelectEdges() {
    std::vector<bool> is_needed(nodes_.size());
    std::vector<size_t> pending_indexes;
    const auto mark_needed = [&](size_t index) {
      if (!is_needed[index]) pending_indexes.push_back(index);
      is_needed[index] = true;
    };
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (std::ranges::count(trace_.targets, nodes_[i].change) > 0)
        mark_needed(i);
    }
    while (!pending_indexes.empty()) {
      const size_t index = pending_indexes.back();
      pending_indexes.pop_back();
      for (const Edge& edge : write_.cascades().edges()) {
        if (edge.child_index != index || !CanFollow(edge)) continue;
        edges_.push_back(&edge);
        mark_needed(edge.parent_index);
        std::vector<std::string>& key_columns =
            key_columns_by_node_[edge.parent_index];
        for (const std::string& name : edge.key->target_columns()) {
          if (std::ranges::count(key_columns, name) == 0)
            key_columns.push_back(name);
        }
      }
    }
  }

  // Returns the condition under which a root row cascades. An update that
  // leaves a key unchanged triggers no action.
  std::string BuildRootCondition() const {
    const auto& [change, updated_columns] = nodes_[0];
    std::string condition = change.action == Action::kDelete ? "true" : "false";
    for (const std::string& name : key_columns_by_node_[0]) {
      if (FindColumnByName(*change.relation, name)->is_computed())
        return "true";
      if (std::ranges::count(updated_columns, name) > 0)
        absl::StrAppend(&condition, " OR ",
                        write_.text().BuildChangeCondition(name));
    }
    return condition;
  }

  // Returns all columns of a trace row except is_selected. The keys are null
  // unless `condition` is true.
  std::string BuildRow(size_t node_index, absl::string_view alias,
                       absl::string_view condition = "true") const {
    const TableAction& change = nodes_[node_index].change;
    const auto format_key = [&](std::string* out, const std::string& name) {
      absl::StrAppend(
          out,
          BuildRoundTripSql(
              absl::StrCat(alias, ".", QuoteIdentifier(name)),
              FindColumnByName(*change.relation, name)->type_oid(), catalog_),
          R"(::pg_catalog.text COLLATE pg_catalog."default")");
    };
    return absl::Substitute(
        "$0, $1, $2.tableoid, $2.ctid, CASE WHEN $3 THEN "
        "ARRAY[$4]::pg_catalog.text[] END",
        node_index, change.action == Action::kDelete, alias, condition,
        absl::StrJoin(key_columns_by_node_[node_index], ", ", format_key));
  }

  std::string BuildBranch(const Edge& edge) const {
    const TableAction& child = nodes_[edge.child_index].change;
    const pg::Relation& table = *child.relation;
    const std::vector<std::string>& key_columns =
        key_columns_by_node_[edge.parent_index];
    std::string sql = absl::Substitute(
        "SELECT $0, ($1) IS TRUE FROM $2$3.$4 $5 WHERE r.is_selected AND "
        "r.node "
        "= $6 AND r.table_oid = ANY ($7)",
        BuildRow(edge.child_index, kCascadeRowAlias),
        trace_.build_condition(child), table.kind() == "p" ? "" : "ONLY ",
        QuoteIdentifier(table.schema()), QuoteIdentifier(table.name()),
        kCascadeRowAlias, edge.parent_index,
        FormatOids(ListStorageOids(*edge.referenced_relation, catalog_)));
    for (int i = 0; i < edge.key->columns_size(); ++i) {
      const std::string& name = edge.key->target_columns(i);
      // The keys of another node may not be of this type.
      absl::SubstituteAndAppend(
          &sql, " AND $0.$1 = CASE WHEN r.node = $2 THEN r.keys[$3] END$4",
          kCascadeRowAlias, QuoteIdentifier(edge.key->columns(i)),
          edge.parent_index,
          std::ranges::find(key_columns, name) - key_columns.begin() + 1,
          BuildCastSql(catalog_.GetBaseType(
              FindColumnByName(*edge.referenced_relation, name)->type_oid())));
    }
    return sql;
  }

  const WriteStatement& write_;
  const CascadeTrace& trace_;
  const CatalogIndex& catalog_;
  const std::vector<CascadeGraph::Node>& nodes_;
  // Indexed by node.
  std::vector<std::vector<std::string>> key_columns_by_node_;
  std::vector<const Edge*> edges_;
};

// Returns SQL for the session's count of changes that match `target`. The
// executor uses the same statistics counter to measure a transaction.
std::string BuildCounterSql(const TableAction& target,
                            const CatalogIndex& catalog) {
  std::string counter = absl::StrCat(
      "pg_catalog.pg_stat_get_xact_tuples_",
      target.action == Action::kDelete ? "deleted" : "updated", "(t)");
  // A row that moves to another partition is inserted there.
  if (target.action == Action::kUpdate && target.relation->kind() == "p")
    counter += " + pg_catalog.pg_stat_get_xact_tuples_inserted(t)";
  return absl::StrCat(
      "(SELECT pg_catalog.sum(", counter, ") FROM pg_catalog.unnest(",
      FormatOids(ListStorageOids(*target.relation, catalog)), ") t)");
}

}  // namespace

std::string BuildTraceClause(const WriteStatement& write,
                             const CascadeTrace& trace, uint64_t row_limit) {
  return TraceBuilder(write, trace).Build(row_limit);
}

uint64_t ComputeTraceLimit(const WriteStatement& write,
                           uint64_t max_affected_rows) {
  const CascadeGraph& graph = write.cascades();
  return max_affected_rows *
         (1 + std::ranges::count_if(graph.nodes(),
                                    [&](const CascadeGraph::Node& node) {
                                      return graph.MayBePreempted(node.change);
                                    }));
}

std::string BuildTargetCondition(const TableAction& target,
                                 const CatalogIndex& catalog) {
  return absl::StrCat(target.action == Action::kDelete ? "" : "NOT ",
                      "is_deleted AND table_oid = ANY (",
                      FormatOids(ListStorageOids(*target.relation, catalog)),
                      ")");
}

std::string AddChangeLimits(absl::string_view name,
                            absl::Span<const ChangeLimit> limits,
                            WriteStatement& write) {
  const std::string setting = QuoteLiteral(absl::StrCat("postern.", name));
  std::vector<std::string> max_counter_values;
  for (const ChangeLimit& limit : limits) {
    const std::string counter =
        BuildCounterSql(limit.target, *write.target().catalog);
    max_counter_values.push_back(
        absl::StrCat(counter, " + ", limit.row_count_sql));
    Statement guard;
    guard.set_purpose(executor::v1::STATEMENT_PURPOSE_GUARD);
    *guard.mutable_guard_failure() = limit.failure;
    guard.set_sql("SELECT " + BuildAssertionSql(absl::StrCat(
                                  counter, " <= (pg_catalog.current_setting(",
                                  setting, ")::pg_catalog.int8[])[",
                                  max_counter_values.size(), "]")));
    write.AddAfter(std::move(guard));
  }
  return absl::StrCat("pg_catalog.set_config(", setting, ", ARRAY[",
                      absl::StrJoin(max_counter_values, ", "),
                      "]::pg_catalog.text, true)");
}

void DisableJit(executor::v1::SessionContext& session) {
  if (std::ranges::count(session.settings(), "jit",
                         &executor::v1::Setting::name) > 0)
    return;
  executor::v1::Setting& setting = *session.add_settings();
  setting.set_name("jit");
  setting.set_value("off");
}

}  // namespace postern::policy
