#ifndef POSTERN_POLICY_SERVICE_REDACTION_SQL_REDACTION_H_
#define POSTERN_POLICY_SERVICE_REDACTION_SQL_REDACTION_H_

#include <string>

#include "policy-service/redaction/secret_index.h"

namespace postern::policy {

// Returns `sql` with a hash for each literal and comment.
std::string HashAllLiterals(const std::string& hash_key,
                            const std::string& sql);

// Returns `sql` with a hash for each literal that may be a secret and, if any
// literal is hashed, for each comment. `sql` may contain REPLACE and EXEC
// statements. If `sql` does not parse, all literals are hashed.
std::string HashSecretLiterals(const SecretIndex& index,
                               const std::string& hash_key,
                               const std::string& sql);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_SQL_REDACTION_H_
