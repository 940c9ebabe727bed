#include "policy-service/decision/hashed_values.h"

#include <string>

#include "common/crypto/value_hash.h"
#include "common/json/json.h"
#include "policy-service/redaction/argument_redaction.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/redaction/secret_keys.h"
#include "policy-service/redaction/sql_redaction.h"

namespace postern::policy {
namespace {

// Hashes `value` in place. `preserves_keys` is true for a record, whose keys
// are field names; the keys of a nested object are data.
void HashJson(const std::string& key, Json& value, bool preserves_keys) {
  if (value.is_array() || (value.is_object() && preserves_keys)) {
    for (Json& element : value)
      HashJson(key, element, /*preserves_keys=*/false);
  } else {
    HashJsonValue(key, value);
  }
}

void HashAllValues(const std::string& key, audit::v1::Analysis& analysis) {
  analysis.set_has_hashed_values(true);
  analysis.set_sql(HashAllLiterals(key, analysis.sql()));
  if (!analysis.source().empty())
    analysis.set_source(HashValue(key, analysis.source()));
  if (Json arguments = ParseJson(analysis.arguments_json()).value_or(Json());
      arguments.is_object()) {
    for (const auto& member : arguments.items()) {
      if (member.key() == "sql" && member.value().is_string()) {
        member.value() = HashAllLiterals(key, member.value());
      } else if (member.key() != "entity" || analysis.entities().empty()) {
        HashJson(key, member.value(),
                 /*preserves_keys=*/member.key() == "data" ||
                     member.key() == "keys" || member.key() == "fields" ||
                     member.key() == "parameters");
      }
    }
    analysis.set_arguments_json(DumpJson(arguments));
  }
}

void HashSecretValues(const SecretIndex& index, const v1::Call& call,
                      audit::v1::Analysis& analysis) {
  Json arguments = ParseJson(analysis.arguments_json()).value_or(Json());
  if (!arguments.is_object() ||
      !RedactArguments(index, call.default_hash_key(), call.tool(), arguments))
    return;
  analysis.set_has_hashed_values(true);
  analysis.set_arguments_json(DumpJson(arguments));
  if (!analysis.sql().empty())
    analysis.set_sql(
        std::string(GetStringOrEmpty(GetMemberOrNull(arguments, "sql"))));
}

}  // namespace

void HashValues(const SecretIndex& index, const v1::Call& call,
                bool has_static_result, audit::v1::Analysis& analysis) {
  const std::string& key = index.policy().config().audit.hash_key;
  if (!key.empty()) {
    HashAllValues(key, analysis);
  } else if (has_static_result ||
             index.policy().custom_tools().contains(call.tool()) ||
             index.MayHoldSecret(analysis.arguments_json())) {
    HashSecretValues(index, call, analysis);
  }
}

}  // namespace postern::policy
