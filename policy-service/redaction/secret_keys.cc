#include "policy-service/redaction/secret_keys.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "common/base/sensitive_names.h"
#include "common/crypto/value_hash.h"
#include "common/json/json.h"

namespace postern::policy {
namespace {

constexpr size_t kMaxCachedNames = 8192;
constexpr size_t kMaxCachedNameBytes = 64;

}  // namespace

bool IsSecretKey(absl::string_view name) {
  thread_local absl::flat_hash_map<std::string, bool> cache;
  if (const auto it = cache.find(name); it != cache.end()) return it->second;
  const bool is_secret =
      IsSecretName(absl::StrReplaceAll(name, {{"-", "_"}, {" ", "_"}}));
  if (cache.size() == kMaxCachedNames) cache.clear();
  if (name.size() <= kMaxCachedNameBytes) cache.emplace(name, is_secret);
  return is_secret;
}

absl::string_view ConsumeWord(absl::string_view& text,
                              absl::string_view extra_characters) {
  const auto is_word_character = [&](char c) {
    return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c) ||
           absl::StrContains(extra_characters, c);
  };
  text.remove_prefix(std::ranges::find_if(text, is_word_character) -
                     text.begin());
  const absl::string_view word = text.substr(
      0, std::ranges::find_if_not(text, is_word_character) - text.begin());
  text.remove_prefix(word.size());
  return word;
}

bool HasSecretWord(absl::string_view text, NamePredicate is_secret) {
  while (!text.empty()) {
    const absl::string_view word = ConsumeWord(text, "-");
    if (!word.empty() && is_secret(word)) return true;
  }
  return false;
}

bool HasSecretKey(absl::string_view text, NamePredicate is_secret) {
  if (absl::StartsWith(text, "$.")) return HasSecretWord(text, is_secret);
  while (!text.empty()) {
    const absl::string_view word = ConsumeWord(text, "-");
    const size_t separator_index = text.find_first_not_of("\\\"' \t\r\n");
    if (separator_index != absl::string_view::npos &&
        absl::StrContains(":=>", text[separator_index]) && is_secret(word))
      return true;
  }
  return false;
}

bool HashJsonValue(const std::string& hash_key, Json& value) {
  if (value.is_null()) return false;
  value = HashValue(hash_key, ToText(value));
  return true;
}

bool RedactJson(const std::string& hash_key, NamePredicate is_secret,
                Json& value) {
  if (value.is_string()) {
    std::optional<Json> nested_json =
        ParseJsonContainer(GetStringOrEmpty(value));
    if (!nested_json.has_value())
      return HasSecretKey(GetStringOrEmpty(value), is_secret) &&
             HashJsonValue(hash_key, value);
    if (!RedactJson(hash_key, is_secret, *nested_json)) return false;
    value = DumpJson(*nested_json);
    return true;
  }
  if (!value.is_structured()) return false;
  bool is_changed = false;
  for (const auto& member : value.items()) {
    is_changed |= value.is_object() && is_secret(member.key())
                      ? HashJsonValue(hash_key, member.value())
                      : RedactJson(hash_key, is_secret, member.value());
  }
  return is_changed;
}

std::optional<Json> ParseJsonContainer(absl::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  if (!absl::StartsWith(text, "{") && !absl::StartsWith(text, "["))
    return std::nullopt;
  absl::StatusOr<Json> parsed = ParseJson(text);
  if (!parsed.ok()) return std::nullopt;
  return std::make_optional<Json>(*std::move(parsed));
}

}  // namespace postern::policy
