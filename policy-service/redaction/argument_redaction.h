#ifndef POSTERN_POLICY_SERVICE_REDACTION_ARGUMENT_REDACTION_H_
#define POSTERN_POLICY_SERVICE_REDACTION_ARGUMENT_REDACTION_H_

#include <string>

#include "common/json/json.h"
#include "policy-service/redaction/secret_index.h"

namespace postern::policy {

// Hashes each value that may be a secret in `arguments`, the JSON object of a
// call of `tool`. Returns true if `arguments` changed.
bool RedactArguments(const SecretIndex& index, const std::string& hash_key,
                     const std::string& tool, Json& arguments);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_ARGUMENT_REDACTION_H_
