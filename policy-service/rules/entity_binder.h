#ifndef POSTERN_POLICY_SERVICE_RULES_ENTITY_BINDER_H_
#define POSTERN_POLICY_SERVICE_RULES_ENTITY_BINDER_H_

#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/diagnostics.h"

namespace postern::policy {

// Binds the config entity `source` to `catalog` and compiles its rules. Fails
// if the object or its columns do not exist. A rule that fails to compile
// disables the entity for its role and adds an error to `diagnostics`.
absl::StatusOr<Entity> BindEntity(const config::Entity& source,
                                  const config::Config& config,
                                  const CatalogIndex& catalog,
                                  Diagnostics& diagnostics);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_ENTITY_BINDER_H_
