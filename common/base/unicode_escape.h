#ifndef POSTERN_COMMON_BASE_UNICODE_ESCAPE_H_
#define POSTERN_COMMON_BASE_UNICODE_ESCAPE_H_

#include <string>

#include "absl/strings/string_view.h"

namespace postern {

// Returns the UTF-8 `text` with each invisible or bidirectional character
// escaped as <U+XXXX>, and each line break replaced by `line_break`.
std::string EscapeInvisibleCharacters(absl::string_view text,
                                      absl::string_view line_break);

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_UNICODE_ESCAPE_H_
