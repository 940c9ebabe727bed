#ifndef POSTERN_POLICY_SERVICE_RULES_PARENT_TABLES_H_
#define POSTERN_POLICY_SERVICE_RULES_PARENT_TABLES_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/diagnostics.h"

namespace postern::policy {

// Disables a parent table's entity for each role that has fewer permissions on
// a child's entity, because a parent reads, modifies and truncates its
// children's rows. `unbound_tables` are the tables whose entity failed to bind
// to the catalog, and so grants nothing.
void DisableMorePermissiveParents(
    const config::Config& config,
    const absl::flat_hash_set<const pg::Relation*>& unbound_tables,
    std::vector<Entity>& entities, Diagnostics& diagnostics);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_PARENT_TABLES_H_
