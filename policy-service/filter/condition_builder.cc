#include "policy-service/filter/condition_builder.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/limits.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/filter/filter_lexer.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"

namespace postern::policy {
namespace {

using Kind = FilterToken::Kind;

bool IsTemporal(absl::string_view type) {
  return type == "date" || type == "datetime" || type == "time";
}

bool AreComparable(absl::string_view a, absl::string_view b) {
  return a == b || a == "claim" || b == "claim" ||
         (IsNumericType(a) && IsNumericType(b)) ||
         (IsTemporal(a) && IsTemporal(b) && (a == "time") == (b == "time"));
}

// Returns true if `literal` is a string that can represent a value of the type
// of `field`, as it would in JSON.
bool IsCoercibleLiteral(const Term& literal, const Term& field) {
  if (!literal.is_unbound() || literal.token->kind != Kind::kString ||
      field.is_unbound())
    return false;
  const std::string& text = literal.token->text;
  return IsNumericType(field.type) ? IsDecimalNumber(text) || text == "NaN" ||
                                         absl::EndsWith(text, "Infinity")
                                   : field.type != "boolean";
}

absl::Status CheckComparable(const Term& left, const Term& right) {
  if (AreComparable(left.type, right.type) || IsCoercibleLiteral(left, right) ||
      IsCoercibleLiteral(right, left)) {
    return absl::OkStatus();
  }
  return MakeFilterError(
      absl::StrCat(Quote(left.token->text), " (", left.type,
                   ") cannot be compared with ", Quote(right.token->text), " (",
                   right.type, "). Use a value of the field's type."));
}

absl::Status CheckCondition(const Term& term) {
  if (term.type == "boolean") return absl::OkStatus();
  return MakeFilterError(
      absl::StrCat(Quote(term.token->text),
                   " is not a condition. Compare it, as in: a eq 1. To negate "
                   "a comparison, write: not (a eq 1)."));
}

Term MakeConditionTerm(absl::string_view text, const Term& first) {
  return {absl::StrCat("(", text, ")"), "boolean", first.token};
}

// Returns true if a field of `type` takes each literal of the kind `kind`
// unchanged.
bool TakesAnyLiteral(const pg::Type& type, absl::string_view exposed_type,
                     Kind kind) {
  if (kind == Kind::kNumber) return IsNumericType(exposed_type);
  return (kind == Kind::kString || kind == Kind::kUuid) && type.kind() != "e" &&
         (exposed_type == "string" || exposed_type == "uuid" ||
          exposed_type == "date");
}

// Returns the cast for `operand`. A value takes the type of the compared field
// unless that conversion is lossy, as for 1.5 against an int, or a UTC offset
// against a timestamp without time zone.
const char* GetOperandCast(const Condition::Operand& operand) {
  const auto is_integer = [](const std::string& text) {
    int64_t unused = 0;
    return absl::SimpleAtoi(text, &unused);
  };
  const std::string& type = operand.type;
  if (IsIntegerType(type) && std::ranges::all_of(operand.values, is_integer))
    return "::pg_catalog.int8";
  if (IsIntegerType(type) || type == "decimal") return "::pg_catalog.numeric";
  return type == "date" || type == "datetime" ? "::pg_catalog.timestamptz" : "";
}

}  // namespace

absl::Status MakeFilterError(absl::string_view error_detail) {
  return MakeRefusal("BadRequest", absl::StrCat("Bad filter: ", error_detail));
}

Term ConditionBuilder::MakeLiteralTerm(const FilterToken& token) {
  switch (token.kind) {
    case Kind::kWord:
      return {token.text,
              absl::EqualsIgnoreCase(token.text, "null") ? "null" : "boolean",
              &token};
    case Kind::kClaim:
      return {"", "claim", &token};
    case Kind::kNumber:
      return {"", "decimal", &token};
    case Kind::kUuid:
      return {"", "uuid", &token};
    case Kind::kTemporal:
      return {"", token.text[2] == ':' ? "time" : "datetime", &token};
    default:
      return {"", "string", &token};
  }
}

Term ConditionBuilder::MakeColumnTerm(const Field& field,
                                      const FilterToken& token) {
  return {AddOperand({.column = &field}),
          GetExposedTypeName(field.column->type_oid(), catalog_), &token,
          &field};
}

absl::StatusOr<Term> ConditionBuilder::BuildComparison(
    const Term& left, absl::string_view sql_operator, const Term& right) {
  if (left.type == "null" || right.type == "null") {
    if (sql_operator != " = " && sql_operator != " <> ")
      return MakeConditionTerm("NULL::boolean", left);
    ASSIGN_OR_RETURN(const std::string other,
                     CoerceOperand(left.type == "null" ? right : left, {}));
    // A record with a null attribute satisfies neither IS NULL nor IS NOT NULL.
    const bool is_record = left.type == "object" || right.type == "object";
    const char* null_test =
        is_record ? " IS NOT DISTINCT FROM NULL" : " IS NULL";
    const bool has_type = !left.is_unbound() && !right.is_unbound();
    return MakeConditionTerm(
        absl::StrCat(sql_operator == " = " ? "" : "NOT ", other,
                     has_type ? "" : "::pg_catalog.text", null_test),
        left);
  }
  RETURN_IF_ERROR(CheckComparable(left, right));
  for (const Field* field : {left.field, right.field}) {
    if (field != nullptr &&
        catalog_.GetBaseType(field->column->type_oid()).name() == "json") {
      return MakeFilterError(
          absl::StrCat(Quote(field->name),
                       " is of type json, which can only be tested for null."));
    }
  }
  ASSIGN_OR_RETURN(const std::string left_text, CoerceOperand(left, right));
  ASSIGN_OR_RETURN(const std::string right_text, CoerceOperand(right, left));
  Term term = MakeConditionTerm(
      absl::StrCat(left_text, sql_operator, right_text), left);
  if (sql_operator == " = " && left.field != nullptr && right.is_unbound()) {
    term.equalities = {{left.field, term.text}};
  }
  // Comparing two fields may need a cast, and composite values compare their
  // attributes; both can raise an error.
  condition_.may_raise |= (left.field != nullptr && right.field != nullptr) ||
                          left.type == "object" || right.type == "object";
  return term;
}

absl::StatusOr<Term> ConditionBuilder::BuildInList(
    const Term& left, const std::vector<Term>& items) {
  if (left.field == nullptr && !(left.is_unbound() && left.type == "claim")) {
    return MakeFilterError(
        "\"in\" takes a field on its left, as in: a in (1, 2).");
  }
  // Literal values are bound as one array, so that a long list is a single
  // parameter.
  const bool has_array_type = left.field != nullptr && left.type != "object" &&
                              !left.type.ends_with("[]");
  std::vector<const Term*> values;
  std::vector<Term> disjuncts;
  for (const Term& item : items) {
    if (has_array_type && item.is_unbound() && item.type != "claim") {
      RETURN_IF_ERROR(CheckComparable(left, item));
      values.push_back(&item);
    } else {
      ASSIGN_OR_RETURN(disjuncts.emplace_back(),
                       BuildComparison(left, " = ", item));
    }
  }
  if (!values.empty()) {
    ASSIGN_OR_RETURN(const std::string array_sql,
                     AddValueOperand(values, left, Form::kList));
    disjuncts.push_back(MakeConditionTerm(
        absl::StrCat(left.text, " = ANY (", array_sql, ")"), left));
  }
  if (disjuncts.empty()) return MakeConditionTerm("false", left);
  return JoinTerms("or", disjuncts);
}

absl::StatusOr<Term> ConditionBuilder::BuildInClaim(const Term& left,
                                                    const Term& claim) {
  ASSIGN_OR_RETURN(const std::string item, CoerceOperand(left, left));
  ASSIGN_OR_RETURN(const std::string array_sql,
                   AddValueOperand({&claim}, left, Form::kList));
  return MakeConditionTerm(absl::StrCat(item, " = ANY (", array_sql, ")"),
                           left);
}

absl::StatusOr<Term> ConditionBuilder::BuildMatch(const Term& subject,
                                                  Form form,
                                                  const Term& pattern_term) {
  if (subject.field == nullptr || !pattern_term.is_unbound()) {
    return MakeFilterError(
        "contains, startswith and endswith take a field and a value, as in: "
        "contains(name, 'x').");
  }
  const pg::Type& type =
      catalog_.GetBaseType(subject.field->column->type_oid());
  if (type.element_oid() != 0 && form == Form::kContains) {
    pg::Column element;
    element.set_type_oid(type.element_oid());
    const Field field{subject.field->name, "", &element};
    const Term item{subject.text,
                    GetExposedTypeName(type.element_oid(), catalog_),
                    subject.token, &field};
    RETURN_IF_ERROR(CheckComparable(item, pattern_term));
    ASSIGN_OR_RETURN(const std::string value,
                     CoerceOperand(pattern_term, item));
    return MakeConditionTerm(absl::StrCat(value, " = ANY (", subject.text, ")"),
                             subject);
  }
  if (subject.type != "string" ||
      (pattern_term.type != "string" && pattern_term.type != "claim")) {
    return MakeFilterError(absl::StrCat(
        "substring matching needs two strings, but ",
        Quote(subject.token->text), " is of type ", subject.type, " and ",
        Quote(pattern_term.token->text), " of type ", pattern_term.type, "."));
  }
  ASSIGN_OR_RETURN(const std::string pattern,
                   AddValueOperand({&pattern_term}, {.type = "string"}, form));
  return MakeConditionTerm(
      absl::StrCat(subject.text,
                   type.category() == "S" && type.name() != "bpchar"
                       ? ""
                       : "::pg_catalog.text",
                   " LIKE ", pattern),
      subject);
}

absl::StatusOr<Term> ConditionBuilder::BuildNegation(const Term& term) {
  RETURN_IF_ERROR(CheckCondition(term));
  return MakeConditionTerm("NOT " + term.text, term);
}

absl::StatusOr<Term> ConditionBuilder::JoinTerms(
    absl::string_view keyword, const std::vector<Term>& items) {
  std::string text;
  std::vector<Condition::Equality> equalities;
  for (const Term& item : items) {
    RETURN_IF_ERROR(CheckCondition(item));
    if (!text.empty()) absl::StrAppend(&text, " ", keyword, " ");
    text += item.text;
    if (keyword == "and")
      std::ranges::copy(item.equalities, std::back_inserter(equalities));
  }
  Term joined = MakeConditionTerm(text, items.front());
  joined.equalities = std::move(equalities);
  return joined;
}

absl::StatusOr<Condition> ConditionBuilder::Finish(Term subject) && {
  RETURN_IF_ERROR(CheckCondition(subject));
  condition_.text = std::move(subject.text);
  condition_.equalities = std::move(subject.equalities);
  return std::move(condition_);
}

std::string ConditionBuilder::AddOperand(Condition::Operand operand) {
  condition_.operands.push_back(std::move(operand));
  return Condition::MakePlaceholder(condition_.operands.size() - 1);
}

absl::StatusOr<std::string> ConditionBuilder::CoerceOperand(const Term& term,
                                                            const Term& other) {
  if (!term.is_unbound()) return term.text;
  return AddValueOperand({&term}, other.type == "claim" ? term : other,
                         Form::kPlain);
}

absl::StatusOr<std::string> ConditionBuilder::AddValueOperand(
    absl::Span<const Term* const> terms, const Term& other, Form form) {
  value_count_ += terms.size();
  if (value_count_ > kMaxFilterValues) {
    return MakeFilterError(absl::StrCat("it has more than the limit of ",
                                        kMaxFilterValues, " values."));
  }
  Condition::Operand operand{.form = form, .type = other.type};
  const pg::Type* type = nullptr;
  if (other.field != nullptr) {
    operand.field = other.field->name;
    type = &catalog_.GetBaseType(other.field->column->type_oid());
  }
  for (const Term* term : terms) {
    const std::string& text = term->token->text;
    if (term->type == "claim") {
      operand.claim = text;
    } else if (type == nullptr || IsNumericType(other.type) ||
               other.type == "json") {
      operand.values.push_back(text);
    } else if (auto value = ToSqlText(Json(text), type->oid(), catalog_);
               value.ok()) {
      operand.values.push_back(*std::move(value));
    } else {
      return MakeInvalidValueError("BadRequest", operand.field, value.status());
    }
  }
  if (const FilterToken& token = *terms.front()->token;
      form == Form::kPlain && type != nullptr &&
      TakesAnyLiteral(*type, other.type, token.kind))
    operand.token_index = token.index;
  std::string cast = type != nullptr && type->kind() == "c"
                         ? BuildCastSql(*type)
                         : GetOperandCast(operand);
  if (form == Form::kList && !cast.empty()) cast += "[]";
  return AddOperand(std::move(operand)) + cast;
}

}  // namespace postern::policy
