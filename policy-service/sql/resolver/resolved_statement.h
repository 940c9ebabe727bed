// The result of name resolution for one statement and role. It points into the
// parse tree and the compiled policy.

#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_RESOLVED_STATEMENT_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_RESOLVED_STATEMENT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {

// The aliases that the rewriter generates. A caller's statement must not use
// them.
inline constexpr char kTargetAlias[] = "postern_target";
inline constexpr char kRowAlias[] = "postern_row";
inline constexpr char kFenceAlias[] = "postern_fence";

struct RangeTableEntry;
struct TableUse;

// Describes how a field policy makes a value differ from the stored value.
struct Redaction {
  TableUse* table = nullptr;
  // Null if the value only lacks the table's hidden columns.
  const Field* masked_field = nullptr;
  // True if the value is the mask's output itself, not derived from it.
  bool is_masked_text = false;
  // True if the table's key determines the redacted part.
  bool is_from_one_row = true;
  // Set if the value is a whole row of this entry, or that row as JSON.
  const RangeTableEntry* row = nullptr;
};

// A value in the statement's data flow graph, with its inputs.
struct DataFlowNode {
  // Nonzero only for a stored value or a constant, which needs no evaluation.
  uint32_t type_oid = 0;
  std::vector<DataFlowNode*> inputs;
  // The outer values that a subquery among the inputs refers to.
  std::vector<DataFlowNode*> correlated_nodes;

  // Filled by AnalyzeLeakproofness(). The nodes that a condition equates with
  // this node.
  std::vector<DataFlowNode*> equal_nodes;
  // `is_exposed` is true if the planner could pass this value to non-leakproof
  // code before a row policy is applied; `exposes_equals` is true if that also
  // holds for `equal_nodes`.
  bool is_exposed = false;
  bool exposes_equals = false;
  // True if an index on this value could be used.
  bool is_index_candidate = false;

  std::optional<Redaction> redaction;
};

// A column of a FROM entry or of a query result.
struct Column {
  absl::string_view name;
  DataFlowNode* flow_node = nullptr;
  // The alias of the column's FROM entry; empty if the entry has none.
  absl::string_view qualifier;
  // Set if the FROM entry is an entity.
  TableUse* table = nullptr;
  const Field* field = nullptr;
};

// A reference to a table or view, but not to a WITH query.
struct TableUse {
  // A WHERE conjunct that can be duplicated alongside the row policy.
  struct Filter {
    const Field* field;
    std::string comparison_sql;  // Such as " = 7".
  };

  const Entity* entity = nullptr;  // Null for a view of information_schema.
  tree::Element range;             // The RangeVar.
  std::optional<tree::Element> sample;  // Its RangeTableSample.
  config::Actions actions;
  bool is_target = false;
  // For a source: true if a subquery replaces the table. For a target: true if
  // the table has hidden or masked columns.
  bool is_restricted = false;
  // See IsProtectedView(). A subquery replaces the view if a condition requires
  // it.
  bool is_protected_view = false;
  // True if the table is in a WITH query that is referenced more than once.
  bool is_repeated = false;
  std::vector<Column> columns;
  std::vector<Filter> filters;
  // For a target: its alias as SQL, and the location and node of each column
  // reference.
  std::string sql_alias;
  std::vector<std::pair<size_t, DataFlowNode*>> references;
};

// The expressions that replace a column reference or, with
// `preserves_original`, follow it.
struct ColumnRefRewrite {
  size_t location = 0;
  size_t part_count = 0;
  std::vector<std::string> expressions;
  bool preserves_original = false;
};

// An INSERT, UPDATE, DELETE or MERGE.
struct WriteUse {
  absl::string_view kind;  // Such as "UpdateStmt".
  tree::Element node;
  TableUse* target = nullptr;
  // True in WITH or under EXPLAIN ANALYZE, where no command tag reports the row
  // count.
  bool is_nested = false;
  size_t write_index = 0;  // Index among the statement's writes.
  // The masked fields that the write sets to an expression, whose result must
  // not be masked text.
  std::vector<std::pair<const Field*, config::Mask>> masked_fields;
  // Set if an upsert assigns a key that only the database may set. The upsert
  // may then update rows but not insert any.
  const Field* sequence_key = nullptr;
  // The types of the RETURNING columns; empty unless all are known.
  std::vector<uint32_t> returned_type_oids;
  // If `is_nested`: the name of the first RETURNING column, and its rewrite if
  // it comes from a star.
  absl::string_view first_output_name;
  ColumnRefRewrite* first_star_rewrite = nullptr;
};

// One top-level AND operand of a WHERE, ON or HAVING clause.
struct Conjunct {
  tree::Element node;
  DataFlowNode* flow_node = nullptr;
  // For a WHERE conjunct: the nesting depth of its query.
  std::optional<int> where_depth;
};

// A reference "x.name" where x has no column `name`, or may have none.
struct FieldNotation {
  std::string name;
  // True if x may be a scalar rather than a row.
  bool may_be_scalar = false;
  // The columns of x, if `name` is known not to be among them.
  const std::vector<Column>* columns = nullptr;
};

inline constexpr size_t kAllColumns = std::numeric_limits<size_t>::max();

// The columns that field policies remove from a RangeTableEntry.
struct HiddenColumns {
  // Merges in `other`, whose first column is at index `offset`.
  void Merge(const HiddenColumns& other, size_t offset) {
    has_field_rule |= other.has_field_rule;
    if (other.tables.empty()) return;
    tables.insert(tables.end(), other.tables.begin(), other.tables.end());
    first_index = std::min(first_index, offset + other.first_index);
  }

  // True if a field policy applies, even if it currently hides no column.
  bool has_field_rule = false;
  // The tables that have hidden columns.
  std::vector<TableUse*> tables;
  // The columns before this index have the same positions as in the
  // unrestricted table.
  size_t first_index = kAllColumns;
};

// A FROM entry or a query result.
struct RangeTableEntry {
  absl::string_view alias;
  std::vector<Column> columns;
  // True if the entry may have additional columns with unknown names and
  // positions.
  bool may_have_more_columns = false;
  TableUse* table = nullptr;
  // The tables that FOR UPDATE on this entry would lock.
  std::vector<TableUse*> lockable_tables;
  // The nodes of the columns with unknown names, until an alias is applied.
  std::vector<DataFlowNode*> unnamed_nodes;
  bool has_unnamed_columns = false;
  HiddenColumns hidden_columns;
};

// Not copyable or movable, since it holds pointers to its own members.
struct ResolvedStatement {
  // A resolved column reference, with the depth of the query that defines the
  // column.
  struct Binding {
    Column column;
    int depth = 0;
  };

  ResolvedStatement() = default;
  ResolvedStatement(const ResolvedStatement&) = delete;
  ResolvedStatement& operator=(const ResolvedStatement&) = delete;

  std::deque<TableUse> tables;
  std::deque<WriteUse> writes;
  // The SQL names of the tables that TRUNCATE empties.
  std::set<std::string> truncated_tables;
  std::deque<ColumnRefRewrite> column_ref_rewrites;
  std::vector<FieldNotation> field_notations;

  // For AnalyzeLeakproofness().
  std::vector<Conjunct> conjuncts;
  // From USING.
  std::vector<std::pair<DataFlowNode*, DataFlowNode*>> join_pairs;
  std::vector<DataFlowNode*> sort_key_nodes;
  // Expressions on the nullable side of an outer join, which the planner may
  // evaluate before a join inside a view.
  std::vector<DataFlowNode*> outer_join_nodes;
  // Values that escape the data flow analysis.
  std::vector<DataFlowNode*> escaped_nodes;
  // Keyed by location: the unambiguous column references, and the single output
  // column of each uncorrelated subquery.
  absl::flat_hash_map<size_t, Binding> bindings;
  absl::flat_hash_map<size_t, DataFlowNode*> subqueries;
  // True if the evaluation order is unknown, so every value counts as exposed.
  bool exposes_all = false;

  // A redacted value on which the result depends. Allowed only in a read.
  std::optional<Redaction> consumed_redaction;
  // Filled by CheckFunctions().
  bool calls_volatile_routine = false;
  bool calls_aggregate = false;

  // True if a name is known not to be a column visible to the role.
  bool has_unknown_column = false;
  // Cumulative work for the payload, including this statement. See
  // kMaxNameComparisons.
  size_t work_units = 0;

  std::deque<DataFlowNode> flow_nodes;
  std::deque<RangeTableEntry> entries;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_RESOLVED_STATEMENT_H_
