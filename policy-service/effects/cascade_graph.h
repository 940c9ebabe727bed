#ifndef POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_GRAPH_H_
#define POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {

// One kind of change to one table.
struct TableAction {
  const pg::Relation* relation;
  config::Action action;  // kUpdate or kDelete.

  bool operator==(const TableAction&) const = default;
};

// The foreign key actions that one statement can trigger, directly or
// transitively. The graph may have cycles. It holds pointers into the catalog.
class CascadeGraph {
 public:
  // A table has one node for its deletes, and one node per foreign key that
  // updates it, since PostgreSQL updates a row once per key.
  struct Node {
    TableAction change;
    std::vector<std::string> updated_columns;
  };

  struct Edge {
    size_t parent_index;
    size_t child_index;
    const pg::ForeignKeyReference* key;
    // The parent's table, or its partition or child table that `key`
    // references.
    const pg::Relation* referenced_relation;
  };

  explicit CascadeGraph(const CatalogIndex& catalog) : catalog_(catalog) {}

  // Adds a direct `change` of the statement and all changes that cascade from
  // it. For a table, the first root is node 0. A view is expanded to its
  // sources.
  void AddRoot(TableAction change, std::vector<std::string> updated_columns);

  const CatalogIndex& catalog() const { return catalog_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Edge>& edges() const { return edges_; }

  // Returns the distinct changes that foreign keys make, in the order of
  // edges().
  std::vector<TableAction> ListTargets() const;

  // Returns true if `change` updates rows that the statement may already have
  // deleted.
  bool MayBePreempted(const TableAction& change) const;

 private:
  // Returns the index of `node`, which is added unless it already exists.
  size_t AddNode(Node node, const pg::ForeignKeyReference* key);
  void AddEdge(size_t parent_index, const pg::Relation& referenced_relation,
               const pg::ForeignKeyReference& key);

  const CatalogIndex& catalog_;
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  size_t expanded_count_ = 0;
  std::vector<std::tuple<uint32_t, config::Action, std::vector<std::string>>>
      visited_views_;
  std::map<std::tuple<uint32_t, config::Action, const pg::ForeignKeyReference*>,
           size_t>
      node_indexes_;
};

// Returns true if the login role may read every column of `relation`, and
// therefore its system columns.
bool IsFullyReadable(const pg::Relation& relation);

// Returns the OIDs of the tables that store the rows which a foreign key of
// `relation` changes: includes partitions, but not inheritance children.
std::vector<uint32_t> ListStorageOids(const pg::Relation& relation,
                                      const CatalogIndex& catalog);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_GRAPH_H_
