#include "policy-service/redaction/filter_redaction.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/crypto/value_hash.h"
#include "policy-service/filter/filter_lexer.h"
#include "policy-service/redaction/secret_keys.h"

namespace postern::policy {
namespace {

bool IsKeyword(const FilterToken& token,
               std::initializer_list<absl::string_view> keywords) {
  return token.kind == FilterToken::Kind::kWord &&
         std::ranges::any_of(keywords, [&](absl::string_view keyword) {
           return absl::EqualsIgnoreCase(token.text, keyword);
         });
}

bool IsComparison(const FilterToken& token) {
  return IsKeyword(token, {"eq", "ne", "gt", "ge", "lt", "le", "in"});
}

bool IsConditionEnd(const FilterToken& token) {
  return token.kind == FilterToken::Kind::kEnd ||
         IsKeyword(token, {"and", "or"});
}

bool IsValue(const FilterToken& token) {
  return token.kind == FilterToken::Kind::kString ||
         token.kind == FilterToken::Kind::kNumber ||
         token.kind == FilterToken::Kind::kUuid ||
         token.kind == FilterToken::Kind::kTemporal ||
         token.kind == FilterToken::Kind::kClaim ||
         IsKeyword(token, {"true", "false"});
}

bool IsName(const FilterToken& token) {
  return (token.kind == FilterToken::Kind::kWord ||
          token.kind == FilterToken::Kind::kName) &&
         !IsValue(token) && !IsComparison(token) && !IsConditionEnd(token) &&
         !IsKeyword(token,
                    {"not", "null", "contains", "startswith", "endswith"});
}

std::string FormatToken(const FilterToken& token) {
  if (token.kind == FilterToken::Kind::kString) return QuoteLiteral(token.text);
  if (token.kind == FilterToken::Kind::kClaim) return "@claims." + token.text;
  return token.kind == FilterToken::Kind::kName ? QuoteIdentifier(token.text)
                                                : token.text;
}

}  // namespace

std::optional<std::string> RedactFilter(const std::string& hash_key,
                                        NameClassifier classify,
                                        absl::string_view filter) {
  const auto may_be_secret = [&](absl::string_view name) {
    return classify(name) != NameClass::kNonSecret;
  };
  const absl::StatusOr<std::vector<FilterToken>> tokens = LexFilter(filter);
  if (!tokens.ok()) {
    if (!HasSecretWord(filter, may_be_secret)) return std::nullopt;
    return HashValue(hash_key, filter);
  }
  std::string redacted_filter;
  bool is_changed = false;
  bool is_secret_condition = false;
  for (auto token = tokens->begin(); token->kind != FilterToken::Kind::kEnd;
       ++token) {
    if (token == tokens->begin() || IsConditionEnd(token[-1])) {
      const auto end = std::find_if(token, tokens->end(), IsConditionEnd);
      // A condition without a name continues the previous condition, as in:
      // password eq 'a' or 'b'.
      if (std::any_of(token, end, IsName))
        is_secret_condition =
            std::any_of(token, end, [&](const FilterToken& operand) {
              return IsName(operand) && may_be_secret(operand.text);
            });
    }
    const bool is_secret =
        (token->kind == FilterToken::Kind::kString &&
         HasSecretKey(token->text, IsSecretKey)) ||
        (is_secret_condition &&
         (IsValue(*token) ||
          (IsName(*token) && !IsComparison(token[1]) &&
           classify(token->text) == NameClass::kPossiblySecret)));
    is_changed |= is_secret;
    const bool needs_space = !redacted_filter.empty() &&
                             redacted_filter.back() != '(' &&
                             token->kind != FilterToken::Kind::kRightParen &&
                             token->kind != FilterToken::Kind::kComma;
    absl::StrAppend(
        &redacted_filter, needs_space ? " " : "",
        is_secret ? HashValue(hash_key, token->text) : FormatToken(*token));
  }
  if (!is_changed) return std::nullopt;
  return redacted_filter;
}

}  // namespace postern::policy
