#ifndef POSTERN_POLICY_SERVICE_REDACTION_SECRET_KEYS_H_
#define POSTERN_POLICY_SERVICE_REDACTION_SECRET_KEYS_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "common/json/json.h"

// Finds secrets inside a value by the key that labels them, as in
// {"password": "x"} or password=x.
namespace postern::policy {

using NamePredicate = absl::FunctionRef<bool(absl::string_view name)>;

// IsSecretName() with a per-thread cache. Hyphens and spaces count as
// underscores.
bool IsSecretKey(absl::string_view name);

// Removes the first word and all preceding characters from `text`, and returns
// the word, or an empty view if there is none. A word consists of letters,
// digits, underscores, non-ASCII bytes and `extra_characters`.
absl::string_view ConsumeWord(absl::string_view& text,
                              absl::string_view extra_characters = "");

// Returns true if any word of `text` satisfies `is_secret`.
bool HasSecretWord(absl::string_view text, NamePredicate is_secret);

// Returns true if a word that satisfies `is_secret` is the key of a value in
// `text`, as in JSON, hstore, XML, a connection string or a JSON path.
bool HasSecretKey(absl::string_view text, NamePredicate is_secret);

// Replaces `value` by its hash, unless it is null. Returns true if `value`
// changed.
bool HashJsonValue(const std::string& hash_key, Json& value);

// Hashes each member of `value`, at any depth, whose key satisfies `is_secret`,
// and each secret inside a string. Returns true if `value` changed.
bool RedactJson(const std::string& hash_key, NamePredicate is_secret,
                Json& value);

// Parses `text` if it is a JSON object or array.
std::optional<Json> ParseJsonContainer(absl::string_view text);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_SECRET_KEYS_H_
