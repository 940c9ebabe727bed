#include "edge/auth/local_caller.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "common/auth/os_user.h"
#include "common/json/json.h"

namespace postern::edge {

absl::StatusOr<policy::v1::Caller> MakeLocalCaller(
    const std::string& role, const std::vector<std::string>& claims) {
  if (!IsUtf8(role) || !std::ranges::all_of(claims, IsUtf8)) {
    return absl::InvalidArgumentError("--role and --claim must be UTF-8.");
  }
  Json claim_values;
  for (const std::string& claim : claims) {
    const size_t separator_index = claim.find('=');
    if (separator_index == 0 || separator_index == std::string::npos) {
      return absl::InvalidArgumentError(
          "Write each claim as --claim NAME=VALUE.");
    }
    claim_values[claim.substr(0, separator_index)].push_back(
        claim.substr(separator_index + 1));
  }
  for (Json& list : claim_values) {
    if (list.size() == 1) list = Json(list.front());
  }

  policy::v1::Caller caller;
  caller.set_principal(GetOsPrincipal());
  caller.set_role(absl::AsciiStrToLower(role));
  if (!claims.empty()) caller.set_claims_json(DumpJson(claim_values));
  return caller;
}

}  // namespace postern::edge
