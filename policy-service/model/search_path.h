#ifndef POSTERN_POLICY_SERVICE_MODEL_SEARCH_PATH_H_
#define POSTERN_POLICY_SERVICE_MODEL_SEARCH_PATH_H_

#include <string>

#include "policy-service/model/entity.h"

namespace postern::policy {

// Returns true if generated SQL may compare a column of `entity` whose type
// belongs to an extension outside the login role's search path: in a row rule
// of `role`, or anywhere if `is_typed_call`. A call runs under that search
// path, but generated SQL needs the operators of the column's type, or citext
// would compare as text.
bool NeedsExtensionSchemas(const Entity& entity, const std::string& role,
                           bool is_typed_call);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_SEARCH_PATH_H_
