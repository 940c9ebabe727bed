#include "policy-service/sql/rewriter/parameters.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/model/write_text.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/analysis/literal_analysis.h"
#include "policy-service/sql/analysis/lookup_analysis.h"
#include "policy-service/sql/parser/constants.h"
#include "policy-service/sql/parser/literal.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/rewriter/rewrite_context.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

constexpr size_t kMaxParameterizedBytes = size_t{8} << 10;

// Returns `placeholder` with the type that PostgreSQL gives a literal of
// `type`.
Constant MakeTypedParameter(const std::string& placeholder,
                            Literal::Type type) {
  switch (type) {
    case Literal::Type::kInt4:
      return {placeholder + "::pg_catalog.int4", kInt4Oid};
    case Literal::Type::kInt8:
      return {placeholder + "::pg_catalog.int8", kInt8Oid};
    case Literal::Type::kNumeric:
      return {placeholder + "::pg_catalog.numeric", kNumericOid};
    case Literal::Type::kString:
      break;
  }
  return {placeholder, kUnknownOid};
}

// Returns true if `sql` may contain a date literal such as 'now', which
// PostgreSQL evaluates only once, when it prepares the statement. An escape or
// a continued string can spell any word.
bool HasRelativeDateLiteral(const std::string& sql) {
  static const auto& kRelativeDatePattern = *new RE2(
      R"((?i)\b(now\s*[^\s(]|today|tomorrow|yesterday)|\\|'\s*\n\s*')");
  return RE2::PartialMatch(sql, kRelativeDatePattern);
}

}  // namespace

bool CanParameterize(const StatementFacts& facts) {
  static constexpr absl::string_view kPreparableKinds[] = {
      "SelectStmt", "InsertStmt", "UpdateStmt", "DeleteStmt"};
  return facts.text.size() <= kMaxParameterizedBytes &&
         std::ranges::count(kPreparableKinds,
                            tree::UnwrapNode(facts.tree).first) > 0;
}

LiteralParameters BindLiterals(const StatementFacts& facts,
                               const ResolvedStatement& resolved,
                               RewriteContext& rewrite_context) {
  SqlText& text = rewrite_context.text();
  Statement& statement = rewrite_context.statement();
  text.RemoveComments();
  LiteralParameters parameters;
  for (BindableLiteral& bindable : FindBindableLiterals(
           facts, resolved, text, rewrite_context.role_context())) {
    const size_t index = bindable.token_index;
    rewrite_context.slots().literals.push_back({statement.parameters_size(),
                                                text.GetLocation(index),
                                                bindable.max_size});
    Constant parameter = MakeTypedParameter(
        BindParameter(std::move(bindable.literal.value),
                      std::string(bindable.column), statement),
        bindable.literal.type);
    if (bindable.prefix_type == nullptr) {
      text.Replace(index, index + 1, parameter.sql);
    } else {
      text.Replace(bindable.prefix_index, index + 1,
                   parameter.sql + BuildCastSql(*bindable.prefix_type));
    }
    if (bindable.is_negated)
      parameter.sql = absl::StrCat("(-", parameter.sql, ")");
    parameters[bindable.location] = std::move(parameter);
  }
  return parameters;
}

void SetExecutionHints(const StatementFacts& facts,
                       const ResolvedStatement& resolved,
                       const RoleContext& context, const WriteText& write_text,
                       executor::v1::Plan& plan) {
  Statement& statement = *plan.mutable_statements()->rbegin();
  const Lookups lookups = AnalyzeLookups(resolved, context);
  const bool has_parameters = !statement.parameters().empty();
  statement.set_should_prepare((!has_parameters || lookups.covers_all_tables) &&
                               !HasRelativeDateLiteral(statement.sql()));
  if (has_parameters && statement.should_prepare())
    plan.mutable_index_lookups()->Add(lookups.index_lookups.begin(),
                                      lookups.index_lookups.end());
  if (!plan.is_write()) {
    plan.set_is_key_read(lookups.max_row_count.has_value() &&
                         facts.functions.empty() && !plan.runs_user_code());
  } else if (resolved.writes.size() == 1 && !resolved.writes[0].is_nested) {
    const auto& type_oids = resolved.writes[0].returned_type_oids;
    statement.mutable_column_type_oids()->Add(type_oids.begin(),
                                              type_oids.end());
    const std::optional<uint64_t> row_count =
        resolved.writes[0].kind == "InsertStmt" ? write_text.listed_row_count
                                                : lookups.max_row_count;
    plan.mutable_commit_guards()->set_is_row_count_bounded(
        row_count.has_value() &&
        *row_count <= plan.commit_guards().max_changed_rows());
  }
}

}  // namespace postern::policy
