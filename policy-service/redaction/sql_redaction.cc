#include "policy-service/redaction/sql_redaction.h"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/crypto/value_hash.h"
#include "policy-service/redaction/secret_flow.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/redaction/secret_keys.h"
#include "policy-service/sql/parser/sql_parser.h"
#include "policy-service/sql/parser/sql_tokens.h"

namespace postern::policy {
namespace {

using Kind = SqlToken::Kind;

struct Token {
  Kind kind;
  size_t offset;
  absl::string_view text;
};

using Tokens = std::vector<Token>;

std::optional<Tokens> Tokenize(const std::string& sql) {
  const std::optional<std::vector<SqlToken>> scanned_tokens = ScanSql(sql);
  if (!scanned_tokens.has_value()) return std::nullopt;
  Tokens tokens;
  tokens.reserve(scanned_tokens->size());
  for (const SqlToken& token : *scanned_tokens)
    tokens.push_back(
        {token.kind, token.start,
         absl::string_view(sql).substr(token.start, token.end - token.start)});
  return tokens;
}

// `replace` returns a token's new text, or nullopt to leave it unchanged.
std::string ReplaceTokens(
    absl::string_view sql, const Tokens& tokens,
    absl::FunctionRef<std::optional<std::string>(size_t index)> replace) {
  std::string result;
  size_t copied_bytes = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::optional<std::string> replacement = replace(i);
    if (!replacement.has_value()) continue;
    absl::StrAppend(&result,
                    sql.substr(copied_bytes, tokens[i].offset - copied_bytes),
                    *replacement);
    copied_bytes = tokens[i].offset + tokens[i].text.size();
  }
  return absl::StrCat(result, sql.substr(copied_bytes));
}

std::string HashToken(const std::string& hash_key, absl::string_view text) {
  absl::string_view remaining = text;
  const std::optional<std::string> content =
      text.front() == '\'' ? ConsumeQuotedText(remaining) : std::nullopt;
  return HashValue(hash_key,
                   content.has_value() && remaining.empty() ? *content : text);
}

// SQL translated to PostgreSQL's grammar with the same data flow as the
// original, regardless of the caller's permissions.
struct PostgresSql {
  std::string text;
  // Maps each token's offset in `text` to its offset in the original SQL.
  std::map<size_t, size_t> original_offsets;
};

PostgresSql NormalizeDialect(Tokens tokens) {
  std::erase_if(
      tokens, [](const Token& token) { return token.kind == Kind::kComment; });
  const auto token_equals = [&](size_t index, absl::string_view word) {
    return index < tokens.size() &&
           absl::EqualsIgnoreCase(tokens[index].text, word);
  };
  PostgresSql sql;
  for (size_t first = 0, end = 0; first < tokens.size(); first = ++end) {
    while (end < tokens.size() && !token_equals(end, ";")) ++end;
    if (token_equals(first, "show") || token_equals(first, "describe") ||
        token_equals(first, "desc")) {
      sql.text += "SELECT;";
      continue;
    }
    const bool is_exec = token_equals(first, "exec");
    bool has_arguments = false;
    for (size_t i = first; i < end; ++i) {
      absl::string_view text = tokens[i].text;
      if (i == first && is_exec) {
        text = "CALL";
      } else if (i == first && token_equals(i, "replace")) {
        text = token_equals(i + 1, "into") ? "INSERT" : "UPDATE";
      } else if (is_exec && token_equals(i, "@") && token_equals(i + 2, "=")) {
        text = std::exchange(has_arguments, true) ? "" : "(";
      } else if (is_exec && i >= 2 && token_equals(i - 2, "@") &&
                 token_equals(i, "=")) {
        text = "=>";
      }
      sql.original_offsets[sql.text.size()] = tokens[i].offset;
      absl::StrAppend(&sql.text, text, " ");
    }
    absl::StrAppend(&sql.text, is_exec && !has_arguments ? "(" : "",
                    is_exec ? ");" : ";");
  }
  return sql;
}

std::optional<TokenReplacements> FindReplacements(const SecretIndex& index,
                                                  const std::string& hash_key,
                                                  const std::string& sql) {
  const auto& limits = index.policy().config().server_limits;
  if (const absl::StatusOr<ParsedSql> parsed = ParseSql(sql, limits);
      parsed.ok())
    return FindSecretConstants(index, hash_key, sql, *parsed);
  const PostgresSql normalized =
      NormalizeDialect(Tokenize(sql).value_or(Tokens()));
  const absl::StatusOr<ParsedSql> parsed = ParseSql(normalized.text, limits);
  if (!parsed.ok()) return std::nullopt;
  const std::optional<TokenReplacements> normalized_replacements =
      FindSecretConstants(index, hash_key, normalized.text, *parsed);
  if (!normalized_replacements.has_value()) return std::nullopt;
  TokenReplacements replacements;
  for (const auto& [offset, replacement] : *normalized_replacements) {
    const auto original = normalized.original_offsets.find(offset);
    if (original == normalized.original_offsets.end()) return std::nullopt;
    replacements[original->second] = replacement;
  }
  return replacements;
}

}  // namespace

std::string HashAllLiterals(const std::string& hash_key,
                            const std::string& sql) {
  const std::optional<Tokens> tokens = Tokenize(sql);
  if (!tokens.has_value()) return HashValue(hash_key, sql);
  return ReplaceTokens(sql, *tokens, [&](size_t i) {
    const Token& token = (*tokens)[i];
    return token.kind == Kind::kLiteral || token.kind == Kind::kComment
               ? std::optional(HashToken(hash_key, token.text))
               : std::nullopt;
  });
}

std::string HashSecretLiterals(const SecretIndex& index,
                               const std::string& hash_key,
                               const std::string& sql) {
  const std::optional<TokenReplacements> replacements =
      FindReplacements(index, hash_key, sql);
  if (!replacements.has_value()) return HashAllLiterals(hash_key, sql);
  if (replacements->empty() && !absl::StrContains(sql, "--") &&
      !absl::StrContains(sql, "/*"))
    return sql;
  const Tokens tokens = Tokenize(sql).value_or(Tokens());
  // A negative number starts at its sign, which may be some tokens earlier.
  bool is_in_number = false;
  const char* sign = "";
  return ReplaceTokens(
      sql, tokens, [&](size_t i) -> std::optional<std::string> {
        const Token& token = tokens[i];
        if (token.kind == Kind::kComment &&
            (!replacements->empty() || HasSecretKey(token.text, IsSecretKey)))
          return HashValue(hash_key, token.text);
        if (const auto it = replacements->find(token.offset);
            it != replacements->end()) {
          if (!it->second.empty()) return it->second;
          is_in_number = true;
          sign = token.text == "-" ? "-" : "";
          if (token.text == "-") return "";
        }
        if (!is_in_number || token.kind != Kind::kLiteral) return std::nullopt;
        is_in_number = false;
        return HashValue(hash_key, absl::StrCat(sign, token.text));
      });
}

}  // namespace postern::policy
