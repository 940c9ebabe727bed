#ifndef POSTERN_POLICY_SERVICE_PLANNING_PLANNED_CALL_H_
#define POSTERN_POLICY_SERVICE_PLANNING_PLANNED_CALL_H_

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/parameter_slots.h"
#include "policy-service/model/write_text.h"
#include "policy-service/planning/tool_call.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// One action that a statement performs on its target entity.
struct TableWrite {
  int statement_index;  // Index into Plan.statements.
  const Entity* entity;
  Action action;
  std::shared_ptr<const WriteText> text;  // Of the whole statement.
  std::vector<std::string> updated_columns;
};

// What a write plan changes directly.
struct WriteSummary {
  explicit WriteSummary(AccessSet accessed) : access_set(std::move(accessed)) {}

  AccessSet access_set;
  std::vector<TableWrite> writes;  // In statement order.
  // False if a row count would disclose rows that the role may not read.
  bool may_count = true;
  std::set<std::string> warnings;  // For the approval prompt.
};

// A plan for an executor, before the guards on a write's effects are added.
struct DatabasePlan {
  bool requires_approval() const {
    return verdict == v1::VERDICT_REQUIRE_APPROVAL;
  }

  v1::Verdict verdict = v1::VERDICT_REFUSE;
  executor::v1::Plan plan;
  std::optional<WriteSummary> write_summary;  // Set if plan.is_write().
  std::optional<v1::Cursor> page_start;       // Set for a paginated read.
  // Set if the plan can serve as a template for other calls.
  std::optional<ParameterSlots> slots;
};

// What a planner determined about a call, even if it then refused the call.
struct CallFacts {
  // The fields that depend on the tool. If `query_class` is empty, "select" is
  // logged; if `arguments_json` is empty, the caller's arguments are.
  audit::v1::Analysis analysis;
  // Decision.rules. Set only if Call.explain is.
  std::vector<std::string> rules;
};

// The return value of a tool's planner.
struct PlannedCall {
  // A status is a refusal: it is never OK, and it carries a Failure. A result
  // needs no database access.
  using Outcome = std::variant<absl::Status, executor::v1::Result,
                               v1::CredentialsReload, DatabasePlan>;

  // These constructors are implicit, like those of absl::StatusOr, so that a
  // planner can use RETURN_IF_ERROR.
  // NOLINTBEGIN(google-explicit-constructor)
  PlannedCall(absl::Status refusal) : outcome(std::move(refusal)) {}
  PlannedCall(executor::v1::Result result) : outcome(std::move(result)) {}
  // NOLINTEND(google-explicit-constructor)
  template <typename Value>
  PlannedCall(Value value, CallFacts call_facts)
      : outcome(std::move(value)), facts(std::move(call_facts)) {}

  Outcome outcome;
  CallFacts facts;
};

// Returns the value or the error of `build`, an
// absl::StatusOr<Value>(const ToolCall&, CallFacts&), with the facts that it
// recorded in either case.
template <typename Builder>
PlannedCall PlanWithFacts(const ToolCall& call, Builder build) {
  CallFacts facts;
  auto value = build(call, facts);
  if (!value.ok()) return {std::move(value).status(), std::move(facts)};
  return {*std::move(value), std::move(facts)};
}

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_PLANNING_PLANNED_CALL_H_
