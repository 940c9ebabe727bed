#include "policy-service/tools/typed/execute_entity.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/overloads.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

// Returns the type `oid` or, for a polymorphic parameter, the type inferred
// from the JSON `value`.
const pg::Type& ResolveParameterType(uint32_t oid, const Json& value,
                                     const CatalogIndex& catalog) {
  const pg::Type& declared_type = *catalog.FindTypeByOid(oid);
  if (declared_type.kind() != "p") return declared_type;
  const Json& item = value.is_array() && !value.empty() ? value.front() : value;
  const char* name = item.is_object() ? "jsonb" : "text";
  if (item.is_boolean()) name = "bool";
  if (IsNumber(item)) name = "numeric";
  return *catalog.FindType(
      {.schema = "pg_catalog",
       .name = absl::StrCat(value.is_array() ? "_" : "", name)});
}

// Binds `value` with a cast to the exact parameter type, so that PostgreSQL
// resolves the same overload.
absl::StatusOr<std::string> BuildArgumentSql(const RoutineParameter& parameter,
                                             const Json& value,
                                             const CatalogIndex& catalog,
                                             Statement& statement) {
  const pg::Type& type =
      ResolveParameterType(parameter.type_oid, value, catalog);
  if (value.is_null()) return "NULL" + BuildCastSql(type);
  absl::StatusOr<std::string> text = ToSqlText(value, type.oid(), catalog);
  if (!text.ok())
    return MakeInvalidValueError("InvalidArguments", parameter.name,
                                 text.status());
  return BindParameter(*std::move(text), parameter.name, statement) +
         BuildCastSql(type);
}

// Returns the argument list: positional up to the first parameter that uses its
// SQL default, and named after it.
absl::StatusOr<std::string> BuildArgumentListSql(const Overload& overload,
                                                 const Json& supplied_arguments,
                                                 const CatalogIndex& catalog,
                                                 Statement& statement) {
  std::vector<std::string> arguments;
  const RoutineParameter* skipped_parameter = nullptr;
  for (size_t i = 0; i < overload.parameters.size(); ++i) {
    const RoutineParameter& parameter = overload.parameters[i];
    const Json* value = FindArgumentValue(supplied_arguments, overload, i);
    Json default_value;
    if (value == nullptr && !parameter.default_json.empty()) {
      ASSIGN_OR_RETURN(default_value, ParseJson(parameter.default_json));
    } else if (value == nullptr && parameter.has_sql_default) {
      skipped_parameter = &parameter;
      continue;
    }
    if (skipped_parameter != nullptr && parameter.sql_name.empty()) {
      return MakeRefusal(
          "InvalidArguments",
          absl::StrCat(Quote(parameter.name),
                       " is positional, so the preceding parameter ",
                       Quote(skipped_parameter->name), " is required."));
    }
    ASSIGN_OR_RETURN(
        const std::string sql,
        BuildArgumentSql(parameter, value == nullptr ? default_value : *value,
                         catalog, statement));
    const bool is_variadic =
        overload.function->is_variadic() && i + 1 == overload.parameters.size();
    arguments.push_back(
        absl::StrCat(is_variadic ? "VARIADIC " : "",
                     skipped_parameter == nullptr
                         ? ""
                         : QuoteIdentifier(parameter.sql_name) + " => ",
                     sql));
  }
  return absl::StrJoin(arguments, ", ");
}

void SetCallSql(const pg::Function& function, const std::string& invocation,
                const CatalogIndex& catalog, Statement& statement) {
  const pg::Type& return_type = catalog.GetBaseType(function.return_oid());
  const bool is_anonymous_record = return_type.kind() == "p" &&
                                   return_type.name() == "record" &&
                                   !function.has_outputs();
  if (function.kind() == "p") {
    statement.set_sql("CALL " + invocation);
    statement.clear_command_tag_prefix();
    statement.set_returns_rows(function.has_outputs());
  } else if (return_type.kind() == "p" && return_type.name() == "void") {
    statement.set_sql("SELECT false FROM " + invocation);
    statement.set_has_visibility_column(true);
    statement.set_returns_rows(false);
  } else {
    statement.set_sql((function.kind() != "f" || is_anonymous_record
                           ? "SELECT "
                           : "SELECT * FROM ") +
                      invocation);
  }
}

absl::StatusOr<DatabasePlan> BuildRoutinePlan(const ToolCall& call,
                                              const Entity& routine,
                                              const Json& supplied_arguments,
                                              CallFacts& facts) {
  const absl::StatusOr<const Overload*> overload =
      ChooseOverload(routine, supplied_arguments);
  const pg::Function& function =
      *overload.value_or(&routine.overloads.front())->function;
  AccessSet access_set(*routine.catalog);
  access_set.AddRoutine(routine);
  if (IsLifecycle(function)) access_set.RaiseQueryClass(QueryClass::kLifecycle);
  ASSIGN_OR_RETURN(DatabasePlan planned,
                   StartTypedPlan(call, routine, access_set, facts));
  executor::v1::Plan& plan = planned.plan;
  RETURN_IF_ERROR(overload.status());

  Statement& statement = AddStatement("SELECT", plan);
  // The routine's result type may change, which would invalidate a prepared
  // statement.
  statement.set_should_prepare(false);
  ASSIGN_OR_RETURN(const std::string arguments,
                   BuildArgumentListSql(**overload, supplied_arguments,
                                        *routine.catalog, statement));
  SetCallSql(function,
             absl::StrCat(BuildObjectNameSql(routine), "(", arguments, ")"),
             *routine.catalog, statement);
  executor::v1::RecordsSpec& records = SetRecordsReply(
      executor::v1::RECORDS_LAYOUT_ROUTINE, "The routine was run.", plan);
  if (!supplied_arguments.empty())
    records.set_parameters_json(DumpJson(supplied_arguments));
  return planned;
}

absl::StatusOr<DatabasePlan> BuildExecutePlan(const ToolCall& call,
                                              CallFacts& facts) {
  ASSIGN_OR_RETURN(const Target target,
                   FindTarget(call, Action::kExecute, facts));
  ASSIGN_OR_RETURN(DatabasePlan planned,
                   BuildRoutinePlan(call, target.entity,
                                    call.GetArgument("parameters"), facts));
  executor::v1::Plan& plan = planned.plan;
  MapSqlStateToErrorType("22", "DataApiBuilderError", plan);
  MapSqlStateToErrorType("", "DatabaseError", plan);
  return planned;
}

absl::StatusOr<DatabasePlan> BuildCustomToolPlan(const ToolCall& call,
                                                 CallFacts& facts) {
  const Entity& routine =
      *call.policy().custom_tools().at(call.request().tool());
  // As in every tool, null for an optional parameter is treated as omitted.
  Json supplied_arguments = Json::object();
  for (const auto& [name, value] : call.arguments().items()) {
    const auto requires_parameter = [&, &key = name](const Overload& overload) {
      return std::ranges::any_of(
          overload.parameters, [&](const RoutineParameter& parameter) {
            return parameter.name == key && parameter.is_required();
          });
    };
    if (!value.is_null() ||
        std::ranges::all_of(routine.overloads, requires_parameter))
      supplied_arguments[name] = value;
  }
  ASSIGN_OR_RETURN(DatabasePlan planned,
                   BuildRoutinePlan(call, routine, supplied_arguments, facts));
  executor::v1::Plan& plan = planned.plan;
  MapSqlStateToErrorType("", "ExecutionError", plan);
  return planned;
}

}  // namespace

PlannedCall PlanExecuteEntity(const ToolCall& call) {
  return PlanWithFacts(call, BuildExecutePlan);
}

PlannedCall PlanCustomTool(const ToolCall& call) {
  return PlanWithFacts(call, BuildCustomToolPlan);
}

}  // namespace postern::policy
