#include "policy-service/tools/typed_tools.h"

#include <string>
#include <utility>
#include <vector>

#include "common/config/tool_id.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_schema.h"
#include "policy-service/tools/discovery/describe_entities.h"
#include "policy-service/tools/typed/aggregate_records.h"
#include "policy-service/tools/typed/execute_entity.h"
#include "policy-service/tools/typed/read_records.h"
#include "policy-service/tools/typed/write_records.h"

namespace postern::policy {
namespace {

using enum Parameter::Type;
using enum Tool::Effect;

Parameter MakeRequiredParameter(std::string name, Parameter::Type type,
                                std::string description) {
  return {std::move(name), type, std::move(description), /*is_required=*/true};
}

Parameter MakeListParameter(Parameter::Type type, std::string name,
                            std::string description) {
  return {.name = std::move(name),
          .type = type,
          .description = std::move(description),
          .is_list = true};
}

std::vector<Parameter> BuildAggregateParameters(const Parameter& entity,
                                                const Parameter& filter) {
  return {entity,
          {.name = "function",
           .type = kString,
           .description = "What to compute.",
           .is_required = true,
           .allowed_values = {"count", "avg", "sum", "min", "max"}},
          {"field", kString,
           "The field to compute it over. To count rows, leave it out."},
          {"distinct", kBoolean, "Take each value of the field once."},
          filter,
          MakeListParameter(kString, "groupby", "The fields to group by."),
          {.name = "orderby",
           .type = kString,
           .description = "One word, unlike in read_records: groups are sorted "
                          "by the computed value, desc by default.",
           .allowed_values = {"asc", "desc"}},
          {.name = "having",
           .type = kObject,
           .description = "Tests that each group's computed value must pass, "
                          "such as {\"gt\": 10}.",
           .members = {{"eq", kNumber},
                       {"neq", kNumber},
                       {"gt", kNumber},
                       {"gte", kNumber},
                       {"lt", kNumber},
                       {"lte", kNumber},
                       MakeListParameter(kNumber, "in", "")}},
          {"first", kInteger, "How many groups a page has."},
          {"after", kString, "The endCursor of the previous page."}};
}

}  // namespace

std::vector<Tool> BuildTypedTools() {
  const Parameter entity = MakeRequiredParameter(
      "entity", kString, "A name from describe_entities.");
  const Parameter keys = MakeRequiredParameter(
      "keys", kObject,
      "The value of each field of the key, such as {\"id\": 7}.");
  const Parameter filter = {
      "filter", kString,
      "A condition with eq, ne, gt, ge, lt, le, in, contains, startswith, "
      "endswith, and, or, not and "
      "parentheses, such as: price ge 10 and id in (1, 2) and (contains(name, "
      "'it''s') or due eq null or due lt 2026-02-01)"};
  return {
      {config::ToolId::kDescribeEntities,
       kReadOnly,
       "Describe entities",
       "Lists the tables, views and routines that you may use, with their "
       "fields, types, keys, foreign keys and your "
       "permissions. Call it first. In a large database, list the names, then "
       "ask for the few that you need.",
       {{"nameOnly", kBoolean, "Return only names and descriptions."},
        MakeListParameter(kString, "entities",
                          "The entities to describe; all if left out."),
        {"after", kString, "The \"after\" of a result that was cut short."}},
       DescribeEntities},
      {config::ToolId::kCreateRecord,
       kAdditive,
       "Create a record",
       "Adds one row, and returns it. A field that is left out takes its "
       "default. A person may be asked to approve it.",
       {entity, MakeRequiredParameter("data", kObject,
                                      "The value of each field, by its name.")},
       PlanCreateRecord},
      {config::ToolId::kReadRecords,
       kReadOnly,
       "Read records",
       "Reads one page of rows from a table or view. If the result has "
       "\"after\", pass it back to get the next page.",
       {entity,
        {"select", kString,
         "The fields to return, separated by commas; all if left out."},
        filter,
        MakeListParameter(
            kString, "orderby",
            "The sort order, such as [\"price desc\", \"name\"]; by key if "
            "left out."),
        {"first", kInteger, "The page size; -1 for the largest."},
        {"after", kString, "The cursor from the previous page."}},
       PlanReadRecords},
      {config::ToolId::kUpdateRecord,
       kDestructive,
       "Update a record",
       "Changes some fields of the row with a given key, and returns it. A "
       "person may be asked to approve it.",
       {entity, keys,
        MakeRequiredParameter("fields", kObject,
                              "The new value of each field to change.")},
       PlanUpdateRecord},
      {config::ToolId::kDeleteRecord,
       kDestructive,
       "Delete a record",
       "Deletes the row with a given key. A person may be asked to approve it.",
       {entity, keys},
       PlanDeleteRecord},
      {config::ToolId::kExecuteEntity,
       kDestructive,
       "Run a routine",
       "Calls a function or procedure, and returns its rows or output "
       "parameters. If it can write, a person may be asked to approve it.",
       {entity,
        {"parameters", kObject, "The value of each parameter, by its name."}},
       PlanExecuteEntity},
      {config::ToolId::kAggregateRecords, kReadOnly, "Aggregate records",
       "Computes a count, average, sum, minimum or maximum over a table or "
       "view, in all or for each group.",
       BuildAggregateParameters(entity, filter), PlanAggregateRecords}};
}

}  // namespace postern::policy
