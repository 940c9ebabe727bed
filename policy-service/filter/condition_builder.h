#ifndef POSTERN_POLICY_SERVICE_FILTER_CONDITION_BUILDER_H_
#define POSTERN_POLICY_SERVICE_FILTER_CONDITION_BUILDER_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "policy-service/filter/filter_lexer.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"

namespace postern::policy {

// A field, a condition, or a literal or claim that has not yet been coerced to
// a field's type.
struct Term {
  std::string text;  // For Condition::text; empty for a literal or claim.
  std::string type;  // A GetExposedTypeName() result, "null" or "claim".
  const FilterToken* token = nullptr;
  const Field* field = nullptr;  // Set if the term is a single field.
  std::vector<Condition::Equality> equalities;

  bool is_unbound() const { return text.empty(); }
};

// Type-checks a filter and builds its SQL bottom-up. The tokens must outlive
// the builder. An error carries a Failure.
class ConditionBuilder {
 public:
  using Form = Condition::Operand::Form;

  explicit ConditionBuilder(const CatalogIndex& catalog) : catalog_(catalog) {}

  // Also accepts null, true, false and claims.
  static Term MakeLiteralTerm(const FilterToken& token);
  Term MakeColumnTerm(const Field& field, const FilterToken& token);

  // `sql_operator` includes its surrounding spaces.
  absl::StatusOr<Term> BuildComparison(const Term& left,
                                       absl::string_view sql_operator,
                                       const Term& right);
  absl::StatusOr<Term> BuildInList(const Term& left,
                                   const std::vector<Term>& items);
  absl::StatusOr<Term> BuildInClaim(const Term& left, const Term& claim);
  // Builds a test for `pattern_term` in a string `subject` or, with kContains,
  // in an array.
  absl::StatusOr<Term> BuildMatch(const Term& subject, Form form,
                                  const Term& pattern_term);
  static absl::StatusOr<Term> BuildNegation(const Term& term);
  // `keyword` is "and" or "or".
  static absl::StatusOr<Term> JoinTerms(absl::string_view keyword,
                                        const std::vector<Term>& items);

  absl::StatusOr<Condition> Finish(Term subject) &&;

 private:
  std::string AddOperand(Condition::Operand operand);
  // Returns the SQL of `term`. A literal or claim is coerced to the type of
  // `other`.
  absl::StatusOr<std::string> CoerceOperand(const Term& term,
                                            const Term& other);
  absl::StatusOr<std::string> AddValueOperand(
      absl::Span<const Term* const> terms, const Term& other, Form form);

  const CatalogIndex& catalog_;
  Condition condition_;
  size_t value_count_ = 0;
};

absl::Status MakeFilterError(absl::string_view error_detail);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_FILTER_CONDITION_BUILDER_H_
