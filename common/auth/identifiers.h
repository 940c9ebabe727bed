#ifndef POSTERN_COMMON_AUTH_IDENTIFIERS_H_
#define POSTERN_COMMON_AUTH_IDENTIFIERS_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/json/json.h"

namespace postern {

// Returns "CLAIM:VALUE" for each of `claims` that identifies the token's
// subject. An issuer may put one value in different claims of its access token
// and its ID token, and may give each client a different "sub".
std::vector<std::string> ExtractIdentifiers(const Json& claims);

// Returns true if any value in `first` equals any in `second`, whichever claims
// they come from. Both are results of ExtractIdentifiers(). The comparison
// ignores ASCII case, unless both values are opaque ids.
bool HaveCommonIdentifier(absl::Span<const std::string> first,
                          absl::Span<const std::string> second);

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_IDENTIFIERS_H_
