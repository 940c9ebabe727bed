#ifndef POSTERN_POLICY_SERVICE_RULES_GENERATED_ENTITIES_H_
#define POSTERN_POLICY_SERVICE_RULES_GENERATED_ENTITIES_H_

#include <vector>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {

// Returns the entities for --dsn: every object that the login role may use,
// except relations that contain other sessions' statement text.
std::vector<config::Entity> GenerateDatabaseEntities(
    const CatalogIndex& catalog);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_GENERATED_ENTITIES_H_
