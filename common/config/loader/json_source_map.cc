#include "common/config/loader/json_source_map.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/json/json.h"

namespace postern::config {
namespace {

class Scanner {
 public:
  explicit Scanner(absl::string_view text)
      : text_(text), offset_(absl::StartsWith(text, "\xEF\xBB\xBF") ? 3 : 0) {}

  JsonSourceMap ScanValue(bool has_key) {
    SkipSpace();
    JsonSourceMap value{.line = line_, .key_start = offset_};
    if (has_key) {
      SkipString();
      value.key = ToText(
          ParseJson(text_.substr(value.key_start, offset_ - value.key_start))
              .value_or(""));
      SkipSpace();
      ++offset_;  // The colon.
      SkipSpace();
    }
    value.start = offset_;
    if (const char first_char = Peek();
        first_char == '{' || first_char == '[') {
      ++offset_;
      for (SkipSpace(); Peek() != '}' && Peek() != ']'; SkipSpace()) {
        if (Peek() != ',') {
          value.children.push_back(ScanValue(first_char == '{'));
        } else if (const size_t comma_offset = offset_++;
                   !value.children.empty()) {
          value.children.back().comma_offset = comma_offset;
        }
      }
      ++offset_;
    } else if (first_char == '"') {
      SkipString();
    } else {
      offset_ = std::min(text_.find_first_of(",]} \t\r\n", offset_ + 1),
                         text_.size());
    }
    value.end = offset_;
    return value;
  }

 private:
  char Peek() const { return offset_ < text_.size() ? text_[offset_] : ']'; }

  void SkipString() { offset_ = FindJsonStringEnd(text_, offset_) + 1; }

  void SkipSpace() {
    for (; absl::ascii_isspace(Peek()); ++offset_)
      line_ += Peek() == '\n' ? 1 : 0;
  }

  const absl::string_view text_;
  size_t offset_;
  int line_ = 1;
};

}  // namespace

JsonSourceMap JsonSourceMap::FromText(absl::string_view text) {
  std::string stripped_text(text);
  StripJsonComments(stripped_text, /*strips_trailing_commas=*/false);
  return Scanner(stripped_text).ScanValue(/*has_key=*/false);
}

std::pair<const JsonSourceMap*, bool> JsonSourceMap::Find(
    absl::string_view path) const {
  absl::ConsumePrefix(&path, ".");
  std::pair best_match(this, path.empty());
  // A key may contain a dot, so several children can match.
  for (size_t i = 0; i < children.size() && !best_match.second; ++i) {
    const JsonSourceMap& child = children[i];
    absl::string_view remaining_path = path;
    if (absl::ConsumePrefix(&remaining_path, child.key_start == child.start
                                                 ? absl::StrCat("[", i, "]")
                                                 : child.key) &&
        (remaining_path.empty() || remaining_path[0] == '.' ||
         remaining_path[0] == '['))
      best_match = child.Find(remaining_path);
  }
  return best_match;
}

}  // namespace postern::config
