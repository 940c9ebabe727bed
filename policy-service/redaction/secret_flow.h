#ifndef POSTERN_POLICY_SERVICE_REDACTION_SECRET_FLOW_H_
#define POSTERN_POLICY_SERVICE_REDACTION_SECRET_FLOW_H_

#include <optional>
#include <string>

#include "policy-service/redaction/secret_index.h"
#include "policy-service/redaction/secret_marker.h"
#include "policy-service/sql/parser/sql_parser.h"

namespace postern::policy {

// Finds the constants in `parsed`, the parse tree of `sql`, that are stored in,
// compared with or passed to a secret column or parameter, directly or through
// subqueries. Names are matched without regard to scope, so the result is an
// over-approximation. Returns nullopt if any constant could be a secret.
std::optional<TokenReplacements> FindSecretConstants(
    const SecretIndex& index, const std::string& hash_key,
    const std::string& sql, const ParsedSql& parsed);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_SECRET_FLOW_H_
