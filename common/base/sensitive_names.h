#ifndef POSTERN_COMMON_BASE_SENSITIVE_NAMES_H_
#define POSTERN_COMMON_BASE_SENSITIVE_NAMES_H_

#include "absl/strings/string_view.h"

namespace postern {

// Classifies a column or parameter by its name, in snake_case or camelCase.

// Returns true for a credential or an identity number, such as "password_hash",
// "apiKey" or "ssn".
bool IsSecretName(absl::string_view name);

// Returns true for a secret name, and for personal data such as "email".
bool IsSensitiveName(absl::string_view name);

// Returns true if `name` describes a record and is not its content, such as
// "label" or "status".
bool IsDescriptiveName(absl::string_view name);

// Returns true if the words of `part` occur in `name` in sequence, as "email"
// does in "legacyEmail", "email2" and "emails", but not in "emailer". A
// sensitive `part` may also be joined to another word, as in "backupemail".
bool ContainsWords(absl::string_view name, absl::string_view part);

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_SENSITIVE_NAMES_H_
