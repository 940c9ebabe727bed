#include "policy-service/tools/sql_tools.h"

#include <vector>

#include "common/config/tool_id.h"
#include "policy-service/planning/providers.h"
#include "policy-service/planning/tool.h"
#include "policy-service/planning/tool_schema.h"
#include "policy-service/tools/discovery/hierarchy_tools.h"
#include "policy-service/tools/discovery/server_info.h"
#include "policy-service/tools/library/library_tools.h"
#include "policy-service/tools/sql/sql_planner.h"

namespace postern::policy {
namespace {

using enum Parameter::Type;
using enum Tool::Effect;

}  // namespace

std::vector<Tool> BuildSqlTools() {
  const Parameter format = {.name = "format",
                            .type = kString,
                            .description = "The form of the text result.",
                            .allowed_values = {"markdown", "json"}};
  const Parameter provider = {"provider", kString,
                              "The data source, if there are several."};
  const Parameter service = {"service", kString, "A schema."};
  const std::vector<Parameter> sql_parameters = {
      {"sql", kString,
       "PostgreSQL statements, separated by semicolons. They run as one "
       "transaction.",
       true},
      {"row_limit", kInteger,
       "The most rows to return for each statement. 0, the default, is no "
       "limit. It never shortens a write."},
      format,
      provider,
      {"source", kString,
       "The id of the library query that it came from, for the audit log."}};
  const std::vector<Parameter> hierarchy_parameters = {
      provider,
      service,
      {"resource", kString, "A table, view or routine of that schema."},
      {"method", kString, "One of the resource's methods."},
      {"row_limit", kInteger,
       "The most rows to return. 0, the default, is no limit."},
      format};
  return {
      {config::ToolId::kRunSelectQuery, kReadOnly, "Run a SQL query",
       "Runs SQL that only reads (SELECT, VALUES, TABLE, EXPLAIN, SHOW TABLES, "
       "DESCRIBE table) in a read-only transaction. "
       "It sees only your role's columns and rows.",
       sql_parameters, PlanSelectQuery},
      {config::ToolId::kRunMutationQuery, kDestructive, "Run a SQL write",
       "Runs INSERT, UPDATE, DELETE, MERGE, REPLACE or TRUNCATE as one "
       "transaction. Depending on the mode, a person is "
       "asked to approve it first, or it is refused. DDL is always refused.",
       sql_parameters, PlanMutationQuery},
      {config::ToolId::kServerInfo,
       kReadOnly,
       "Server info",
       "Shows the version, your role, and the mode, which decides whether "
       "writes run, need approval or are refused.",
       {},
       DescribeServer},
      {config::ToolId::kValidateSelectQuery, kReadOnly, "Check a SQL query",
       "Says whether run_select_query would accept the SQL, and why not. It "
       "runs nothing.",
       sql_parameters, PlanValidation},
      {config::ToolId::kRunLifecycleOperation, kDestructive, "Call a routine",
       "Runs CALL procedure(...), or EXEC routine @name = value. Depending on "
       "the mode, a person is asked to approve it first, or it is refused.",
       sql_parameters, PlanLifecycleOperation},
      {config::ToolId::kListProviders,
       kReadOnly,
       "List data sources",
       "Lists the databases that you can use.",
       {format},
       ListProviders},
      {config::ToolId::kListServices, kReadOnly, "List schemas",
       "Lists the schemas of a provider.", hierarchy_parameters, ListServices},
      {config::ToolId::kListResources, kReadOnly, "List tables",
       "Lists the tables, views and routines of a service. Needs service.",
       hierarchy_parameters, ListResources},
      {config::ToolId::kListMethods, kReadOnly, "List operations",
       "Lists what you may do with a resource. Needs service and resource.",
       hierarchy_parameters, ListMethods},
      {config::ToolId::kDescribeResource, kReadOnly, "Describe a table",
       "Gives a resource's columns and their types. Needs service and "
       "resource.",
       hierarchy_parameters, DescribeResource},
      {config::ToolId::kDescribeMethod, kReadOnly, "Describe an operation",
       "Gives a method's inputs and outputs. Needs service, resource and "
       "method.",
       hierarchy_parameters, DescribeMethod},
      {config::ToolId::kReloadCredentials,
       kIdempotent,
       "Reconnect",
       "Connects to the databases afresh with their present credentials, and "
       "says whether that works. It shows no secret.",
       {provider, format},
       PlanReloadCredentials},
      {config::ToolId::kQueryLibrarySearch,
       kReadOnly,
       "Search the query library",
       "Finds queries that the operator has prepared. Try it before you write "
       "SQL of your own.",
       {{"intent", kString, "What you want to do, in a few words.", true},
        provider,
        service,
        {"tags", kString, "Tags that a query must all have.", false, true},
        {"include_mutations", kBoolean,
         "Whether to include queries that write."},
        {"limit", kInteger, "The most hits: 5 by default, and at most 20."},
        format},
       SearchQueryLibrary},
      {config::ToolId::kQueryLibraryGet,
       kReadOnly,
       "Get a library query",
       "Gives a query's template or, with params, the SQL to pass to its "
       "next_tool.",
       {{"id", kString, "From query_library_search.", true},
        {"params", kObject, "A value for each parameter."},
        format},
       GetLibraryQuery}};
}

}  // namespace postern::policy
