#ifndef POSTERN_COMMON_JSON_JSON_TEXT_H_
#define POSTERN_COMMON_JSON_JSON_TEXT_H_

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"

// Serializes JSON directly to a string, for code that concatenates responses
// without building a tree. All input must be valid UTF-8.
namespace postern {

// Appends `text` with JSON string escaping, without quotes.
void AppendJsonEscaped(absl::string_view text, std::string& out);
std::string EscapeJson(absl::string_view text);

// Appends `text` as a JSON string, with its quotes.
void AppendJsonString(absl::string_view text, std::string& out);
std::string ToJsonString(absl::string_view text);

// Joins `items`, which are serialized JSON values, into an array.
template <typename Items>
std::string ToJsonArray(const Items& items) {
  return absl::StrCat("[", absl::StrJoin(items, ","), "]");
}

template <typename Texts>
std::string ToJsonStringArray(const Texts& texts) {
  const auto append_string = [](std::string* out, absl::string_view text) {
    AppendJsonString(text, *out);
  };
  return absl::StrCat("[", absl::StrJoin(texts, ",", append_string), "]");
}

// Builds one JSON object, member by member. Keys must need no escaping.
class JsonObjectWriter {
 public:
  // Adds `json` without escaping.
  JsonObjectWriter& AddRaw(absl::string_view key, absl::string_view json);
  JsonObjectWriter& AddString(absl::string_view key, absl::string_view text);
  // Adds nothing if `text` is empty.
  JsonObjectWriter& AddOptionalString(absl::string_view key,
                                      absl::string_view text);
  JsonObjectWriter& AddNumber(absl::string_view key, int64_t number);
  JsonObjectWriter& AddBool(absl::string_view key, bool value);

  // Returns the object and leaves the writer unusable.
  std::string Finish();

 private:
  void AppendKey(absl::string_view key);

  std::string json_ = "{";
};

}  // namespace postern

#endif  // POSTERN_COMMON_JSON_JSON_TEXT_H_
