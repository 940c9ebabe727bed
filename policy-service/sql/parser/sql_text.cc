#include "policy-service/sql/parser/sql_text.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/results/failure.h"
#include "policy-service/sql/parser/sql_tokens.h"

namespace postern::policy {

absl::StatusOr<SqlText> SqlText::Scan(const std::string& text, size_t offset) {
  const std::optional<std::vector<SqlToken>> tokens = ScanSql(text);
  if (!tokens.has_value())
    return MakeRefusal("BadRequest", "The SQL cannot be tokenized.");
  SqlText sql(text, offset);
  std::vector<size_t> open_brackets;
  for (const SqlToken& token : *tokens) {
    if (token.kind == SqlToken::Kind::kComment) {
      sql.comments_.push_back({token.start, token.end});
      continue;
    }
    const size_t index = sql.size();
    sql.tokens_.push_back({token.start, token.end});
    // UESCAPE would combine three tokens into one identifier or literal.
    if (sql.MatchesToken(index, "uescape")) {
      return MakeRefusal(
          "BadRequest",
          "UESCAPE cannot be used here. Escape with the usual backslash.");
    }
    if (sql.MatchesToken(index, "(") || sql.MatchesToken(index, "[")) {
      open_brackets.push_back(index);
    } else if (!open_brackets.empty() &&
               (sql.MatchesToken(index, ")") || sql.MatchesToken(index, "]"))) {
      sql.tokens_[open_brackets.back()].closing_index = index;
      open_brackets.pop_back();
    }
  }
  return sql;
}

size_t SqlText::GetTokenIndex(size_t location) const {
  return std::ranges::lower_bound(tokens_, location - offset_, {},
                                  &Token::start) -
         tokens_.begin();
}

absl::string_view SqlText::GetToken(size_t index) const {
  if (index >= size()) return "";
  return absl::string_view(text_).substr(
      tokens_[index].start, tokens_[index].end - tokens_[index].start);
}

void SqlText::RemoveComments() {
  for (const Token& comment : comments_) {
    const size_t size = comment.end - comment.start;
    if (!IsHint(absl::string_view(text_).substr(comment.start)))
      text_.replace(comment.start, size, size, ' ');
  }
}

bool SqlText::MatchesToken(size_t index, absl::string_view word) const {
  const auto matches = [this](const Token& token, absl::string_view expected) {
    return token.end == token.start + expected.size() &&
           absl::EqualsIgnoreCase(
               absl::string_view(text_).substr(token.start, expected.size()),
               expected);
  };
  // After a dot or AS, any keyword is an identifier.
  if (index >= size() || !matches(tokens_[index], word)) return false;
  const bool is_name =
      index > 0 && absl::ascii_isalpha(word.front()) &&
      (matches(tokens_[index - 1], ".") || MatchesToken(index - 1, "as"));
  return !is_name;
}

size_t SqlText::FindToken(
    size_t start_index, std::initializer_list<absl::string_view> words) const {
  int case_depth = 0;
  for (size_t i = start_index; i < size(); ++i) {
    if (MatchesToken(i, ")") || MatchesToken(i, "]")) return i;
    if (case_depth == 0 &&
        std::ranges::any_of(words, [&](absl::string_view word) {
          return MatchesToken(i, word);
        })) {
      return i;
    }
    if (MatchesToken(i, "case")) ++case_depth;
    if (case_depth > 0 && MatchesToken(i, "end")) --case_depth;
    i = std::max(i, tokens_[i].closing_index);
  }
  return size();
}

std::string SqlText::GetText(size_t first, size_t end) const {
  // The newline terminates a trailing comment.
  return absl::StrCat(
      absl::string_view(text_).substr(
          GetTokenOffset(first), GetTokenOffset(end) - GetTokenOffset(first)),
      end < size() ? "" : "\n");
}

void SqlText::InsertBefore(size_t index, absl::string_view text) {
  absl::StrAppend(&edits_[index].prefix, " ", text, " ");
}

void SqlText::Replace(size_t first, size_t end, absl::string_view text) {
  for (size_t i = first; i < end; ++i) edits_[i].replacement = "";
  edits_[first].replacement = absl::StrCat(" ", text, " ");
}

void SqlText::AddClause(size_t index, absl::string_view keyword,
                        std::string body) {
  edits_[index].clauses.emplace_back(keyword, std::move(body));
}

std::optional<std::string> SqlText::FindAddedClause(
    size_t index, absl::string_view keyword) const {
  const auto edit = edits_.find(index);
  if (edit == edits_.end()) return std::nullopt;
  for (const auto& [clause_keyword, body] : edit->second.clauses) {
    if (clause_keyword == keyword) return body;
  }
  return std::nullopt;
}

void SqlText::AppendClauses(size_t index, std::string& sql) const {
  const auto edit = edits_.find(index);
  if (edit == edits_.end()) return;
  for (const auto& [keyword, body] : edit->second.clauses)
    absl::StrAppend(&sql, " ", keyword, " ", body, " ");
}

std::string SqlText::Render(size_t first, size_t end) const {
  if (first == end) return "";
  std::string sql;
  size_t next_index = first;
  for (auto it = edits_.lower_bound(first);
       it != edits_.end() && it->first <= end; ++it) {
    const auto& [index, edit] = *it;
    sql += GetText(next_index, index);
    next_index = index;
    if (index > first) sql += edit.prefix;
    if (index == end) break;
    if (index > first) AppendClauses(index, sql);
    if (edit.replacement.has_value()) {
      sql += *edit.replacement;
      ++next_index;
    }
  }
  return next_index < end ? sql + GetText(next_index, end) : sql;
}

std::string SqlText::RenderAfter(size_t index, size_t end) const {
  const auto edit = edits_.find(index + 1);
  return (edit == edits_.end() ? "" : edit->second.prefix) +
         Render(index + 1, end);
}

std::string SqlText::ApplyEdits() const {
  std::string sql = Render(0, size());
  AppendClauses(size(), sql);
  return sql;
}

}  // namespace postern::policy
