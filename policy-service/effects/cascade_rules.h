#ifndef POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_RULES_H_
#define POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_RULES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "common/results/failure.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

// Determines which rows of one table a foreign key action may change for the
// caller: the rows that the role could change directly, through an entity of
// the table or of a table that shares its rows. A table without an entity is
// unrestricted.
class CascadeRule {
 public:
  enum class Scope : uint8_t { kNoRows, kSomeRows, kAllRows };

  // `call` must outlive this object.
  CascadeRule(const ToolCall& call, const CatalogIndex& catalog,
              const TableAction& target);

  const TableAction& target() const { return target_; }
  Scope scope() const { return scope_; }

  // Returns the rule as a condition on the row kCascadeRowAlias, and adds its
  // values to `statement`.
  std::string BuildCondition(Statement& statement) const;

  // Returns the rollback error for a write that violates the rule.
  Failure MakeViolationFailure(bool is_traced) const;

 private:
  const ToolCall& call_;
  const TableAction target_;
  std::vector<const Entity*> entities_;
  Scope scope_ = Scope::kNoRows;
};

// The CascadeRule of each change that the foreign key actions of one statement
// make.
class CascadeRules {
 public:
  // `call` must outlive this object.
  CascadeRules(const ToolCall& call, const CascadeGraph& graph);

  // In the order of CascadeGraph::ListTargets().
  const std::vector<CascadeRule>& rules() const { return rules_; }

  // `target` must be in CascadeGraph::ListTargets().
  const CascadeRule& GetRule(const TableAction& target) const;

 private:
  std::vector<CascadeRule> rules_;
};

// Adds guards that roll back `write` if its foreign key actions violate a
// CascadeRule, and adds the settings that they need to `session`.
void AddCascadeGuards(const ToolCall& call, WriteStatement& write,
                      executor::v1::SessionContext& session);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_EFFECTS_CASCADE_RULES_H_
