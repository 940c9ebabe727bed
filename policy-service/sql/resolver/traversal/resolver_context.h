#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_RESOLVER_CONTEXT_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_RESOLVER_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/resolver/redaction_checker.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

// The cost of copying a column and of creating a data flow node, in name
// comparisons.
inline constexpr size_t kColumnCopyCost = 32;
inline constexpr size_t kFlowNodeCost = 100;

struct WithQuery {
  absl::string_view name;
  tree::Element definition;
  std::optional<RangeTableEntry> result;  // nullopt until resolved.
  int reference_count = 0;
  bool has_forward_reference = false;
};

// The state of an expression subquery that is being resolved.
struct SubqueryFrame {
  int depth;  // Depth of the enclosing query.
  std::vector<DataFlowNode*> correlated_nodes;
};

// The inputs, the output, the first error and the work budget that the
// resolvers of one statement share.
class ResolverContext {
 public:
  // The arguments must outlive this object.
  ResolverContext(const StatementFacts& facts, const RoleContext& role_context,
                  AccessSet& access_set, ResolvedStatement& resolved)
      : facts_(facts),
        role_context_(role_context),
        access_set_(access_set),
        resolved_(resolved) {}
  ResolverContext(const ResolverContext&) = delete;
  ResolverContext& operator=(const ResolverContext&) = delete;

  const StatementFacts& facts() const { return facts_; }
  const RoleContext& role_context() const { return role_context_; }
  const CompiledPolicy& policy() const { return role_context_.policy; }
  const CatalogIndex& catalog() const { return role_context_.catalog; }
  const std::string& role() const { return role_context_.role; }
  AccessSet& access_set() { return access_set_; }
  ResolvedStatement& resolved() { return resolved_; }
  RedactionChecker& redaction_checker() { return redaction_checker_; }

  // The first recorded error.
  const absl::Status& status() const { return status_; }
  void RecordError(absl::Status status) { status_.Update(std::move(status)); }

  // Work is counted in name comparisons.
  size_t& work_units() { return resolved_.work_units; }
  void AddWork(size_t units) { resolved_.work_units += units; }
  // Returns false after an error or if the work exceeds kMaxNameComparisons.
  // Each resolution step then returns immediately.
  bool CheckWorkBudget();

  DataFlowNode* CreateFlowNode(uint32_t type_oid = 0,
                               std::vector<DataFlowNode*> inputs = {});
  // Adds `table` to the access set, and records an error if the role lacks
  // `action` on it. `reason` follows the table's name in the message.
  void RequirePermission(TableUse& table, Action action,
                         absl::string_view reason = "");
  // Records an error if the rewriter reserves `alias`.
  void CheckAlias(absl::string_view alias);

  // Marks the start of a query or write. Returns true for the outermost one.
  bool EnterQuery() { return std::exchange(is_outermost_, false); }
  // The WITH queries in scope and the open expression subqueries, innermost
  // last.
  std::deque<WithQuery>& with_queries() { return with_queries_; }
  std::vector<SubqueryFrame>& subqueries() { return subqueries_; }
  // The target of the current write, or null.
  TableUse* target() const { return target_; }
  void set_target(TableUse* target) { target_ = target; }
  // True if any table resolved so far has a masked or hidden column.
  bool has_redactions() const { return has_redactions_; }
  void set_has_redactions(bool value) { has_redactions_ = value; }

 private:
  const StatementFacts& facts_;
  const RoleContext& role_context_;
  AccessSet& access_set_;
  ResolvedStatement& resolved_;
  absl::Status status_;
  RedactionChecker redaction_checker_{role_context_.role, resolved_, status_};
  std::deque<WithQuery> with_queries_;
  std::vector<SubqueryFrame> subqueries_;
  TableUse* target_ = nullptr;
  bool is_outermost_ = true;
  bool has_redactions_ = false;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_RESOLVER_CONTEXT_H_
