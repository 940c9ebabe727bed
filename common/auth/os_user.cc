#include "common/auth/os_user.h"

#include <pwd.h>
#include <unistd.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "common/json/json.h"

namespace postern {

std::string GetOsPrincipal() {
  const passwd* user = getpwuid(geteuid());
  return user != nullptr && IsUtf8(user->pw_name)
             ? absl::StrCat("os:", user->pw_name)
             : absl::StrCat("os:", geteuid());
}

}  // namespace postern
