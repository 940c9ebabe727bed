#ifndef POSTERN_COMMON_CONFIG_ROLE_ORDER_H_
#define POSTERN_COMMON_CONFIG_ROLE_ORDER_H_

#include "common/config/config.h"

namespace postern::config {

// Fills Config::wider_roles. One role is wider than another if it has each of
// the other's actions on each entity and pattern, under no stricter rules,
// mode, approval or database identity. Limits do not count.
void OrderRoles(Config& config);

// Returns true if `narrow` has the database role, if any, and each setting of
// `wide`. Both are results of Config::FindDatabaseIdentity().
bool IsIdentityWithin(const Role* narrow, const Role* wide);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_ROLE_ORDER_H_
