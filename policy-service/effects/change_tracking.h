#ifndef POSTERN_POLICY_SERVICE_EFFECTS_CHANGE_TRACKING_H_
#define POSTERN_POLICY_SERVICE_EFFECTS_CHANGE_TRACKING_H_

#include <vector>

#include "absl/status/status.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

using Relations = std::vector<const pg::Relation*>;

// Returns the relations that a call writes to directly or through foreign key
// actions, including all partitions and child tables.
Relations ListChangedRelations(const AccessSet& access_set,
                               const WriteStatements& writes);

// Fails if one of `changed_relations` is a foreign table without rollback
// support. The error status carries a Failure.
absl::Status CheckForeignTables(const Relations& changed_relations);

// Lists `changed_relations` in the commit guards of `plan`, and enables change
// tracking if the call can change more rows than its statements report.
void PlanChangeTracking(const ToolCall& call, const AccessSet& access_set,
                        const WriteStatements& writes,
                        const Relations& changed_relations,
                        executor::v1::Plan& plan);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_EFFECTS_CHANGE_TRACKING_H_
