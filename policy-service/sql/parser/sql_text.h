#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_TEXT_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_TEXT_H_

#include <cstddef>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace postern::policy {

// One statement as tokens, with its pending edits. An edit inserts text between
// tokens or replaces entire tokens; all other text is preserved.
class SqlText {
 public:
  // `text` starts at `offset` in the parsed text.
  // An error carries a Failure.
  static absl::StatusOr<SqlText> Scan(const std::string& text,
                                      size_t offset = 0);

  // Returns the token count. Token indexes start at 0 and exclude comments.
  size_t size() const { return tokens_.size(); }
  // Returns the index of the token at the parse tree `location`.
  size_t GetTokenIndex(size_t location) const;
  size_t GetLocation(size_t index) const {
    return offset_ + GetTokenOffset(index);
  }
  // Returns the original text of the token at `index`; empty past the end.
  absl::string_view GetToken(size_t index) const;
  // Replaces each comment, except a hint, by spaces.
  void RemoveComments();

  // Returns true if the token at `index` is the keyword or punctuation `word`,
  // ignoring case.
  bool MatchesToken(size_t index, absl::string_view word) const;
  // Returns the index of the first token at or after `start_index` that matches
  // one of `words` outside brackets and CASE. If there is none, returns the
  // index of the enclosing closing bracket, or size().
  size_t FindToken(size_t start_index,
                   std::initializer_list<absl::string_view> words) const;
  // Returns the original text of the tokens [`first`, `end`), with any trailing
  // comments.
  std::string GetText(size_t first, size_t end) const;

  // Insertions at the same `index` appear in call order.
  void InsertBefore(size_t index, absl::string_view text);
  void Replace(size_t first, size_t end, absl::string_view text);

  // `keyword` must be a string literal. Adds the clause "`keyword` `body`"
  // before the token at `index`, after any insertions there.
  void AddClause(size_t index, absl::string_view keyword, std::string body);
  // Returns the body of that clause, if it was added.
  std::optional<std::string> FindAddedClause(size_t index,
                                             absl::string_view keyword) const;

  // Returns the edited text of the tokens [`first`, `end`). An insertion
  // belongs to the token before it, and a clause that is added at `end` is left
  // out.
  std::string Render(size_t first, size_t end) const;
  // Returns the edited text after the token at `index`, up to `end`.
  std::string RenderAfter(size_t index, size_t end) const;
  // Returns the whole edited statement.
  std::string ApplyEdits() const;

 private:
  struct Token {
    size_t start = 0;
    size_t end = 0;
    size_t closing_index = 0;  // Matching closing bracket, if any.
  };

  struct Edit {
    std::string prefix;
    std::vector<std::pair<absl::string_view, std::string>> clauses;
    std::optional<std::string> replacement;
  };

  SqlText(absl::string_view text, size_t offset)
      : text_(text), offset_(offset) {}

  void AppendClauses(size_t index, std::string& sql) const;

  size_t GetTokenOffset(size_t index) const {
    return index < size() ? tokens_[index].start : text_.size();
  }

  std::string text_;
  size_t offset_;
  std::vector<Token> tokens_;
  std::vector<Token> comments_;
  std::map<size_t, Edit> edits_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_TEXT_H_
