#ifndef POSTERN_POLICY_SERVICE_TOOLS_LIBRARY_QUERY_TEMPLATE_H_
#define POSTERN_POLICY_SERVICE_TOOLS_LIBRARY_QUERY_TEMPLATE_H_

#include <string>
#include <vector>

#include "common/json/json.h"

namespace postern::policy {

// A library query with its parameters substituted, or the validation errors.
struct RenderedQuery {
  bool ok() const {
    return missing_parameters.empty() && unknown_parameters.empty() &&
           errors.empty();
  }

  std::string sql;
  std::vector<const Json*> missing_parameters;  // Declarations.
  std::vector<std::string> unknown_parameters;
  std::vector<std::string> errors;
};

// Replaces each {{name}} in the template of `query`, in one pass. A value
// cannot be parsed as SQL, provided that the template quotes its string
// parameters.
RenderedQuery RenderQuery(const Json& query, const Json& arguments);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_LIBRARY_QUERY_TEMPLATE_H_
