#include "edge/mcp/prompts_and_resources.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "edge/mcp/json_rpc.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"

namespace postern::edge {
namespace {

constexpr char kInstructionsUri[] = "stackql://docs/instructions";

constexpr char kDefaultInstructions[] =
    "Postern guards a PostgreSQL database. See what you may use first, then "
    "read or write with the listed tools. "
    "A write may need a person's approval. An error says what to change.";

constexpr char kSqlGuide[] = R"j(

## Finding things
`SHOW TABLES` and `DESCRIBE table` list what your role can use, as do information_schema.tables and .columns, `describe_entities` and the `list_` tools. There, a provider is a database, a service is a schema, and a resource is a table, view or routine. Other system catalogs are closed. `query_library_search` finds queries that the operator has prepared.

## The dialect
Write PostgreSQL, with the names that the database has, and values as literals. The statements of one call share a transaction. DDL, SET, COPY, DO, BEGIN and COMMIT are refused, as are functions that read files or run SQL.

- `run_select_query` reads; `validate_select_query` only checks.
- `run_mutation_query` runs INSERT, UPDATE, DELETE, MERGE and TRUNCATE. `REPLACE INTO t (...) VALUES (...)` inserts or overwrites by primary key, and `REPLACE t SET ... WHERE ...` overwrites; both reset the columns that you do not name.
- `run_lifecycle_operation` runs `CALL procedure(...)` and `EXEC routine @name = value`.

Your role may see only some columns and rows of a table, and some values masked. That is applied for you: add no filter for it.

## Modes
`server_info` gives the mode. `read_only` refuses writes, `safe` has a person approve each, `delete_safe` only deletes and routines, and `full_access` none. A write that touches too many rows is rolled back.

## Errors
After an error nothing has changed, unless it says that the outcome is unknown: then read before you write again. Do not resend a write that a person declined. A result marked `truncated` is incomplete.)j";

struct Prompt {
  const char* name;
  const char* description;
  const char* text;
};

constexpr Prompt kPrompts[] = {
    {"getting_started", "Get to know the database and what you may do in it.",
     "Help me get started with this database. Find out which tables I can use "
     "and how they relate, and whether I may write. "
     "Then suggest three questions that the data can answer, and answer one. "
     "Change nothing."},
    {"role_review", "Review what your role can see and change.",
     "Review the role that you act in. For each table, view and routine, list "
     "the operations and columns that it has. "
     "Point out columns that look sensitive and are not masked, and writes "
     "that seem wider than needed. "
     "Use discovery only: read no rows and change nothing."}};

Reply MakeResultReply(const Request& request, const char* key,
                      const Json& value, bool is_cacheable = true) {
  JsonObjectWriter result;
  result.AddRaw(key, DumpJson(value));
  if (request.is_modern) AddModernResultMembers(is_cacheable, result);
  return {.message = BuildResultMessage(request.id, result.Finish())};
}

Reply ReadResource(const Request& request, const std::string& instructions) {
  const absl::string_view uri =
      GetStringOrEmpty(GetMemberOrNull(request.params, "uri"));
  if (uri == kInstructionsUri)
    return MakeResultReply(request, "contents",
                           {{{"uri", kInstructionsUri},
                             {"mimeType", "text/markdown"},
                             {"text", instructions}}});
  return MakeErrorReply(
      200, request.id,
      request.is_modern ? ErrorCode::kInvalidParams
                        : ErrorCode::kResourceNotFound,
      "There is no such resource. resources/list gives the URIs.",
      JsonObjectWriter().AddString("uri", uri).Finish());
}

Reply GetPrompt(const Request& request, const std::string& instructions) {
  for (const Prompt& prompt : kPrompts) {
    if (GetStringOrEmpty(GetMemberOrNull(request.params, "name")) !=
        prompt.name)
      continue;
    const Json content = {
        {"type", "text"},
        {"text", absl::StrCat(prompt.text, "\n\n", instructions)}};
    return MakeResultReply(request, "messages",
                           {{{"role", "user"}, {"content", content}}},
                           /*is_cacheable=*/false);
  }
  return MakeErrorReply(
      200, request.id, ErrorCode::kInvalidParams,
      "There is no such prompt. prompts/list gives the names.");
}

}  // namespace

std::string BuildInstructions(const config::Config& config,
                              absl::string_view time_zone) {
  return absl::StrCat(
      config.instructions.empty() ? kDefaultInstructions : config.instructions,
      "\n\nDates and times with no zone are in the database session's time "
      "zone",
      time_zone.empty() ? "" : ", ", time_zone, ".",
      config.enabled_sql_tools.empty() ? "" : kSqlGuide);
}

std::optional<Reply> HandlePromptOrResourceRequest(
    const Request& request, const std::string& instructions) {
  if (request.method == "resources/read")
    return ReadResource(request, instructions);
  if (request.method == "prompts/get") return GetPrompt(request, instructions);
  if (request.method == "resources/templates/list")
    return MakeResultReply(request, "resourceTemplates", Json::array());
  if (request.method == "resources/list") {
    return MakeResultReply(request, "resources",
                           {{{"uri", kInstructionsUri},
                             {"name", "instructions"},
                             {"description", "How to use this server."},
                             {"mimeType", "text/markdown"}}});
  }
  if (request.method != "prompts/list") return std::nullopt;
  Json prompts;
  for (const Prompt& prompt : kPrompts)
    prompts.push_back(
        {{"name", prompt.name}, {"description", prompt.description}});
  return MakeResultReply(request, "prompts", prompts);
}

}  // namespace postern::edge
