#include "common/base/unicode_escape.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace postern {
namespace {

char32_t ConsumeCodePoint(absl::string_view& text) {
  const auto lead_byte = static_cast<unsigned char>(text.front());
  const size_t size =
      std::clamp<size_t>(std::countl_one(lead_byte), 1, text.size());
  char32_t character = size == 1 ? lead_byte : lead_byte & (0x7F >> size);
  for (const char c : text.substr(1, size - 1))
    character = (character << 6) | (c & 0x3F);
  text.remove_prefix(size);
  return character;
}

// Returns true for control, tag, zero-width, bidirectional and line separator
// characters.
bool IsInvisible(char32_t c) {
  return (c < 0x20 && c != '\t') || (c >= 0x7F && c <= 0x9F) || c == 0xAD ||
         c == 0x61C || (c >= 0x200B && c <= 0x200F) ||
         (c >= 0x2028 && c <= 0x202E) || (c >= 0x2060 && c <= 0x2069) ||
         c == 0xFEFF || (c >= 0xE0000 && c <= 0xE007F);
}

}  // namespace

std::string EscapeInvisibleCharacters(absl::string_view text,
                                      absl::string_view line_break) {
  std::string escaped;
  while (!text.empty()) {
    if (absl::ConsumePrefix(&text, "\n") ||
        absl::ConsumePrefix(&text, "\r\n")) {
      absl::StrAppend(&escaped, line_break);
      continue;
    }
    const char* start = text.data();
    if (const char32_t c = ConsumeCodePoint(text); IsInvisible(c)) {
      absl::StrAppendFormat(&escaped, "<U+%04X>", static_cast<uint32_t>(c));
    } else {
      escaped.append(start, text.data());
    }
  }
  return escaped;
}

}  // namespace postern
