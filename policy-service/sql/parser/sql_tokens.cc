#include "policy-service/sql/parser/sql_tokens.h"

#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/suggestions.h"
#include "policy-service/model/catalog_index.h"

namespace postern::policy {
namespace {

// Long enough to identify the statement, and bounds the bytes that a caller can
// have stored.
constexpr size_t kMaxLoggedSqlBytes = size_t{16} << 10;

SqlToken::Kind GetTokenKind(const PgQuery__ScanToken& token) {
  switch (token.token) {
    case PG_QUERY__TOKEN__C_COMMENT:
    case PG_QUERY__TOKEN__SQL_COMMENT:
      return SqlToken::Kind::kComment;
    case PG_QUERY__TOKEN__BCONST:
    case PG_QUERY__TOKEN__FCONST:
    case PG_QUERY__TOKEN__ICONST:
    case PG_QUERY__TOKEN__SCONST:
    case PG_QUERY__TOKEN__UIDENT:
    case PG_QUERY__TOKEN__USCONST:
    case PG_QUERY__TOKEN__XCONST:
      return SqlToken::Kind::kLiteral;
    default:
      return token.token == PG_QUERY__TOKEN__IDENT ||
                     token.keyword_kind ==
                         PG_QUERY__KEYWORD_KIND__UNRESERVED_KEYWORD ||
                     token.keyword_kind ==
                         PG_QUERY__KEYWORD_KIND__COL_NAME_KEYWORD
                 ? SqlToken::Kind::kName
                 : SqlToken::Kind::kOther;
  }
}

bool MayBeSecret(const SqlToken& token, absl::string_view text) {
  return token.kind == SqlToken::Kind::kComment ||
         token.kind == SqlToken::Kind::kLiteral || absl::StartsWith(text, "\"");
}

std::optional<std::string> RedactTokens(const std::string& sql) {
  const std::optional<std::vector<SqlToken>> tokens = ScanSql(sql);
  if (!tokens.has_value()) return std::nullopt;
  std::string redacted;
  bool is_after_secret_keyword = false;
  bool is_copy_data = false;
  const std::vector<SqlToken>& token_list = *tokens;
  for (size_t i = 0; i < token_list.size(); ++i) {
    const size_t end =
        i + 1 < token_list.size() ? token_list[i + 1].start : sql.size();
    const absl::string_view padded_text = absl::string_view(sql).substr(
        token_list[i].start, end - token_list[i].start);
    const absl::string_view text =
        absl::StripTrailingAsciiWhitespace(padded_text);
    const absl::string_view whitespace = padded_text.substr(text.size());
    const bool is_redacted = is_copy_data || MayBeSecret(token_list[i], text) ||
                             (is_after_secret_keyword && text != ";");
    absl::StrAppend(&redacted, is_redacted ? "?" : text, whitespace);
    is_copy_data |= absl::EqualsIgnoreCase(text, "stdin");
    is_after_secret_keyword =
        text != ";" &&
        (is_after_secret_keyword || absl::EqualsIgnoreCase(text, "password") ||
         absl::EqualsIgnoreCase(text, "identified") ||
         absl::EqualsIgnoreCase(text, "role") ||
         absl::EqualsIgnoreCase(text, "user"));
  }
  return redacted;
}

bool IsPlainIdentifier(const std::string& name) {
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") !=
      std::string::npos) {
    return false;
  }
  const std::optional<std::vector<SqlToken>> tokens = ScanSql(name);
  return tokens.has_value() && tokens->size() == 1 &&
         tokens->front().kind == SqlToken::Kind::kName;
}

}  // namespace

std::optional<std::vector<SqlToken>> ScanSql(const std::string& sql) {
  const PgQueryScanResult scan = pg_query_scan(sql.c_str());
  const absl::Cleanup cleanup = [&] { pg_query_free_scan_result(scan); };
  if (scan.error != nullptr) return std::nullopt;
  // Unpacking allocates each token, which an arena makes cheap.
  std::array<std::byte, size_t{16} << 10>
      initial_block;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource arena(initial_block.data(),
                                            initial_block.size());
  ProtobufCAllocator allocator{
      [](void* resource, size_t size) {
        return static_cast<std::pmr::memory_resource*>(resource)->allocate(
            size);
      },
      [](void* /*resource*/, void* /*pointer*/) {},
      static_cast<std::pmr::memory_resource*>(&arena)};
  const PgQuery__ScanResult* result = pg_query__scan_result__unpack(
      &allocator, scan.pbuf.len, reinterpret_cast<uint8_t*>(scan.pbuf.data));
  if (result == nullptr) return std::nullopt;
  std::vector<SqlToken> tokens;
  tokens.reserve(result->n_tokens);
  for (size_t i = 0; i < result->n_tokens; ++i) {
    const size_t start = result->tokens[i]->start;
    // The scanner misreports the end of some literals.
    const size_t next_start =
        i + 1 < result->n_tokens ? result->tokens[i + 1]->start : sql.size();
    const absl::string_view text = absl::StripTrailingAsciiWhitespace(
        absl::string_view(sql).substr(start, next_start - start));
    tokens.emplace_back(start, start + text.size(),
                        GetTokenKind(*result->tokens[i]));
  }
  return tokens;
}

std::string RedactLiterals(const std::string& sql) {
  std::string prefix(TruncateUtf8(sql.c_str(), kMaxLoggedSqlBytes));
  std::optional<std::string> redacted = RedactTokens(prefix);
  if (!redacted.has_value()) {
    // Keep only the text before the first character that can start a literal,
    // quoted identifier or comment.
    prefix.erase(
        std::min(prefix.find_first_of("'\"$/0123456789"), prefix.size()));
    redacted = RedactTokens(prefix);
  }
  return absl::StrCat(redacted.value_or(""),
                      prefix.size() < sql.size() ? "?" : "");
}

std::string RenderSqlName(const SqlName& name) {
  const auto quote_if_needed = [](const std::string& part) {
    return IsPlainIdentifier(part) ? part : QuoteIdentifier(part);
  };
  return name.schema.empty() ? quote_if_needed(name.name)
                             : absl::StrCat(quote_if_needed(name.schema), ".",
                                            quote_if_needed(name.name));
}

}  // namespace postern::policy
