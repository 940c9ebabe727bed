#ifndef POSTERN_POLICY_SERVICE_DECISION_HASHED_VALUES_H_
#define POSTERN_POLICY_SERVICE_DECISION_HASHED_VALUES_H_

#include "policy-service/redaction/secret_index.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// Replaces values in `analysis` by keyed hashes: all values if
// runtime.audit.hash-key is set, and otherwise those that may be secrets, under
// `call.default_hash_key`. Equal values get equal hashes. `has_static_result`
// is true if the call was refused or needs no executor.
void HashValues(const SecretIndex& index, const v1::Call& call,
                bool has_static_result, audit::v1::Analysis& analysis);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_DECISION_HASHED_VALUES_H_
