#ifndef POSTERN_POLICY_SERVICE_SQL_ANALYSIS_SAFE_FUNCTIONS_H_
#define POSTERN_POLICY_SERVICE_SQL_ANALYSIS_SAFE_FUNCTIONS_H_

#include "policy-service/model/catalog_index.h"

namespace postern::policy {

// Returns true if every role may call `function`: a built-in or extension
// function that is allowlisted, or is immutable and takes no handle to a
// database object. Always false for a user-defined routine.
bool IsSafeFunction(const pg::Function& function, const CatalogIndex& catalog);

// Returns true if values of `type` name or look up database objects or roles.
bool IsCatalogHandle(const pg::Type& type);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_ANALYSIS_SAFE_FUNCTIONS_H_
