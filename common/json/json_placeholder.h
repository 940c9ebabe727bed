#ifndef POSTERN_COMMON_JSON_JSON_PLACEHOLDER_H_
#define POSTERN_COMMON_JSON_JSON_PLACEHOLDER_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

// JsonObjectWriter copies a value once per enclosing object. To copy a large
// value only once, write a placeholder and substitute the value at the end.
namespace postern {

// Stands for a JSON value. JSON text cannot contain this control character.
inline constexpr char kJsonPlaceholder[] = "\x01";
// Stands for a JSON string, whose escaped content is substituted.
inline constexpr char kJsonStringPlaceholder[] = "\"\x01\"";

// Returns `json` with its placeholders replaced by `values`, in order. Values
// beyond the last placeholder are ignored. The result has capacity for one more
// byte, such as a line terminator.
std::string SubstitutePlaceholders(absl::string_view json,
                                   absl::Span<const absl::string_view> values);

}  // namespace postern

#endif  // POSTERN_COMMON_JSON_JSON_PLACEHOLDER_H_
