#include "policy-service/tools/typed/aggregate_records.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/selection.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

constexpr std::pair<const char*, const char*> kHavingOperators[] = {
    {"eq", " = "},   {"neq", " <> "}, {"gt", " > "},
    {"gte", " >= "}, {"lt", " < "},   {"lte", " <= "}};

struct Aggregate {
  std::string sql;
  std::string name;
  bool is_number = true;
};

absl::StatusOr<Aggregate> ParseAggregate(const ToolCall& call,
                                         const Target& target) {
  const std::string function =
      absl::AsciiStrToLower(call.GetStringArgument("function"));
  const absl::string_view name = call.GetStringArgument("field");
  if (name.empty() || name == "*") {
    if (function == "count" && !call.GetBoolArgument("distinct"))
      return Aggregate{"pg_catalog.count(*)", "count"};
    return MakeInvalidArgumentsError(
        "Name a \"field\". Only a count without \"distinct\" can do without "
        "one.");
  }
  ASSIGN_OR_RETURN(const Field* field,
                   target.FindField(name, "field", "FieldNotFound"));
  if (function != "count" || call.GetBoolArgument("distinct"))
    RETURN_IF_ERROR(CheckNotMasked(*field));
  const CatalogIndex& catalog = *target.entity.catalog;
  const pg::Type& type = catalog.GetBaseType(field->column->type_oid());
  const std::string exposed_type = GetExposedTypeName(type.oid(), catalog);
  if ((function == "sum" || function == "avg") && type.category() != "N" &&
      type.category() != "T") {
    return MakeRefusal(
        "BadRequest",
        absl::StrCat(function, " needs a number, and ", Quote(name),
                     " is of type ", exposed_type,
                     ". Use count, min or max, or another field."));
  }
  const bool is_min_or_max = function == "min" || function == "max";
  if ((is_min_or_max && (exposed_type == "boolean" || exposed_type == "uuid" ||
                         exposed_type == "json" || exposed_type == "bytes")) ||
      ((is_min_or_max || call.GetBoolArgument("distinct")) &&
       !IsSortable(type.oid(), catalog))) {
    return MakeRefusal("BadRequest",
                       absl::StrCat("This aggregate does not apply to ",
                                    Quote(name), ", of type ", exposed_type,
                                    ". Use a plain count, or another field."));
  }
  // An extension type defines its own min and max aggregates.
  const std::string schema =
      type.origin() == pg::ORIGIN_EXTENSION ? "" : "pg_catalog.";
  return Aggregate{
      absl::StrCat(schema, function, "(",
                   call.GetBoolArgument("distinct") ? "DISTINCT " : "",
                   BuildFieldSql(*field), ")"),
      absl::StrCat(function, "_", name),
      function == "count" || IsNumericType(exposed_type)};
}

absl::StatusOr<Fields> ParseGroupBy(const ToolCall& call,
                                    const Target& target) {
  Fields group_fields;
  for (const absl::string_view name : call.GetStringListArgument("groupby")) {
    ASSIGN_OR_RETURN(const Field* field,
                     target.FindField(name, "groupby", "FieldNotFound"));
    if (!IsSortable(field->column->type_oid(), *target.entity.catalog)) {
      return MakeRefusal(
          "BadRequest",
          absl::StrCat(
              Quote(name),
              " is of a type that cannot be grouped. Use another field."));
    }
    if (std::ranges::count(group_fields, field) == 0)
      group_fields.push_back(field);
  }
  if (!ContainsKey(group_fields, target.entity)) {
    for (const Field* field : group_fields)
      RETURN_IF_ERROR(CheckNotMasked(*field));
  }
  if (group_fields.empty() &&
      (!call.GetArgument("having").empty() || call.HasArgument("first"))) {
    return MakeInvalidArgumentsError(
        "\"having\" and \"first\" apply to groups. Add \"groupby\".");
  }
  if (!call.GetStringArgument("after").empty() && !call.HasArgument("first"))
    return MakeInvalidArgumentsError("\"after\" needs \"first\".");
  if (call.HasArgument("first") && call.GetIntegerArgument("first") < 1)
    return MakeInvalidArgumentsError("\"first\" must be at least 1.");
  return group_fields;
}

absl::StatusOr<std::string> BuildHavingSql(const Json& having,
                                           const Aggregate& aggregate,
                                           Statement& statement) {
  std::vector<std::string> conditions;
  for (const auto& [key, sql_operator] : kHavingOperators) {
    if (const Json& bound = GetMemberOrNull(having, key); !bound.is_null()) {
      conditions.push_back(
          absl::StrCat(aggregate.sql, sql_operator,
                       BindParameter(ToText(bound), key, statement),
                       "::pg_catalog.numeric"));
    }
  }
  if (const Json& in_list = GetMemberOrNull(having, "in"); !in_list.is_null()) {
    std::vector<std::string> values;
    for (const Json& item : in_list) values.push_back(ToText(item));
    conditions.push_back(
        absl::StrCat(aggregate.sql, " = ANY (",
                     BindParameter(FormatArrayLiteral(values), "in", statement),
                     "::pg_catalog.numeric[])"));
  }
  if (conditions.empty()) return "";
  if (!aggregate.is_number)
    return MakeInvalidArgumentsError(
        "\"having\" compares numbers, but this aggregate is not numeric. Use "
        "\"filter\".");
  return " HAVING " + absl::StrJoin(conditions, " AND ");
}

uint32_t ComputeTimeoutMs(const ToolCall& call, int64_t statement_timeout_ms) {
  const int64_t aggregate_timeout_ms =
      call.config().aggregate_timeout_ms.value_or(statement_timeout_ms);
  const bool was_lowered =
      statement_timeout_ms < config::Limits().statement_timeout_ms;
  return was_lowered ? std::min(aggregate_timeout_ms, statement_timeout_ms)
                     : aggregate_timeout_ms;
}

absl::StatusOr<DatabasePlan> BuildAggregatePlan(const ToolCall& call,
                                                CallFacts& facts) {
  ASSIGN_OR_RETURN(const Target target, FindTarget(call, Action::kRead, facts));
  ASSIGN_OR_RETURN(DatabasePlan planned, StartTypedPlan(call, target, facts));
  executor::v1::Plan& plan = planned.plan;
  ASSIGN_OR_RETURN(const Aggregate aggregate, ParseAggregate(call, target));
  ASSIGN_OR_RETURN(const Fields group_fields, ParseGroupBy(call, target));
  Statement& statement = AddStatement("SELECT", plan);
  ASSIGN_OR_RETURN(const Selection selection,
                   Selection::FromCall(call, target, statement));
  ASSIGN_OR_RETURN(
      const std::string having,
      BuildHavingSql(call.GetArgument("having"), aggregate, statement));

  std::string select_list;
  std::vector<std::string> keys;
  for (const Field* field : group_fields) {
    keys.push_back(AddOutputColumn(*field, statement));
    absl::StrAppend(&select_list, keys.back(), ", ");
  }
  statement.add_column_names(aggregate.name);
  std::string sql = absl::StrCat("SELECT ", select_list, aggregate.sql,
                                 selection.BuildFromWhereSql());
  const std::string order_by = absl::StrCat(
      " ORDER BY ", aggregate.sql,
      absl::EqualsIgnoreCase(call.GetStringArgument("orderby"), "asc")
          ? ""
          : " DESC",
      " NULLS LAST, ", absl::StrJoin(keys, ", "));
  if (!group_fields.empty())
    absl::StrAppend(&sql, " GROUP BY ", absl::StrJoin(keys, ", "), having,
                    order_by);
  if (call.HasArgument("first")) {
    ASSIGN_OR_RETURN(const int64_t page_size, GetPageSize(call));
    ASSIGN_OR_RETURN(v1::Cursor page_start, GetPageStart(call, order_by));
    plan.mutable_limits()->set_row_limit(page_size);
    absl::StrAppend(
        &sql, " LIMIT ", page_size + 1, " OFFSET ",
        BindParameter(absl::StrCat(page_start.offset()), "", statement));
    planned.page_start = std::move(page_start);
  }
  statement.set_sql(std::move(sql));
  selection.SetExecutionHints(plan);
  planned.slots = selection.slots();
  plan.mutable_limits()->set_timeout_ms(
      ComputeTimeoutMs(call, plan.limits().timeout_ms()));
  const bool is_paged = call.HasArgument("first");
  executor::v1::RecordsSpec& records =
      SetRecordsReply(is_paged ? executor::v1::RECORDS_LAYOUT_AGGREGATE_PAGE
                               : executor::v1::RECORDS_LAYOUT_AGGREGATE,
                      "The records were aggregated.", plan);
  if (!is_paged) records.set_aggregate_alias(aggregate.name);
  return planned;
}

}  // namespace

PlannedCall PlanAggregateRecords(const ToolCall& call) {
  return PlanWithFacts(call, BuildAggregatePlan);
}

}  // namespace postern::policy
