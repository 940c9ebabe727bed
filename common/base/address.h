#ifndef POSTERN_COMMON_BASE_ADDRESS_H_
#define POSTERN_COMMON_BASE_ADDRESS_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace postern {

// The components of an http or https URL.
struct Url {
  std::string scheme;
  std::string authority;  // "HOST" or "HOST:PORT", without user information.
  std::string path;       // Includes the query string.
};

// Returns nullopt unless `url` is valid and starts with http:// or https://.
std::optional<Url> SplitUrl(absl::string_view url);

// Returns the host in "HOST", "HOST:PORT" or "[IPV6]:PORT", without brackets.
absl::string_view GetHost(absl::string_view authority);

// Returns true if `host` is "localhost" or a loopback address.
bool IsLoopbackHost(absl::string_view host);

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_ADDRESS_H_
