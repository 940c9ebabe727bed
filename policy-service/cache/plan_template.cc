#include "policy-service/cache/plan_template.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "policy-service/cache/normalized_text.h"
#include "policy-service/effects/write_guards.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/parameter_slots.h"
#include "policy-service/planning/plan_builder.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/parser/literal.h"

namespace postern::policy {

PlanTemplate::PlanTemplate(v1::Decision decision, ParameterSlots slots,
                           const NormalizedText& normalized)
    : decision_(std::move(decision)), slots_(std::move(slots)) {
  for (size_t i = 0; i < normalized.literals.size(); ++i) {
    const bool is_slot = slot_indexes_.size() < slots_.literals.size() &&
                         slots_.literals[slot_indexes_.size()].location ==
                             normalized.literals[i].location;
    (is_slot ? slot_indexes_ : fixed_indexes_).push_back(i);
  }
}

v1::Decision* PlanTemplate::Instantiate(const CompiledPolicy& policy,
                                        const v1::Caller& caller,
                                        const NormalizedText& normalized) {
  executor::v1::Plan& plan = *decision_.mutable_plan();
  if (!has_valid_claims_ ||
      plan.session().claims_json() != caller.claims_json())
    has_valid_claims_ = BindClaims(policy, caller);
  if (!has_valid_claims_ || slot_indexes_.size() != slots_.literals.size())
    return nullptr;
  executor::v1::Statement& statement = *plan.mutable_statements(0);
  for (size_t i = 0; i < slot_indexes_.size(); ++i) {
    const Literal& literal = normalized.literals[slot_indexes_[i]].literal;
    if (literal.GetSize() > slots_.literals[i].max_size) return nullptr;
    statement.set_parameters(slots_.literals[i].parameter_index, literal.value);
  }
  if (plan.is_write() &&
      std::ranges::any_of(statement.parameters(), HasQuotedLargeNumber))
    return nullptr;
  return &decision_;
}

bool PlanTemplate::BindClaims(const CompiledPolicy& policy,
                              const v1::Caller& caller) {
  executor::v1::Plan& plan = *decision_.mutable_plan();
  const Claims claims(caller.claims_json(), caller.role());
  for (const auto& [parameter_index, operand] : slots_.claims) {
    absl::StatusOr<std::string> value = operand->RenderValue(claims);
    if (!value.ok()) return false;
    plan.mutable_statements(0)->set_parameters(parameter_index,
                                               *std::move(value));
  }
  return SetIdentity(policy, caller, claims, *plan.mutable_session()).ok() &&
         CheckForNul(plan).ok();
}

}  // namespace postern::policy
