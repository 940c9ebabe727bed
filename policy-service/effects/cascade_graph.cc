#include "policy-service/effects/cascade_graph.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {
namespace {

using config::Action;

// Returns the columns of `source` from which `columns` of `view` are derived.
std::vector<std::string> MapViewColumns(const pg::Relation& view,
                                        const std::vector<std::string>& columns,
                                        const pg::Relation& source) {
  std::vector<std::string> source_columns;
  for (const pg::Column& column : view.columns()) {
    if (std::ranges::count(columns, column.name()) == 0) continue;
    for (const pg::ColumnId& id : column.sources()) {
      if (id.relation_oid() == source.oid())
        source_columns.push_back(id.name());
    }
  }
  return source_columns;
}

// Returns true if an update of `columns` can change the column `name`, which
// may be a generated column.
bool MayChangeColumn(const pg::Relation& relation, const std::string& name,
                     const std::vector<std::string>& columns) {
  const auto is_updated = [&](const std::string& column) {
    return std::ranges::count(columns, column) > 0;
  };
  const auto column =
      std::ranges::find(relation.columns(), name, &pg::Column::name);
  return is_updated(name) || (column != relation.columns().end() &&
                              std::ranges::any_of(column->sources(), is_updated,
                                                  &pg::ColumnId::name));
}

}  // namespace

void CascadeGraph::AddRoot(TableAction change,
                           std::vector<std::string> updated_columns) {
  const pg::Relation& relation = *change.relation;
  if (relation.kind() == "v") {
    auto view_key = std::tuple(relation.oid(), change.action, updated_columns);
    if (std::ranges::count(visited_views_, view_key) > 0) return;
    visited_views_.push_back(std::move(view_key));
    for (const uint32_t oid : relation.view_sources()) {
      if (const pg::Relation* source = catalog_.FindRelationByOid(oid)) {
        AddRoot({source, change.action},
                MapViewColumns(relation, updated_columns, *source));
      }
    }
    return;
  }
  // Each direct update gets a separate node, since its column list may differ.
  node_indexes_.erase({relation.oid(), Action::kUpdate, nullptr});
  AddNode({change, std::move(updated_columns)}, nullptr);
  for (; expanded_count_ < nodes_.size(); ++expanded_count_) {
    const pg::Relation& table = *nodes_[expanded_count_].change.relation;
    for (const pg::Relation* member : catalog_.GetInheritanceTree(table)) {
      for (const pg::ForeignKeyReference& key : member->referenced_by()) {
        if (member == &table || !key.is_inherited())
          AddEdge(expanded_count_, *member, key);
      }
    }
  }
}

size_t CascadeGraph::AddNode(Node node, const pg::ForeignKeyReference* key) {
  const auto [entry, is_new] = node_indexes_.try_emplace(
      {node.change.relation->oid(), node.change.action, key}, nodes_.size());
  if (is_new) nodes_.push_back(std::move(node));
  return entry->second;
}

void CascadeGraph::AddEdge(size_t parent_index,
                           const pg::Relation& referenced_relation,
                           const pg::ForeignKeyReference& key) {
  const Node& parent = nodes_[parent_index];
  const bool is_delete = parent.change.action == Action::kDelete;
  const std::string& referential_action =
      is_delete ? key.on_delete() : key.on_update();
  const pg::Relation* child = catalog_.FindRelationByOid(key.relation_oid());
  // NO ACTION and RESTRICT change nothing.
  if (child == nullptr || referential_action == "a" ||
      referential_action == "r")
    return;
  if (!is_delete &&
      std::ranges::none_of(key.target_columns(), [&](const std::string& name) {
        return MayChangeColumn(referenced_relation, name,
                               parent.updated_columns);
      })) {
    return;
  }
  const size_t child_index =
      is_delete && referential_action == "c"
          ? AddNode({{child, Action::kDelete}, {}}, nullptr)
          : AddNode({{child, Action::kUpdate},
                     {key.columns().begin(), key.columns().end()}},
                    &key);
  edges_.push_back({parent_index, child_index, &key, &referenced_relation});
}

std::vector<TableAction> CascadeGraph::ListTargets() const {
  std::vector<TableAction> targets;
  for (const Edge& edge : edges_) {
    const TableAction& change = nodes_[edge.child_index].change;
    if (std::ranges::count(targets, change) == 0) targets.push_back(change);
  }
  return targets;
}

bool CascadeGraph::MayBePreempted(const TableAction& change) const {
  return change.action == Action::kUpdate &&
         std::ranges::count(nodes_,
                            TableAction{change.relation, Action::kDelete},
                            &Node::change) > 0;
}

bool IsFullyReadable(const pg::Relation& relation) {
  return relation.may_select() &&
         std::ranges::all_of(relation.columns(), &pg::Column::may_select);
}

std::vector<uint32_t> ListStorageOids(const pg::Relation& relation,
                                      const CatalogIndex& catalog) {
  if (relation.kind() != "p") return {relation.oid()};
  std::vector<uint32_t> oids;
  for (const pg::Relation* member : catalog.GetInheritanceTree(relation))
    oids.push_back(member->oid());
  return oids;
}

}  // namespace postern::policy
