#include "tests/fuzz/targets.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/config/catalogs.h"
#include "cli/config/json_edit.h"
#include "common/async/clock.h"
#include "common/config/loader/loader.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/libpq/connection_string.h"
#include "common/results/markdown.h"
#include "edge/mcp/mcp_server.h"
#include "edge/pipeline/grpc_clients.h"
#include "executor-service/encoding/value_encoder.h"
#include "policy-service/cache/plan_cache.h"
#include "policy-service/decision/decider.h"
#include "policy-service/sql/parser/sql_parser.h"
#include "tests/support/database.h"

namespace postern::test {
namespace {

using policy::v1::Decision;

constexpr char kSchema[] = R"(
    CREATE TYPE stage AS ENUM ('new', 'paid');
    CREATE TYPE pair AS (n numeric, tags text[]);
    CREATE TABLE t (id int PRIMARY KEY, tenant int, note text, ssn text, due date, st stage, p pair, ps pair[]);
    CREATE TABLE u (id bigint PRIMARY KEY, t_id int REFERENCES t ON DELETE CASCADE, doc jsonb))";

constexpr char kConfig[] = R"({
    "data-source": {"connection-string": "DSN"}, // A comment.
    "runtime": {"mcp": {"sql-tools": true, "mode": "delete_safe"}, "roles": {"r": {"limits": {"max-response-kb": 9}}}},
    "entities": {
      "t": {"source": "t", "permissions": [{"role": "r", "actions": [{"action": "*",
        "fields": {"exclude": ["ssn"], "mask": {"note": "last4"}}, "policy": {"database": "@item.tenant eq @claims.tenant"}}]}]},
      "u": {"source": {"object": "public.u", "key-fields": ["id"]}, "permissions": [{"role": "r", "actions": ["*"]},]}}})";

void CheckInvariant(bool condition, absl::string_view description,
                    absl::string_view input) {
  if (condition) return;
  std::cerr << "Invariant violated: " << description
            << "; input: " << absl::CHexEscape(input) << "\n";
  std::abort();
}

absl::StatusOr<config::Config> LoadConfigText(const std::string& text) {
  return config::LoadConfig(
      "c.json", [&](const std::string& path) -> absl::StatusOr<std::string> {
        if (path == "c.json") return text;
        return absl::NotFoundError("No such file.");
      });
}

const policy::CompiledPolicy& GetCompiledPolicy() {
  static const policy::CompiledPolicy& compiled_policy = *[] {
    const config::Config config =
        LoadConfigText(
            absl::StrReplaceAll(kConfig, {{"DSN", Database(kSchema).GetDsn()}}))
            .value();
    auto* new_policy =
        new policy::CompiledPolicy(config, cli::ReadCatalogs(config).value());
    Server::Get().Stop();
    return new_policy;
  }();
  return compiled_policy;
}

policy::v1::Call MakeCall(const std::string& tool, const Json& arguments) {
  policy::v1::Call call;
  call.mutable_caller()->set_role("r");
  call.mutable_caller()->set_claims_json(R"({"tenant":1})");
  call.set_stored_policy_digest(GetCompiledPolicy().config().digest);
  call.set_tool(tool);
  call.set_arguments_json(DumpJson(arguments));
  return call;
}

// `argument_name` is the tool argument that receives `input`: SQL or a filter.
void CheckPlanning(const std::string& tool, Json arguments,
                   const char* argument_name, const std::string& input) {
  const std::string text = absl::AsciiStrToLower(input);
  if (!IsUtf8(text)) return;
  arguments[argument_name] = text;
  const policy::v1::Call call = MakeCall(tool, arguments);
  const Decision decision = policy::Decide(GetCompiledPolicy(), call);

  policy::PlanCache cache(GetCompiledPolicy());
  const Decision uncached_decision = cache.Decide(call);
  cache.Decide(call);
  const Decision& cached_decision = cache.Decide(call);
  CheckInvariant(cached_decision.verdict() == decision.verdict() &&
                     cached_decision.analysis().SerializeAsString() ==
                         uncached_decision.analysis().SerializeAsString(),
                 "the cache changes no verdict or record", input);
  for (const Decision* checked_decision : {&decision, &cached_decision}) {
    for (const auto& statement : checked_decision->plan().statements())
      CheckInvariant(policy::IsOneStatement(statement.sql()),
                     "each planned statement is one statement", input);
  }

  // Skips inputs that could name either column in another way.
  if (absl::StrContains(text, "ssx") || absl::StrContains(text, "u&")) return;
  arguments[argument_name] = absl::StrReplaceAll(text, {{"ssn", "ssx"}});
  CheckInvariant(policy::Decide(GetCompiledPolicy(), MakeCall(tool, arguments))
                         .verdict() == decision.verdict(),
                 "a hidden column has the same verdict as a missing column",
                 input);
}

void FuzzSql(const std::string& input) {
  CheckPlanning("run_mutation_query", {}, "sql", input);
}

void FuzzFilter(const std::string& input) {
  CheckPlanning("read_records", {{"entity", "t"}}, "filter", input);
}

void FuzzCursor(const std::string& input) {
  const std::string key(kSealKeyBytes, 'k');
  CheckInvariant(!Unseal(key, "", input).has_value(),
                 "a forged token fails to unseal", input);
  CheckInvariant(Unseal(key, "", Seal(key, "", input)) == input,
                 "a sealed token unseals to its payload", input);
  policy::v1::Call call = MakeCall(
      "read_records", {{"entity", "t"}, {"orderby", {"due desc", "st"}}});
  policy::v1::Cursor cursor =
      policy::Decide(GetCompiledPolicy(), call).page_start();
  for (const absl::string_view part :
       absl::StrSplit(input, ',', absl::SkipEmpty())) {
    executor::v1::SortValue& value = *cursor.add_sort_key();
    part == "null" ? value.set_is_null(true)
                   : value.set_text(std::string(part));
  }
  call = MakeCall(
      "read_records",
      {{"entity", "t"}, {"orderby", {"due desc", "st"}}, {"after", "sealed"}});
  *call.mutable_cursor() = cursor;
  const Decision decision = policy::Decide(GetCompiledPolicy(), call);
  for (const auto& statement : decision.plan().statements())
    CheckInvariant(policy::IsOneStatement(statement.sql()) &&
                       !absl::StrContains(statement.sql(), "CANARY"),
                   "cursor values are not interpolated into SQL", input);
}

void FuzzConfig(const std::string& input) {
  // That key would make the loader list real directories.
  if (!absl::StrContains(input, "-library"))
    LoadConfigText(input).IgnoreError();
  const absl::StatusOr<OrderedJson> original_json = ParseJsonFile(input);
  if (!original_json.ok() || !original_json->is_object()) return;
  OrderedJson edited_json = *original_json;
  for (OrderedJson& member : edited_json) {
    if (member.is_object()) member["added"] = {1, 2};
    if (member.is_array() && !member.empty()) member.erase(0);
  }
  edited_json["added"] = "text";
  CheckInvariant(
      ParseJsonFile(cli::EditJsonText(input, *original_json, edited_json))
              .value_or(nullptr) == edited_json,
      "an edited file parses to the expected JSON", input);
}

void FuzzConnectionString(const std::string& input) {
  if (absl::StrContains(input, "@file(") || absl::StrContains(input, "@env("))
    return;
  CheckInvariant(!absl::StrContains(
                     ParseConnectionString(input).status().message(), "CANARY"),
                 "an error quotes no password", input);
}

void FuzzRowEncoding(const std::string& input) {
  const executor::v1::Catalog& catalog =
      GetCompiledPolicy().catalogs().begin()->second.catalog();
  static const auto& encoders = *new executor::ValueEncoders(catalog);
  static const auto& types = *[&] {
    auto* type_oids = new std::map<std::string, uint32_t>();
    for (const std::string name :
         {"text", "bool", "int4", "int8", "float8", "numeric", "jsonb",
          "timestamp", "timestamptz", "bytea", "_text", "_int8", "int2vector",
          "pair", "_pair"})
      (*type_oids)[name] =
          std::ranges::find(catalog.types(), name, &executor::v1::Type::name)
              ->oid();
    return type_oids;
  }();
  if (!IsUtf8(input)) return;
  // Most inputs are valid PostgreSQL output only for the type text. For the
  // other types, this checks only for out-of-bounds access.
  for (const auto& [name, oid] : types) {
    std::string json;
    encoders.GetEncoder(oid).AppendJson(input, json);
    if (name != "text") continue;
    CheckInvariant(Json::parse(json) == input,
                   "text round-trips through JSON encoding", input);
    std::string cell;
    AppendEscapedMarkdownCell(json, cell);
    CheckInvariant(
        !absl::StrContains(Json::parse("\"" + cell + "\"").get<std::string>(),
                           '\n'),
        "a Markdown cell contains no newline", input);
  }
}

// An edge with no backend services.
struct EdgeWithoutBackends {
  EdgeWithoutBackends() { loop.Start(); }

  const TempDirectory state_directory;
  const config::Config config = config::MakeWholeDatabaseConfig("");
  const Sealer sealer = Sealer::Load(state_directory.path(), "key").value();
  EventLoop loop;
  edge::Backends backends{loop, {}, {}, {}, {}};
  EventLoopClock clock{loop};
  edge::GrpcClients clients{backends};
  edge::RejectionRecorder rejection_recorder{clock, clients};
  edge::CallPipeline pipeline{
      {clock, config, sealer, clients, clients, clients}, rejection_recorder};
  edge::ToolCallDispatcher calls{pipeline};
  edge::PeerRelay peers{backends.dialer, {}, calls};
  edge::Subscriptions subscriptions;
  std::string time_zone;
  edge::McpServer server{config, time_zone, sealer,       backends,
                         calls,  peers,     subscriptions};
};

struct ValidatingResponseWriter : edge::ResponseWriter {
  void Send(std::string message) override {
    CheckInvariant(message.empty() || Json::accept(message),
                   "each reply is JSON", message);
  }
  void Finish(edge::Reply reply) override {
    Send(std::move(reply.message));
    std::exchange(on_done, nullptr)();
  }
  void OnDisconnect(Task /*task*/) override {}

  Task on_done;
};

void FuzzJsonRpc(const std::string& input) {
  if (const absl::StatusOr<Json> json = ParseJson(input); json.ok())
    CheckInvariant(Json::accept(input) &&
                       Json::parse(DumpJson(*json)) == Json::parse(input),
                   "both JSON parsers return the same value", input);
  static EdgeWithoutBackends& edge = *new EdgeWithoutBackends();
  edge.loop.Await([&](Task on_done) {
    const auto response_writer = std::make_shared<ValidatingResponseWriter>();
    response_writer->on_done = std::move(on_done);
    edge.server.HandleInput(input, {}, response_writer);
    edge.subscriptions.CloseAllListeners();
  });
}

}  // namespace

absl::Span<const FuzzTarget> GetFuzzTargets() {
  constexpr char kMeta[] =
      R"("_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}})";
  static const auto& targets = *new std::vector<FuzzTarget>{
      {"sql",
       FuzzSql,
       {"select t.*, u.doc from t left join u on t_id = t.id where t.id "
        "between 1 and 5 + 2 order by ssn",
        "with recursive c as (select id, note from t union all select id + 1, "
        "'a' from c) select count(*), note from c group by 2",
        "update t set due = due + 1, st = 'paid' from u where u.t_id = t.id "
        "and (p).n > 1 returning *",
        "insert into t (id, tenant) select id, 1 from u on conflict (id) do "
        "update set tenant = excluded.tenant",
        "delete from t where id in (select t_id from u where exists (table "
        "t)); truncate u",
        "merge into t using u on t.id = u.id when matched then delete when not "
        "matched then insert (id) values (1)",
        "replace into u (id, doc) values (1, '{}'); show columns in t; "
        "describe u; explain select to_jsonb(t) from t, lateral unnest(ps) x"}},
      {"filter",
       FuzzFilter,
       {"id eq 1 and (due ge 2026-02-01 or not (st ne 'paid'))",
        "contains(note, 'it''s') or id in (1, -2.5e3) or ssn eq null"}},
      {"cursor", FuzzCursor, {"2026-01-01,new,7", "null,null,CANARY'"}},
      {"config",
       FuzzConfig,
       {kConfig,
        "\xEF\xBB\xBF{\"autoentities\": {\"a\": {\"permissions\": []}},\r\n/* "
        "c */ \"data-source-files\": [\"a\", \"b\",]}"}},
      {"connection_string",
       FuzzConnectionString,
       {"postgres://app:CANARY%40@db:5432/shop?sslmode=require",
        "host=db password='CANARY \\' x'",
        "Host=db:1;Password=\"CANARY;\";SSL Mode=Require;Maximum Pool Size=4"}},
      {"row_encoding",
       FuzzRowEncoding,
       {"a|b\n\\ \"<c>\"", "[0:1]={{1,NULL},{\"3\",4}}",
        "{\"(1.5,\\\"{a,b}\\\")\",NULL}", "2026-03-01 00:30:00.5+00 BC",
        "\\x00ff", "-1.23456789012345678e+20", "{\"a\": [1.0]}"}},
      {"json_rpc",
       FuzzJsonRpc,
       {R"({"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26","clientInfo":{"name":"\u00e9"}}})",
        absl::StrCat(
            R"({"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"read_records","arguments":{"after":"x","n":1.50},"requestState":"x",)",
            kMeta),
        absl::StrCat(
            R"({"jsonrpc":"2.0","id":2,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},)",
            kMeta),
        R"({"jsonrpc":"2.0","id":3,"method":"prompts/get","params":{"name":"x","uri":"y"}})",
        R"([{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}},{"jsonrpc":"2.0","id":1,"result":{"action":"accept"}}])"}}};
  return targets;
}

}  // namespace postern::test
