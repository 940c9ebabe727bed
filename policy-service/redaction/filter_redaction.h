#ifndef POSTERN_POLICY_SERVICE_REDACTION_FILTER_REDACTION_H_
#define POSTERN_POLICY_SERVICE_REDACTION_FILTER_REDACTION_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace postern::policy {

// The classification of a field or parameter name supplied by the caller.
enum class NameClass : uint8_t {
  kNonSecret,
  kSecret,
  // Undefined, but possibly a misspelled secret name or an unquoted value.
  kPossiblySecret,
};

using NameClassifier = absl::FunctionRef<NameClass(absl::string_view name)>;

// Returns a typed tool's `filter` with a hash for each value that may be
// compared with a secret field, or nullopt if there is no such value.
std::optional<std::string> RedactFilter(const std::string& hash_key,
                                        NameClassifier classify,
                                        absl::string_view filter);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_FILTER_REDACTION_H_
