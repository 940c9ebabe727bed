#include "policy-service/sql/resolver/traversal/resolver_context.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/results/failure.h"
#include "policy-service/model/entity.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {

bool ResolverContext::CheckWorkBudget() {
  if (status_.ok() &&
      resolved_.work_units + (kFlowNodeCost * resolved_.flow_nodes.size()) >
          kMaxNameComparisons) {
    RecordError(MakeRefusal(
        "BadRequest",
        "The SQL has too many tables and columns to check. Send it in "
        "several calls."));
  }
  return status_.ok();
}

DataFlowNode* ResolverContext::CreateFlowNode(
    uint32_t type_oid, std::vector<DataFlowNode*> inputs) {
  return &resolved_.flow_nodes.emplace_back(type_oid, std::move(inputs));
}

void ResolverContext::RequirePermission(TableUse& table, Action action,
                                        absl::string_view reason) {
  if (table.actions.contains(action)) return;
  table.actions.insert(action);
  access_set_.AddRelation(
      *table.entity, facts_.executes ? action : Action::kRead,
      /*is_unqualified=*/!tree::IsPresent(table.range["schemaname"]));
  const Access* access = table.entity->FindAccess(role(), action);
  if (access == nullptr || (action == Action::kRead && access->has_field_rule &&
                            access->fields.empty())) {
    return RecordError(MakeRefusal(
        "PermissionDenied",
        absl::StrCat("The role ", Quote(role()), " lacks the ",
                     config::GetActionName(action), " permission on ",
                     Quote(tree::GetRangeVarName(table.range).ToString()),
                     reason, ". describe_entities shows what it may do.")));
  }
  if (!table.is_target && access->row_rule.has_value())
    table.is_restricted = true;
}

void ResolverContext::CheckAlias(absl::string_view alias) {
  if (alias == kTargetAlias || alias == kRowAlias || alias == kFenceAlias)
    RecordError(MakeRefusal("BadRequest",
                            absl::StrCat("The name ", Quote(alias),
                                         " is reserved. Use another alias.")));
}

}  // namespace postern::policy
