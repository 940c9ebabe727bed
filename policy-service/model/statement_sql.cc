#include "policy-service/model/statement_sql.h"

#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "policy-service/model/claims.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/parameter_slots.h"

namespace postern::policy {

std::string BuildObjectNameSql(const Entity& entity) {
  return absl::StrCat(QuoteIdentifier(entity.sql_name.schema), ".",
                      QuoteIdentifier(entity.sql_name.name));
}

std::string AddOutputColumn(const Field& field, Statement& statement) {
  statement.add_column_names(field.name);
  statement.add_column_type_oids(field.column->type_oid());
  return BuildFieldSql(field);
}

Statement& AddStatement(const char* tag, executor::v1::Plan& plan) {
  Statement& statement = *plan.add_statements();
  statement.set_should_prepare(true);
  statement.set_returns_rows(true);
  statement.set_command_tag_prefix(tag);
  return statement;
}

std::string BindParameter(std::string value, const std::string& field,
                          Statement& statement) {
  statement.add_parameters(std::move(value));
  statement.add_parameter_fields(field);
  return absl::StrCat("$", statement.parameters_size());
}

absl::StatusOr<std::string> BuildRowRuleSql(
    const Access& access, const Claims& claims, Statement& statement,
    const std::map<const Field*, std::string>& new_values,
    absl::string_view alias, ParameterSlots* slots) {
  if (!access.row_rule.has_value()) return "";
  const auto render_column = [&](const Field& column) {
    const auto it = new_values.find(&column);
    return it == new_values.end() ? BuildFieldValueSql(alias, column)
                                  : it->second;
  };
  const auto render_value = [&](std::string value,
                                const Condition::Operand& operand) {
    if (slots != nullptr && !operand.claim.empty())
      slots->claims.push_back({statement.parameters_size(), &operand});
    return BindParameter(std::move(value), "", statement);
  };
  return access.row_rule->Render(access.row_rule->text, claims,
                                 {render_column, render_value});
}

}  // namespace postern::policy
