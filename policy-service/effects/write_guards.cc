#include "policy-service/effects/write_guards.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/suggestions.h"
#include "common/json/json_number.h"
#include "common/results/error_markers.h"
#include "common/results/failure.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

// Appends to `numbers` each number that occurs in `text` only in double quotes
// and that a double cannot represent. In an array literal, the quotes are
// escaped.
void FindQuotedNumbers(re2::StringPiece text,
                       std::vector<std::string>& numbers) {
  static const auto& kQuotedNumber = *new RE2(
      R"re("(-?(?:0|[1-9]\d{0,999})(?:\.\d+)?(?:[eE][-+]?\d{1,3})?)\\*")re");
  static const auto& kMemberNumber = *new RE2(R"re(":\s*(-?\d[-+.\deE]*))re");
  std::set<std::string> unquoted_numbers;
  re2::StringPiece remaining = text;
  for (std::string number;
       RE2::FindAndConsume(&remaining, kMemberNumber, &number);)
    unquoted_numbers.insert(number);
  for (std::string number;
       RE2::FindAndConsume(&text, kQuotedNumber, &number);) {
    if (!RoundTripsThroughDouble(number) && !unquoted_numbers.contains(number))
      numbers.push_back(number);
  }
}

// Returns the JSON fields that `table_write` may set and that the role can
// read.
Fields ListJsonFields(const TableWrite& table_write,
                      const Access& read_access) {
  Fields fields;
  for (const Field* field : read_access.fields) {
    if ((table_write.action == Action::kCreate ||
         std::ranges::count(table_write.updated_columns,
                            field->column->name()) > 0) &&
        absl::StartsWith(GetExposedTypeName(field->column->type_oid(),
                                            *table_write.entity->catalog),
                         "json"))
      fields.push_back(field);
  }
  return fields;
}

// Searches the rows that the write updates. For an insert, or if those rows
// cannot be selected, searches the table for a row from which the value may
// have been copied.
void GuardJsonNumbers(const ToolCall& call, const TableWrite& table_write,
                      WriteStatement& write) {
  const Entity& entity = *table_write.entity;
  const Access* read_access = entity.FindAccess(call.role(), Action::kRead);
  const Fields json_fields = read_access == nullptr
                                 ? Fields()
                                 : ListJsonFields(table_write, *read_access);
  if (json_fields.empty()) return;
  std::vector<std::string> numbers;
  FindQuotedNumbers(write.statement().sql(), numbers);
  for (const std::string& parameter : write.statement().parameters())
    FindQuotedNumbers(parameter, numbers);
  if (numbers.empty()) return;

  const WriteText& text = write.text();
  const bool selects_existing_rows = text.selects_existing_rows();
  const std::string alias = selects_existing_rows ? text.alias : "t";
  Statement guard =
      write.MakeAuxiliaryStatement(executor::v1::STATEMENT_PURPOSE_GUARD);
  std::string read_condition =
      BuildRowRuleSql(*read_access, call.claims(), guard, {}, alias)
          .value_or("false");
  if (read_condition.empty()) read_condition = "true";
  const std::string has_number_sql = absl::StrCat(
      "pg_catalog.jsonb_path_query_array(pg_catalog.jsonb_build_array(",
      absl::StrJoin(json_fields, ", ",
                    [&](std::string* out, const Field* field) {
                      *out += BuildStoredColumnSql(alias, *field);
                    }),
      R"sql(), 'strict $.** ? (@.type() == "number")') @> ANY ()sql",
      BindParameter(FormatArrayLiteral(numbers), "", guard),
      "::pg_catalog.jsonb[])");
  const std::string is_found_sql =
      absl::StrCat(has_number_sql, " AND ", read_condition);
  SetQuery(absl::StrCat(
               "SELECT ",
               BuildAssertionSql("pg_catalog.bool_or(has_number) IS NOT TRUE"),
               " FROM (",
               selects_existing_rows
                   ? text.BuildSelect(is_found_sql)
                   : absl::StrCat("SELECT ", is_found_sql, " FROM ",
                                  BuildObjectNameSql(entity), " t"),
               ") t (has_number)"),
           guard);
  *guard.mutable_guard_failure() = MakeFailure(
      "BadRequest",
      "The JSON value has a string of digits where a stored one has a number. "
      "Results show a number as a string if a double cannot hold it. Nothing "
      "was changed. Send it without quotes, leave the field out, or in SQL, "
      "set the member with jsonb_set and to_jsonb.");
  write.AddBefore(std::move(guard));
}

}  // namespace

void AddSkippedRowCheck(const ToolCall& call,
                        const executor::v1::CommitGuards& commit_guards,
                        WriteStatement& write) {
  bool needs_check = false;
  for (const TableWrite* table_write : write.writes()) {
    const Entity& entity = *table_write->entity;
    needs_check |=
        table_write->action != Action::kDelete &&
        entity.FindAccess(call.role(), table_write->action)
            ->row_rule.has_value() &&
        MaySkipRows(*entity.relation, table_write->action, *entity.catalog);
  }
  if (needs_check) {
    *write.statement().mutable_skipped_row_failure() = MakeFailure(
        "PermissionDenied",
        absl::StrCat(
            "A trigger may have stored a row of the write elsewhere, where the "
            "row rule of the role ",
            Quote(call.role()),
            " cannot check it. Nothing was changed. Write to the table that "
            "holds the row; or the trigger's owner can have it return NEW."));
  } else if (!commit_guards.has_discarded_failure()) {
    return;
  }
  const WriteText& text = write.text();
  if (!text.unknown_reason.empty()) return;
  Statement count_statement = write.MakeAuxiliaryStatement(
      executor::v1::STATEMENT_PURPOSE_ATTEMPTED_ROW_COUNT);
  SetQuery(
      text.listed_row_count.has_value()
          ? absl::StrCat("SELECT ", *text.listed_row_count)
          : BuildCountQuery(text.BuildSelect(""), call.GetMaxAffectedRows()),
      count_statement);
  write.AddBefore(std::move(count_statement));
}

bool HasQuotedLargeNumber(const std::string& value) {
  std::vector<std::string> numbers;
  if (absl::StrContains(value, '"')) FindQuotedNumbers(value, numbers);
  return !numbers.empty();
}

void AddJsonNumberGuard(const ToolCall& call, WriteStatement& write) {
  for (const TableWrite* table_write : write.writes())
    GuardJsonNumbers(call, *table_write, write);
}

}  // namespace postern::policy
