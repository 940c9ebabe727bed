#ifndef POSTERN_POLICY_SERVICE_RULES_ROW_SECURITY_H_
#define POSTERN_POLICY_SERVICE_RULES_ROW_SECURITY_H_

#include <map>
#include <string>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/diagnostics.h"

namespace postern::policy {

// Returns the database role `name`, or the login role if `name` is empty.
// Returns null if the login role cannot switch to that role.
const pg::DatabaseRole* FindDatabaseRole(const std::string& name,
                                         const CatalogIndex& catalog);

// Returns a table whose rows `role` accesses through `relation` without that
// table's row security, or null. The causes are the role's own exemption, that
// of a view's owner, a materialized view, a function that a view calls, and a
// parent or child table that has no row security of its own.
const pg::Relation* FindBypassedTable(const pg::Relation& relation,
                                      const pg::DatabaseRole& role,
                                      const CatalogIndex& catalog);

// Removes from each role the actions on `entity` that bypass row security and
// have no row rule. Roles whose identity is a key of `unsafe_roles` are
// skipped, as all their calls are refused.
void EnforceRowSecurity(const config::Config& config,
                        const std::map<std::string, std::string>& unsafe_roles,
                        Entity& entity, Diagnostics& diagnostics);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_RULES_ROW_SECURITY_H_
