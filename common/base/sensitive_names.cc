#include "common/base/sensitive_names.h"

#include <cstddef>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "re2/re2.h"

namespace postern {
namespace {

// Returns the words of `name` in lower case, each between underscores:
// "userSSNHash2" gives "_user_ssn_hash_2_".
std::string DelimitWords(absl::string_view name) {
  std::string words = "_";
  const auto end_word = [&] {
    if (words.back() != '_') words += '_';
  };
  for (size_t i = 0; i < name.size(); ++i) {
    const char current = name[i];
    const char previous = i == 0 ? '_' : name[i - 1];
    const char next = i + 1 == name.size() ? '_' : name[i + 1];
    if (absl::ascii_ispunct(current) || absl::ascii_isspace(current)) {
      end_word();
      continue;
    }
    if (absl::ascii_isdigit(current) != absl::ascii_isdigit(previous) ||
        (absl::ascii_isupper(current) &&
         (absl::ascii_islower(previous) ||
          (absl::ascii_islower(next) && next != 's')))) {
      end_word();
    }
    words += absl::ascii_tolower(current);
  }
  end_word();
  return words;
}

}  // namespace

bool IsSecretName(absl::string_view name) {
  static const auto& kSecretPattern = *new RE2(
      "pass_?(w(or)?d|phrase|code)|secret([^a]|a[^r])|token([^i]|i[^sz])|"
      "credential|passport|mnemonic|seed_?phrase|connection_?string|"
      "(api|private|priv|access|hmac|signing|encryption|crypto|master|session|"
      "ssh|gpg|pgp|aes|rsa|auth|licen[cs]e|webhook|recovery|reset|stripe)_?key|"
      "pwd?hash|bank_?account_$|"
      "(recovery|backup|reset|verification|security|auth|access)_?code|"
      "security_?answer|credit_?card|card_?n(o_|um)|social_?(security|ins)|"
      "tax(payer)?_?(id|number)|national_?(id|ins)|"
      "(account|routing|identity)_?n(o_|um)|drivers?_?licen[cs]e|"
      "_(pwd|pw|pass|pin|ssn|sin|tin|itin|nino|cpf|aadhaar|iban|cvv|cvc|pan|"
      "otp|totp|mfa|salt|hash|hmac|jwt|dsn|id_number|cc_num(ber)?)s?_");
  // Excludes a timestamp, count or flag about a secret, and LLM token counts.
  static const auto& kMetadataPattern = *new RE2(
      "_(at|count|enabled|required)_$|"
      "^_(input|output|total|max|num|prompt|completion)_tokens_$");
  const std::string words = DelimitWords(name);
  return RE2::PartialMatch(words, kSecretPattern) &&
         !RE2::PartialMatch(words, kMetadataPattern);
}

bool IsSensitiveName(absl::string_view name) {
  static const auto& kPersonalDataPattern =
      *new RE2("e_?mail|phone|birth|salary|_(dob|mobile)_");
  return IsSecretName(name) ||
         RE2::PartialMatch(DelimitWords(name), kPersonalDataPattern);
}

bool IsDescriptiveName(absl::string_view name) {
  static const auto& kDescriptivePattern = *new RE2(
      "_(name|label|title|description|status|state|type|kind|provider|scopes?|"
      "version|count)_$");
  return RE2::PartialMatch(DelimitWords(name), kDescriptivePattern);
}

bool ContainsWords(absl::string_view name, absl::string_view part) {
  const std::string name_words = DelimitWords(name);
  std::string part_words = DelimitWords(part);
  part_words.pop_back();
  if (part_words.empty()) return false;
  if (absl::StrContains(name_words, absl::StrCat(part_words, "_")) ||
      absl::StrContains(name_words, absl::StrCat(part_words, "s_")))
    return true;
  // PostgreSQL folds an unquoted backupEmail to one word. A shorter suffix is
  // an inflection.
  const std::string word = RE2::QuoteMeta(part_words.substr(1));
  return absl::StrContains(name_words, part_words.substr(1)) &&
         IsSensitiveName(part) &&
         RE2::PartialMatch(name_words, absl::StrCat("[a-z]{3}", word, "s?_|_",
                                                    word, "[a-z]{3}"));
}

}  // namespace postern
