#ifndef POSTERN_COMMON_AUTH_OS_USER_H_
#define POSTERN_COMMON_AUTH_OS_USER_H_

#include <string>

namespace postern {

// Returns the principal of the process's effective user: "os:NAME".
std::string GetOsPrincipal();

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_OS_USER_H_
