#include "policy-service/tools/typed/write_records.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "common/results/error_markers.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/key_lookup.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/model/write_text.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/sql/resolver/view_guard.h"
#include "policy-service/tools/typed/record_values.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

using executor::v1::Plan;
using Values = std::vector<FieldValue>;

std::string BindFieldValue(const FieldValue& value, Statement& statement) {
  return value.text.has_value()
             ? BindParameter(*value.text, value.field->name, statement)
             : "NULL";
}

// Like BindFieldValue(), for a value that is stored.
std::string BindStoredValue(const FieldValue& value, Statement& statement) {
  const pg::Column& column = *value.field->column;
  std::string sql = BindFieldValue(value, statement);
  if (!IsQualifiedInterval(column)) return sql;
  return absl::StrCat("pg_catalog.interval_in(pg_catalog.textout(", sql,
                      "), 0, ", column.type_modifier() - 1, ")");
}

// Returns the key values in the form "a=1, b=2".
std::string DescribeKey(const ToolCall& call, const Entity& entity) {
  return absl::StrJoin(
      entity.key, ", ", [&](std::string* out, const Field* field) {
        absl::StrAppend(out, field->name, "=",
                        ToText(call.GetArgument("keys")[field->name]));
      });
}

std::string FormatSuccessMessage(absl::string_view verb,
                                 const RecordValues& record) {
  return absl::StrCat("The record was ", verb, ".",
                      record.ignored_fields.empty()
                          ? ""
                          : " These cannot be set, and were ignored: ",
                      absl::StrJoin(record.ignored_fields, ", "));
}

// Plans one write. `type` is the error type for the failures that DAB reports
// under a single type per tool.
class RecordWritePlanner {
 public:
  RecordWritePlanner(const ToolCall& call, const Target& target,
                     DatabasePlan& planned, const char* type)
      : call_(call),
        target_(target),
        entity_(target.entity),
        plan_(planned.plan),
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): set for a write.
        summary_(*planned.write_summary),
        error_type_(type) {}

  // Returns a condition that matches the record with `key` if it satisfies the
  // row rule.
  absl::StatusOr<std::string> BuildKeyCondition(const Values& key,
                                                Statement& statement) const {
    ASSIGN_OR_RETURN(const std::string rule,
                     BuildRuleSql(target_.access, statement));
    std::vector<std::string> conditions;
    for (const FieldValue& key_value : key) {
      const pg::Type& type = GetFieldType(key_value);
      conditions.push_back(
          absl::StrCat(BuildFieldSql(*key_value.field), " = ",
                       BindFieldValue(key_value, statement),
                       type.kind() == "c" ? BuildCastSql(type) : ""));
      if (!IsProtectedView(entity_, call_.config()) ||
          !IsComputedByView(entity_, *key_value.field))
        continue;
      // The view's expression could fail on a hidden row.
      ASSIGN_OR_RETURN(const std::string guard,
                       RenderViewGuard(entity_, "t", entity_.key));
      conditions.back() =
          absl::StrCat("CASE WHEN ", rule, rule.empty() ? "" : " AND ", guard,
                       " THEN ", conditions.back(), " END");
    }
    if (!rule.empty()) conditions.push_back(rule);
    return absl::StrJoin(conditions, " AND ");
  }

  // Adds a statement that checks the row rule before the write, if `values`
  // determine its result. Otherwise a constraint violation could disclose rows
  // hidden from the role. `key` is empty for an insert.
  absl::Status AddRowRulePrecheck(const Values& values,
                                  const Values& key) const {
    if (!target_.access.row_rule.has_value()) return absl::OkStatus();
    std::map<const Field*, const FieldValue*> supplied_values;
    for (const Condition::Operand& operand :
         target_.access.row_rule->operands) {
      if (operand.column == nullptr) continue;
      const auto value =
          std::ranges::find(values, operand.column, &FieldValue::field);
      if (value != values.end()) {
        supplied_values[operand.column] = &*value;
      } else if (key.empty() || operand.column->column->is_generated()) {
        return absl::OkStatus();
      }
    }
    if (supplied_values.empty() && !key.empty()) return absl::OkStatus();
    Statement& statement = AddStatement("SELECT", plan_);
    std::map<const Field*, std::string> new_values;
    for (const auto& [column, value] : supplied_values) {
      new_values[column] =
          absl::StrCat("(", BindStoredValue(*value, statement),
                       BuildCastSql(GetFieldType(*value)), ")");
    }
    ASSIGN_OR_RETURN(const std::string rule,
                     BuildRuleSql(target_.access, statement, new_values));
    statement.set_sql("SELECT " + BuildAssertionSql(rule));
    statement.set_returns_rows(false);
    statement.set_has_check_column(true);
    if (key.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string condition,
                     BuildKeyCondition(key, statement));
    absl::StrAppend(statement.mutable_sql(), " FROM ",
                    BuildObjectNameSql(entity_), " t WHERE ", condition);
    return absl::OkStatus();
  }

  // Returns a RETURNING clause for `statement` that returns the readable fields
  // of the written row and checks the row rule on it.
  absl::StatusOr<std::string> BuildReturningSql(Statement& statement) const {
    std::vector<std::string> columns;
    const Access* read_access = entity_.FindAccess(call_.role(), Action::kRead);
    std::string visibility_sql = "false";
    if (read_access != nullptr && !read_access->fields.empty()) {
      for (const Field* field : read_access->fields)
        columns.push_back(AddOutputColumn(*field, statement));
      ASSIGN_OR_RETURN(visibility_sql, BuildRuleSql(*read_access, statement));
    }
    statement.set_returns_rows(!columns.empty());
    statement.set_has_visibility_column(!visibility_sql.empty());
    if (!visibility_sql.empty()) columns.push_back(std::move(visibility_sql));
    if (target_.access.row_rule.has_value()) {
      ASSIGN_OR_RETURN(const std::string rule,
                       BuildRuleSql(target_.access, statement));
      columns.push_back(BuildAssertionSql(rule));
      statement.set_has_check_column(true);
      *plan_.mutable_commit_guards()->mutable_check_violation_error() =
          MakeFailure(
              error_type_,
              absl::StrCat(
                  "The record would fall outside the rows that the role ",
                  Quote(call_.role()), " may ",
                  config::GetActionName(target_.action), " in ",
                  Quote(entity_.name),
                  ". Nothing was changed. Use values like those of the "
                  "records that you can read."));
    }
    return " RETURNING " + absl::StrJoin(columns, ", ");
  }

  // Sets the SQL of `statement`, an UPDATE or DELETE, and returns its clauses.
  WriteText SetKeyedWriteSql(std::string before_where, std::string condition,
                             std::string after_where,
                             Statement& statement) const {
    statement.set_sql(
        absl::StrCat(before_where, " WHERE ", condition, after_where));
    return {.alias = "t",
            .from_clause = absl::StrCat("FROM ", BuildObjectNameSql(entity_),
                                        " t WHERE ", condition),
            .before_where = std::move(before_where),
            .condition = std::move(condition),
            .after_where = std::move(after_where)};
  }

  // Registers the plan's last statement, whose clauses are `text`, as the
  // write.
  void RegisterWrite(WriteText text) const {
    TableWrite write{plan_.statements_size() - 1, &entity_, target_.action,
                     std::make_shared<const WriteText>(std::move(text))};
    for (const auto& [column, value] : write.text->assignments)
      write.updated_columns.push_back(column);
    summary_.writes.push_back(std::move(write));
    if (!MaySkipRows(*entity_.relation, target_.action, *entity_.catalog))
      return;
    const absl::string_view action = config::GetActionName(target_.action);
    plan_.mutable_result_spec()->mutable_records()->set_redirected_message(
        absl::StrCat(
            "A trigger or rule handled the ", action,
            " by changing other rows. Read the record to see its state."));
    *plan_.mutable_commit_guards()->mutable_discarded_failure() =
        MakeDiscardedFailure();
  }

  Failure MakeDiscardedFailure() const {
    return MakeFailure(
        error_type_,
        absl::StrCat("The database skipped the ",
                     config::GetActionName(target_.action), " in ",
                     Quote(entity_.name),
                     ", by a trigger, a rule or row security. Nothing "
                     "was changed. The same call will be skipped again."));
  }

  void RequireOneRow(const char* not_found_type) const {
    // A row count would confirm a guessed value of a key that the role cannot
    // read.
    const Access* read_access = entity_.FindAccess(call_.role(), Action::kRead);
    summary_.may_count &=
        read_access != nullptr &&
        std::ranges::all_of(entity_.key, [&](const Field* field) {
          return read_access->Allows(*field);
        });
    executor::v1::CommitGuards& guards = *plan_.mutable_commit_guards();
    *guards.mutable_no_rows_changed_error() = MakeFailure(
        not_found_type,
        absl::StrCat(
            "No record of ", Quote(entity_.name), " that the role ",
            Quote(call_.role()), " may ", config::GetActionName(target_.action),
            " has the key ", Quote(DescribeKey(call_, entity_)),
            ". Nothing was changed. Look the key up with read_records."));
    guards.mutable_no_rows_changed_error()->set_may_quote_arguments(true);
    guards.set_max_changed_rows(1);
    std::vector<absl::string_view> key_columns;
    key_columns.reserve(entity_.key.size());
    for (const Field* field : entity_.key)
      key_columns.emplace_back(field->column->name());
    guards.set_is_row_count_bounded(
        FindUniqueKey(*entity_.relation, key_columns) != nullptr);
    *guards.mutable_row_limit_error() = MakeFailure(
        error_type_,
        absl::StrCat("Several records of ", Quote(entity_.name),
                     " have this key. Nothing was changed. An operator "
                     "must give it key-fields that are unique."));
  }

 private:
  const pg::Type& GetFieldType(const FieldValue& value) const {
    return entity_.catalog->GetBaseType(value.field->column->type_oid());
  }

  absl::StatusOr<std::string> BuildRuleSql(
      const Access& access, Statement& statement,
      const std::map<const Field*, std::string>& new_values = {}) const {
    absl::StatusOr<std::string> rule =
        BuildRowRuleSql(access, call_.claims(), statement, new_values);
    return rule.ok() ? rule : SetFailureType(error_type_, rule.status());
  }

  const ToolCall& call_;
  const Target& target_;
  const Entity& entity_;
  Plan& plan_;
  WriteSummary& summary_;
  const char* const error_type_;
};

// Fails if `values` omits a required field. The database itself checks fields
// that are hidden from the role or that a trigger may set.
absl::Status CheckRequiredFields(const Values& values, const Target& target) {
  if (target.entity.relation->has_before_trigger()) return absl::OkStatus();
  std::vector<std::string> missing_fields;
  for (const Field* field : target.access.fields) {
    if (IsRequired(*field) &&
        std::ranges::count(values, field, &FieldValue::field) == 0) {
      missing_fields.push_back(Quote(field->name));
    }
  }
  if (missing_fields.empty()) return absl::OkStatus();
  return MakeRefusal(
      "ValidationFailed",
      absl::StrCat("\"data\" needs a value for ",
                   absl::StrJoin(missing_fields, ", "),
                   ", which cannot be null and has no default."));
}

absl::StatusOr<DatabasePlan> BuildCreatePlan(const ToolCall& call,
                                             CallFacts& facts) {
  ASSIGN_OR_RETURN(const Target target,
                   FindTarget(call, Action::kCreate, facts));
  ASSIGN_OR_RETURN(DatabasePlan planned, StartTypedPlan(call, target, facts));
  Plan& plan = planned.plan;
  ASSIGN_OR_RETURN(const RecordValues record,
                   ParseRecordValues(call, target, "data", "Error"));
  RETURN_IF_ERROR(CheckRequiredFields(record.values, target));
  const RecordWritePlanner planner(call, target, planned, "Error");
  RETURN_IF_ERROR(planner.AddRowRulePrecheck(record.values, {}));

  Statement& statement = AddStatement("INSERT 0", plan);
  std::vector<std::string> columns;
  std::vector<std::string> values;
  for (const FieldValue& value : record.values) {
    columns.push_back(QuoteIdentifier(value.field->column->name()));
    values.push_back(BindStoredValue(value, statement));
  }
  statement.set_sql(absl::StrCat(
      "INSERT INTO ", BuildObjectNameSql(target.entity), " AS t ",
      values.empty()
          ? "DEFAULT VALUES"
          : absl::StrCat("(", absl::StrJoin(columns, ", "), ") VALUES (",
                         absl::StrJoin(values, ", "), ")")));
  ASSIGN_OR_RETURN(const std::string returning_sql,
                   planner.BuildReturningSql(statement));
  statement.mutable_sql()->append(returning_sql);
  planner.RegisterWrite({.listed_row_count = 1});
  plan.mutable_commit_guards()->set_is_row_count_bounded(true);
  *plan.mutable_commit_guards()->mutable_no_rows_changed_error() =
      planner.MakeDiscardedFailure();
  MapSqlStateToErrorType("23502", "ValidationFailed", plan);
  MapSqlStateToErrorType("", "Error", plan);
  SetRecordsReply(executor::v1::RECORDS_LAYOUT_LIST,
                  FormatSuccessMessage("created", record), plan);
  return planned;
}

absl::StatusOr<DatabasePlan> BuildUpdatePlan(const ToolCall& call,
                                             CallFacts& facts) {
  constexpr char kErrorType[] = "UnexpectedError";
  ASSIGN_OR_RETURN(const Target target,
                   FindTarget(call, Action::kUpdate, facts));
  ASSIGN_OR_RETURN(DatabasePlan planned, StartTypedPlan(call, target, facts));
  Plan& plan = planned.plan;
  ASSIGN_OR_RETURN(const Values key, ParseKeyValues(call, target, kErrorType));
  ASSIGN_OR_RETURN(const RecordValues record,
                   ParseRecordValues(call, target, "fields", kErrorType));
  if (record.values.empty()) {
    return MakeRefusal(
        "InvalidArguments",
        "\"fields\" needs a value for at least one field that can be set.");
  }
  const RecordWritePlanner planner(call, target, planned, kErrorType);
  RETURN_IF_ERROR(planner.AddRowRulePrecheck(record.values, key));

  Statement& statement = AddStatement("UPDATE", plan);
  std::map<std::string, std::string> new_values;
  std::vector<std::string> assignments;
  assignments.reserve(record.values.size());
  for (const FieldValue& value : record.values) {
    const std::string& column = value.field->column->name();
    new_values[column] = BindStoredValue(value, statement);
    assignments.push_back(
        absl::StrCat(QuoteIdentifier(column), " = ", new_values[column]));
  }
  ASSIGN_OR_RETURN(std::string condition,
                   planner.BuildKeyCondition(key, statement));
  ASSIGN_OR_RETURN(std::string returning_sql,
                   planner.BuildReturningSql(statement));
  WriteText text = planner.SetKeyedWriteSql(
      absl::StrCat("UPDATE ", BuildObjectNameSql(target.entity), " t SET ",
                   absl::StrJoin(assignments, ", ")),
      std::move(condition), std::move(returning_sql), statement);
  text.assignments = std::move(new_values);
  planner.RegisterWrite(std::move(text));
  planner.RequireOneRow("InvalidArguments");
  MapSqlStateToErrorType("", kErrorType, plan);
  SetRecordsReply(executor::v1::RECORDS_LAYOUT_SINGLE,
                  FormatSuccessMessage("updated", record), plan);
  return planned;
}

absl::StatusOr<DatabasePlan> BuildDeletePlan(const ToolCall& call,
                                             CallFacts& facts) {
  constexpr char kErrorType[] = "DataApiBuilderError";
  ASSIGN_OR_RETURN(const Target target,
                   FindTarget(call, Action::kDelete, facts));
  ASSIGN_OR_RETURN(DatabasePlan planned, StartTypedPlan(call, target, facts));
  Plan& plan = planned.plan;
  ASSIGN_OR_RETURN(const Values key, ParseKeyValues(call, target, kErrorType));
  const RecordWritePlanner planner(call, target, planned, kErrorType);
  Statement& statement = AddStatement("", plan);
  ASSIGN_OR_RETURN(std::string condition,
                   planner.BuildKeyCondition(key, statement));
  statement.set_returns_rows(false);
  planner.RegisterWrite(planner.SetKeyedWriteSql(
      absl::StrCat("DELETE FROM ", BuildObjectNameSql(target.entity), " t"),
      std::move(condition), "", statement));
  planner.RequireOneRow("RecordNotFound");
  MapSqlStateToErrorType("23503", "ConstraintViolation", plan);
  MapSqlStateToErrorType("22", kErrorType, plan);
  MapSqlStateToErrorType("", "DatabaseError", plan);
  SetRecordsReply(executor::v1::RECORDS_LAYOUT_DELETION,
                  "The record was deleted.", plan)
      .set_key_details(DescribeKey(call, target.entity));
  return planned;
}

}  // namespace

PlannedCall PlanCreateRecord(const ToolCall& call) {
  return PlanWithFacts(call, BuildCreatePlan);
}

PlannedCall PlanUpdateRecord(const ToolCall& call) {
  return PlanWithFacts(call, BuildUpdatePlan);
}

PlannedCall PlanDeleteRecord(const ToolCall& call) {
  return PlanWithFacts(call, BuildDeletePlan);
}

}  // namespace postern::policy
