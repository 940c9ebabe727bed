#ifndef POSTERN_POLICY_SERVICE_MODEL_CLAIMS_H_
#define POSTERN_POLICY_SERVICE_MODEL_CLAIMS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "nlohmann/json_fwd.hpp"

namespace postern::policy {

// The claims of a caller's token, for row rules and settings. Not thread-safe.
class Claims {
 public:
  // `json` is a JSON object or empty. `json` and `role` must outlive this
  // object.
  Claims(const std::string& json, const std::string& role)
      : json_(json), role_(role) {}

  // Returns the value of claim `name`, or its list elements, as text. "roles"
  // yields the active role. Fails with a Failure if the claim is missing, or if
  // a value is an object or a nested list and `accepts_json` is false.
  absl::StatusOr<std::vector<std::string>> GetValues(
      const std::string& name, bool accepts_json = false) const;
  // Returns the single element of GetValues(). Also fails if there are zero or
  // several, or if the value is the empty string, which is a prefix of every
  // string.
  absl::StatusOr<std::string> GetSingleValue(const std::string& name,
                                             bool accepts_json) const;

 private:
  absl::Status MakeMissingClaimError(const std::string& name) const;
  absl::Status MakeError(const std::string& name,
                         absl::string_view error_detail) const;

  const std::string& json_;
  const std::string& role_;
  mutable std::shared_ptr<const nlohmann::json> parsed_json_;  // Parsed lazily.
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_CLAIMS_H_
