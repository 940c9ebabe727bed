#include "policy-service/cache/normalized_text.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "policy-service/filter/filter_lexer.h"
#include "policy-service/redaction/secret_keys.h"
#include "policy-service/sql/parser/literal.h"
#include "policy-service/sql/parser/sql_tokens.h"

namespace postern::policy {
namespace {

// Any word can be the name of a protected column, except a part of a timestamp.
bool MayBeColumnName(absl::string_view word) {
  return word.find_first_not_of("0123456789-T") != absl::string_view::npos ||
         word == "T";
}

}  // namespace

std::optional<NormalizedText> NormalizeSql(const std::string& sql) {
  // NUL delimits the tokens of the shape.
  if (absl::StrContains(sql, '\0')) return std::nullopt;
  const std::optional<std::vector<SqlToken>> tokens = ScanSql(sql);
  if (!tokens.has_value()) return std::nullopt;
  NormalizedText normalized;
  normalized.shape.reserve(sql.size() + tokens->size());
  for (const SqlToken& token : *tokens) {
    const absl::string_view text =
        absl::string_view(sql).substr(token.start, token.end - token.start);
    if (token.kind == SqlToken::Kind::kComment) {
      normalized.may_label_secret |= HasSecretKey(text, IsSecretKey);
      if (!IsHint(text)) continue;
    }
    std::optional<Literal> literal = token.kind == SqlToken::Kind::kLiteral
                                         ? ParseLiteral(text)
                                         : std::nullopt;
    normalized.shape += '\0';
    if (!literal.has_value()) {
      normalized.shape.append(text.data(), text.size());
      continue;
    }
    normalized.shape +=
        {'\0', static_cast<char>('0' + static_cast<int>(literal->type))};
    normalized.may_label_secret |=
        literal->type == Literal::Type::kString &&
        HasSecretKey(literal->value, MayBeColumnName);
    normalized.literals.push_back({token.start, *std::move(literal)});
  }
  return normalized;
}

std::optional<NormalizedText> NormalizeFilter(const std::string& filter) {
  using enum FilterToken::Kind;
  absl::StatusOr<std::vector<FilterToken>> tokens = LexFilter(filter);
  if (!tokens.ok()) return std::nullopt;
  NormalizedText normalized{.may_label_secret = true};
  for (FilterToken& token : *tokens) {
    normalized.shape += {'\0', static_cast<char>(token.kind)};
    if (token.kind != kString && token.kind != kNumber && token.kind != kUuid) {
      normalized.shape += token.text;
      continue;
    }
    Literal::Type type = Literal::Type::kString;
    if (int64_t unused = 0; token.kind == kNumber) {
      type = absl::SimpleAtoi(token.text, &unused) ? Literal::Type::kInt8
                                                   : Literal::Type::kNumeric;
    }
    normalized.shape += static_cast<char>(type);
    normalized.literals.push_back({token.index, {type, std::move(token.text)}});
  }
  return normalized;
}

}  // namespace postern::policy
