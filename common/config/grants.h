#ifndef POSTERN_COMMON_CONFIG_GRANTS_H_
#define POSTERN_COMMON_CONFIG_GRANTS_H_

#include <string>
#include <vector>

#include "common/config/config.h"

namespace postern::config {

// Returns the grants of `role`, its own or inherited; empty if it has none.
const Grants& GetGrants(const Permissions& permissions,
                        const std::string& role);

// Returns true if "include" or "mask" names `column`.
bool IsColumnListed(const Grant& grant, const std::string& column);

// Returns true if `grant` has a field rule but no "include" list, does not name
// `column`, and that name looks like a secret or has the name of an excluded or
// masked column as a word.
bool IsHiddenByName(const Grant& grant, const std::string& column);

// Adds the restrictions of `other` to `grant`. The operation is commutative.
void IntersectGrant(const Grant& other, Grant& grant);

// Applies IntersectGrant() to each action. Removes the actions that `other`
// lacks.
void IntersectGrants(const Grants& other, Grants& grants);

// Returns what `after` allows and `before` does not, each as a phrase that
// follows "may", such as `read the column "ssn"`. Row rules are compared as
// text, one top-level "and" operand at a time.
std::vector<std::string> ListWiderGrants(const Grants& before,
                                         const Grants& after);

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_GRANTS_H_
