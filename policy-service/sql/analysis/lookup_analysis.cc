#include "policy-service/sql/analysis/lookup_analysis.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/key_lookup.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

// Bounds the quadratic search.
constexpr size_t kMaxLookupTables = 16;

class LookupAnalyzer {
 public:
  LookupAnalyzer(const ResolvedStatement& resolved, const RoleContext& context)
      : resolved_(resolved), context_(context) {}

  Lookups Analyze() && {
    for (const TableUse& table : resolved_.tables) {
      if (table.entity == nullptr || scans_.size() == kMaxLookupTables)
        return {};
      if (std::ranges::any_of(resolved_.writes, [&](const WriteUse& write) {
            return write.target == &table && write.kind == "InsertStmt";
          }))
        continue;
      for (const Column& column : table.columns) {
        if (column.field != nullptr && !column.field->mask.has_value())
          columns_[column.flow_node] = {scans_.size(), column.field->column};
      }
      scans_.push_back({&table});
    }
    for (const Conjunct& conjunct : resolved_.conjuncts) ReadConjunct(conjunct);
    for (const auto& [left, right] : resolved_.join_pairs) AddJoin(left, right);
    for (Scan& scan : scans_) AddRuleEqualities(scan);
    if (scans_.size() == 1 && resolved_.tables.size() == 1)
      lookups_.max_row_count = ComputeMaxRowCount(scans_[0]);
    while (CoverByUniqueKey() || CoverByIndex()) {
    }
    lookups_.covers_all_tables = std::ranges::all_of(scans_, &Scan::is_covered);
    return std::move(lookups_);
  }

 private:
  struct Scan {
    const TableUse* table;
    // The columns that equal a constant, a value of the row rule or a column of
    // a covered table.
    std::vector<absl::string_view> columns;
    // For the leading `columns`, which equal constants: the number of those
    // constants.
    std::vector<uint64_t> value_counts;
    bool is_covered = false;

    const pg::Relation& relation() const { return *table->entity->relation; }
  };
  struct ScanColumn {
    size_t scan_index;
    const pg::Column* column;
  };

  const ResolvedStatement::Binding* FindBinding(tree::Value node) const {
    if (!tree::IsPresent(node["ColumnRef"])) return nullptr;
    const auto it =
        resolved_.bindings.find(tree::GetLocation(node["ColumnRef"]));
    return it == resolved_.bindings.end() ? nullptr : &it->second;
  }

  // A constant of another type can equal several values of `column`.
  bool IsConstantOf(tree::Value node, const pg::Column& column) const {
    if (tree::IsPresent(node["A_Const"])) return true;
    if (!tree::IsPresent(node["TypeCast"]["arg"]["A_Const"])) return false;
    const pg::Type* type = context_.catalog.FindType(
        tree::ToName(node["TypeCast"]["typeName"]["names"]));
    return type != nullptr && type->oid() == column.type_oid();
  }

  void ReadConjunct(const Conjunct& conjunct) {
    const tree::Value comparison = conjunct.node["A_Expr"];
    const absl::string_view kind = tree::GetStringView(comparison["kind"]);
    if ((kind != "AEXPR_OP" && kind != "AEXPR_IN") ||
        tree::GetLastString(comparison["name"]) != "=" ||
        !tree::IsPresent(comparison["lexpr"]))
      return;
    const ResolvedStatement::Binding* left = FindBinding(comparison["lexpr"]);
    const ResolvedStatement::Binding* right = FindBinding(comparison["rexpr"]);
    if (left != nullptr && right != nullptr)
      return AddJoin(left->column.flow_node, right->column.flow_node);
    const ResolvedStatement::Binding* binding = left != nullptr ? left : right;
    if (binding == nullptr || binding->depth != conjunct.where_depth) return;
    const auto it = columns_.find(binding->column.flow_node);
    const tree::Value operand = comparison[left != nullptr ? "rexpr" : "lexpr"];
    const std::vector<tree::Element> values =
        kind == "AEXPR_IN" ? tree::GetElements(operand["List"]["items"])
                           : std::vector{operand.value_unsafe()};
    if (it == columns_.end() ||
        !std::ranges::all_of(values, [&](tree::Element value) {
          return IsConstantOf(tree::ToValue(value), *it->second.column);
        }))
      return;
    Scan& scan = scans_[it->second.scan_index];
    scan.columns.emplace_back(it->second.column->name());
    scan.value_counts.push_back(values.size());
  }

  void AddJoin(const DataFlowNode* left, const DataFlowNode* right) {
    const auto first = columns_.find(left);
    const auto second = columns_.find(right);
    if (first == columns_.end() || second == columns_.end()) return;
    joins_.emplace_back(first->second, second->second);
    joins_.emplace_back(second->second, first->second);
  }

  void AddRuleEqualities(Scan& scan) const {
    for (const Action action : scan.table->actions) {
      if (const Access* access =
              scan.table->entity->FindAccess(context_.role, action)) {
        for (const absl::string_view column : ListRuleEqualities(*access))
          scan.columns.push_back(column);
      }
    }
  }

  static std::optional<uint64_t> ComputeMaxRowCount(const Scan& scan) {
    const pg::UniqueKey* key = FindUniqueKey(scan.relation(), scan.columns);
    if (key == nullptr) return std::nullopt;
    uint64_t row_count = 1;
    for (const std::string& name : key->columns()) {
      const size_t index =
          std::ranges::find(scan.columns, name) - scan.columns.begin();
      if (index < scan.value_counts.size())
        row_count *= scan.value_counts[index];
      if (row_count > std::numeric_limits<uint32_t>::max()) return std::nullopt;
    }
    return row_count;
  }

  // CoverByUniqueKey() and CoverByIndex() cover one more table, if they can.
  bool CoverByUniqueKey() {
    for (Scan& scan : scans_) {
      if (scan.is_covered ||
          FindUniqueKey(scan.relation(), scan.columns) == nullptr)
        continue;
      MarkCovered(scan);
      return true;
    }
    return false;
  }

  // A table without a constant of the caller's comes last.
  bool CoverByIndex() {
    for (const bool needs_constant : {true, false}) {
      for (Scan& scan : scans_) {
        if (scan.is_covered || (needs_constant && scan.value_counts.empty()))
          continue;
        std::optional<pg::IndexLookup> lookup =
            FindIndexLookup(scan.relation(), scan.columns);
        if (!lookup.has_value()) continue;
        lookups_.index_lookups.push_back(*std::move(lookup));
        MarkCovered(scan);
        return true;
      }
    }
    return false;
  }

  void MarkCovered(Scan& scan) {
    scan.is_covered = true;
    for (const auto& [source, target] : joins_) {
      if (&scans_[source.scan_index] == &scan)
        scans_[target.scan_index].columns.emplace_back(target.column->name());
    }
  }

  const ResolvedStatement& resolved_;
  const RoleContext& context_;
  std::vector<Scan> scans_;
  absl::flat_hash_map<const DataFlowNode*, ScanColumn> columns_;
  std::vector<std::pair<ScanColumn, ScanColumn>> joins_;  // In both directions.
  Lookups lookups_;
};

}  // namespace

Lookups AnalyzeLookups(const ResolvedStatement& resolved,
                       const RoleContext& context) {
  return LookupAnalyzer(resolved, context).Analyze();
}

}  // namespace postern::policy
