#ifndef POSTERN_COMMON_JSON_JSON_H_
#define POSTERN_COMMON_JSON_JSON_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "nlohmann/json.hpp"

namespace postern {

// Object keys are sorted, so DumpJson() returns a canonical form.
//
// A parsed number whose text does not round-trip through a double is stored as
// text in a binary value. Use IsNumber() and DumpJson() instead of the
// library's is_number() and dump().
using Json = nlohmann::json;
// Like Json, but preserves the insertion order of keys.
using OrderedJson = nlohmann::ordered_json;

// Parses strict JSON with at most `max_depth` levels and no duplicate keys.
// InvalidArgument gives the cause but never a value, which may be a secret.
absl::StatusOr<Json> ParseJson(absl::string_view text,
                               size_t max_depth = kMaxJsonDepth);

// Like ParseJson(), but accepts a byte order mark, comments and trailing
// commas.
absl::StatusOr<OrderedJson> ParseJsonFile(std::string text);

// Replaces comments, and optionally trailing commas, with spaces. Offsets and
// line numbers do not change.
void StripJsonComments(std::string& text, bool strips_trailing_commas);

// Returns the index of the quote that closes the string at `open_index`.
size_t FindJsonStringEnd(absl::string_view text, size_t open_index);

std::string DumpJson(const Json& value);
std::string DumpJson(const OrderedJson& value);

inline bool IsNumber(const Json& value) {
  return value.is_number() || value.is_binary();
}

// Returns the content of a string `value`, or any other value serialized as
// JSON.
std::string ToText(const Json& value);

bool IsUtf8(absl::string_view text);

// Returns the member `key` of `object`, or null if it is absent or `object` is
// not an object.
const Json& GetMemberOrNull(const Json& object, absl::string_view key);

// Like GetMemberOrNull(), but dots in `path` may also select nested objects.
const Json& GetMemberAtPath(const Json& object, absl::string_view path);

// Returns the string in `value`, or an empty string for any other type.
absl::string_view GetStringOrEmpty(const Json& value);

}  // namespace postern

#endif  // POSTERN_COMMON_JSON_JSON_H_
