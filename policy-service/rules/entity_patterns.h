#ifndef POSTERN_POLICY_SERVICE_RULES_ENTITY_PATTERNS_H_
#define POSTERN_POLICY_SERVICE_RULES_ENTITY_PATTERNS_H_

#include <string>
#include <vector>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/rules/diagnostics.h"

namespace postern::policy {

// Returns an entity for each table of `provider` that the config's patterns
// match. A table that several patterns match, directly or through a parent,
// gets the intersection of their permissions. A pattern never exposes a table
// that has an explicit entity, even a disabled one, nor a parent or child of
// such a table.
std::vector<config::Entity> ExpandEntityPatterns(const config::Config& config,
                                                 const std::string& provider,
                                                 const CatalogIndex& catalog,
                                                 Diagnostics& diagnostics);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_ENTITY_PATTERNS_H_
