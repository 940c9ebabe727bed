#include "policy-service/filter/filter.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "policy-service/filter/condition_builder.h"
#include "policy-service/filter/filter_lexer.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"

namespace postern::policy {
namespace {

using Kind = FilterToken::Kind;

constexpr std::pair<const char*, const char*> kComparisons[] = {
    {"eq", " = "},  {"ne", " <> "}, {"gt", " > "},
    {"ge", " >= "}, {"lt", " < "},  {"le", " <= "}};

// Recursive-descent parser. ConditionBuilder does the type checking and SQL
// generation.
class Parser {
 public:
  Parser(const std::vector<FilterToken>& tokens, FieldFinder find_field,
         const CatalogIndex& catalog)
      : next_token_(tokens.data()),
        find_field_(find_field),
        builder_(catalog) {}

  absl::StatusOr<Condition> Parse() && {
    ASSIGN_OR_RETURN(Term root, ParseOr());
    if (next_token_->kind != Kind::kEnd)
      return MakeSyntaxError("eq, ne, gt, ge, lt, le, in, and, or");
    return std::move(builder_).Finish(std::move(root));
  }

 private:
  bool ConsumeToken(Kind kind) {
    if (next_token_->kind != kind) return false;
    ++next_token_;
    return true;
  }

  bool ConsumeKeyword(absl::string_view keyword) {
    return absl::EqualsIgnoreCase(next_token_->text, keyword) &&
           ConsumeToken(Kind::kWord);
  }

  absl::Status MakeSyntaxError(absl::string_view expected) const {
    return MakeFilterError(absl::StrCat(
        "expected ", expected, " but found ",
        next_token_->kind == Kind::kEnd ? "the end" : Quote(next_token_->text),
        "."));
  }

  absl::StatusOr<Term> ParseOr() {
    return ParseLogicalChain("or", &Parser::ParseAnd);
  }
  absl::StatusOr<Term> ParseAnd() {
    return ParseLogicalChain("and", &Parser::ParseComparison);
  }

  absl::StatusOr<Term> ParseLogicalChain(
      absl::string_view keyword, absl::StatusOr<Term> (Parser::*parse_item)()) {
    std::vector<Term> items;
    do {
      ASSIGN_OR_RETURN(items.emplace_back(), (this->*parse_item)());
    } while (ConsumeKeyword(keyword));
    if (items.size() == 1) return std::move(items.front());
    return builder_.JoinTerms(keyword, items);
  }

  absl::StatusOr<Term> ParseComparison() {
    ASSIGN_OR_RETURN(Term left, ParseUnary());
    if (ConsumeKeyword("in")) return ParseList(left);
    if (const auto form = ConsumeMatchOperator()) {
      ASSIGN_OR_RETURN(const Term pattern_term, ParseUnary());
      return builder_.BuildMatch(left, *form, pattern_term);
    }
    for (const auto& [keyword, sql_operator] : kComparisons) {
      if (!ConsumeKeyword(keyword)) continue;
      ASSIGN_OR_RETURN(const Term right, ParseUnary());
      return builder_.BuildComparison(left, sql_operator, right);
    }
    return left;
  }

  std::optional<Condition::Operand::Form> ConsumeMatchOperator() {
    using enum Condition::Operand::Form;
    if (ConsumeKeyword("contains")) return kContains;
    if (ConsumeKeyword("startswith")) return kStartsWith;
    if (ConsumeKeyword("endswith")) return kEndsWith;
    return std::nullopt;
  }

  absl::StatusOr<Term> ParseList(const Term& left) {
    if (next_token_->kind == Kind::kClaim)
      return builder_.BuildInClaim(left,
                                   builder_.MakeLiteralTerm(*next_token_++));
    ASSIGN_OR_RETURN(const std::vector<Term> items, ParseArguments());
    return builder_.BuildInList(left, items);
  }

  absl::StatusOr<std::vector<Term>> ParseArguments() {
    if (!ConsumeToken(Kind::kLeftParen))
      return MakeSyntaxError("a list, as in: a in (1, 2),");
    std::vector<Term> items;
    if (ConsumeToken(Kind::kRightParen)) return items;
    do {
      ASSIGN_OR_RETURN(items.emplace_back(), ParseUnary());
    } while (ConsumeToken(Kind::kComma));
    if (!ConsumeToken(Kind::kRightParen))
      return MakeSyntaxError("\",\" or \")\"");
    return items;
  }

  absl::StatusOr<Term> ParseUnary() {
    if (++depth_ > kMaxFilterDepth) {
      return MakeFilterError(
          absl::StrCat("it is nested deeper than the limit of ",
                       kMaxFilterDepth, " levels."));
    }
    absl::StatusOr<Term> term =
        ConsumeKeyword("not") ? ParseNegation() : ParsePrimary();
    --depth_;
    return term;
  }

  absl::StatusOr<Term> ParseNegation() {
    ASSIGN_OR_RETURN(const Term term, ParseUnary());
    return builder_.BuildNegation(term);
  }

  absl::StatusOr<Term> ParsePrimary() {
    const FilterToken& token = *next_token_;
    if (token.kind == Kind::kEnd || token.kind == Kind::kRightParen ||
        token.kind == Kind::kComma) {
      return MakeSyntaxError("a field or a value");
    }
    if (ConsumeToken(Kind::kLeftParen)) {
      ASSIGN_OR_RETURN(Term inner, ParseOr());
      if (!ConsumeToken(Kind::kRightParen)) return MakeSyntaxError("\")\"");
      return inner;
    }
    if (ConsumeKeyword("null") || ConsumeKeyword("true") ||
        ConsumeKeyword("false"))
      return builder_.MakeLiteralTerm(token);
    if (token.kind == Kind::kWord && next_token_[1].kind == Kind::kLeftParen)
      return ParseCall();
    ++next_token_;
    if (token.kind != Kind::kWord && token.kind != Kind::kName)
      return builder_.MakeLiteralTerm(token);
    ASSIGN_OR_RETURN(const Field* field, find_field_(token.text));
    return builder_.MakeColumnTerm(*field, token);
  }

  absl::StatusOr<Term> ParseCall() {
    const auto form = ConsumeMatchOperator();
    if (!form.has_value())
      return MakeSyntaxError(
          "one of the functions contains, startswith and endswith");
    ASSIGN_OR_RETURN(const std::vector<Term> arguments, ParseArguments());
    if (arguments.size() == 2)
      return builder_.BuildMatch(arguments[0], *form, arguments[1]);
    return MakeFilterError(
        "a function takes a field and a text, as in: contains(name, 'x').");
  }

  const FilterToken* next_token_;
  const FieldFinder find_field_;
  ConditionBuilder builder_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Condition> CompileFilter(absl::string_view filter,
                                        FieldFinder find_field,
                                        const CatalogIndex& catalog) {
  ASSIGN_OR_RETURN(const std::vector<FilterToken> tokens, LexFilter(filter));
  if (std::ranges::count(tokens, Kind::kClaim, &FilterToken::kind) > 0) {
    return MakeFilterError(
        "@claims is for the config's rules. Write the value itself.");
  }
  return Parser(tokens, find_field, catalog).Parse();
}

absl::StatusOr<Condition> CompileRowRule(absl::string_view rule,
                                         const Entity& entity) {
  const auto find_field =
      [&](const std::string& name) -> absl::StatusOr<const Field*> {
    std::vector<absl::string_view> names;
    for (const Field& field : entity.fields) {
      if (field.name == name) return &field;
      names.emplace_back(field.name);
    }
    return MakeFilterError(absl::StrCat("there is no field ", Quote(name), ".",
                                        FormatSuggestion(name, names)));
  };
  ASSIGN_OR_RETURN(const std::vector<FilterToken> tokens, LexFilter(rule));
  return Parser(tokens, find_field, *entity.catalog).Parse();
}

}  // namespace postern::policy
