#include "cli/policy/explain.h"

#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/support/blocking_client.h"
#include "cli/support/socket_directory.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/config/loader/flags.h"
#include "common/config/tool_id.h"
#include "common/flags/command_line.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/rpc/methods.h"
#include "common/server/service.h"
#include "edge/auth/local_caller.h"
#include "executor-service/server/service.h"
#include "google/protobuf/util/json_util.h"
#include "policy-service/server/service.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::cli {
namespace {

using policy::v1::Decision;

struct Flags {
  config::ConfigFlags config;
  std::string role = config::kAnonymousRole;
  std::vector<std::string> claims;
  std::string sql;
  std::string tool;
  std::string arguments = "{}";
  std::string provider;
  bool output_json = false;
};

absl::StatusOr<Decision> RequestDecision(const std::string& address,
                                         const policy::v1::Call& call) {
  policy::v1::ExplainRequest request;
  *request.mutable_call() = call;
  request.mutable_call()->set_explain(true);
  request.set_config_version(call.config_version());
  ASSIGN_OR_RETURN(const policy::v1::ExplainResponse response,
                   BlockingClient(address).Call(policy::v1::kExplain, request));
  return response.decision();
}

std::string FormatDecisionText(const Decision& decision) {
  static constexpr const char* kVerdictLabels[] = {
      "refuse", "allow", "ask for approval", "refuse", "refuse"};
  const audit::v1::Analysis& analysis = decision.analysis();
  std::string text =
      absl::StrCat("Verdict: ", kVerdictLabels[decision.verdict()], "\n");
  if (decision.result().has_failure())
    absl::StrAppend(&text, "Reason:  ", decision.result().failure().message(),
                    "\n");
  absl::StrAppend(&text, "Role:    ", analysis.role(), ", in the mode ",
                  analysis.mode(), "\n");
  if (!analysis.query_class().empty())
    absl::StrAppend(&text, "Class:   ", analysis.query_class(), "\n");
  for (const std::string& rule : decision.rules())
    absl::StrAppend(&text, "Rule:    ", rule, "\n");
  if (!decision.plan().session().database_role().empty())
    absl::StrAppend(
        &text, "Runs as: ", decision.plan().session().database_role(), "\n");
  for (const executor::v1::Statement& statement :
       decision.plan().statements()) {
    absl::StrAppend(&text, "\n", absl::StripAsciiWhitespace(statement.sql()),
                    "\n");
    for (int i = 0; i < statement.parameters_size(); ++i)
      absl::StrAppend(&text, "  $", i + 1, " = ",
                      QuoteLiteral(statement.parameters(i)), "\n");
  }
  return text;
}

std::string FormatDecisionJson(Decision decision) {
  decision.mutable_analysis()->clear_rules_json();
  if (decision.has_plan())
    decision.mutable_plan()->mutable_session()->clear_config_version();
  if (decision.has_credentials_reload())
    decision.mutable_credentials_reload()
        ->mutable_request()
        ->clear_config_version();
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string json;
  return google::protobuf::util::MessageToJsonString(decision, &json, options)
                 .ok()
             ? json
             : "{}";
}

// The executor is started only to read the catalog.
absl::Status RunExplain(const Flags& flags) {
  if (flags.sql.empty() == flags.tool.empty())
    return absl::InvalidArgumentError(
        "Give either --sql, or --tool with --arguments.");
  ASSIGN_OR_RETURN(const config::Config config,
                   flags.config.LoadForRole(flags.role, !flags.claims.empty()));
  policy::v1::Call call;
  ASSIGN_OR_RETURN(*call.mutable_caller(),
                   edge::MakeLocalCaller(flags.role, flags.claims));
  call.set_config_version(config.version);
  call.set_tool(flags.tool.empty() ? "run_select_query" : flags.tool);
  call.set_arguments_json(
      flags.tool.empty() ? JsonObjectWriter()
                               .AddString("sql", flags.sql)
                               .AddOptionalString("provider", flags.provider)
                               .Finish()
                         : flags.arguments);
  if (!IsUtf8(call.arguments_json()) || !IsUtf8(call.tool()))
    return absl::InvalidArgumentError("The call is not valid UTF-8.");

  ASSIGN_OR_RETURN(const std::unique_ptr<SocketDirectory> socket_directory,
                   SocketDirectory::Create());
  const std::string address = socket_directory->GetSocketAddress("policy");
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Service> executor,
      executor::StartService(config,
                             {socket_directory->GetSocketAddress("executor")}));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Service> policy,
      policy::StartService(config, {address},
                           {socket_directory->GetSocketAddress("executor")}));
  // Any of these tools can classify the SQL.
  for (const config::ToolId tool :
       {config::ToolId::kRunLifecycleOperation,
        config::ToolId::kRunMutationQuery, config::ToolId::kRunSelectQuery}) {
    if (flags.tool.empty() && config.IsToolEnabled(tool))
      call.set_tool(std::string(config::GetToolName(tool)));
  }
  ASSIGN_OR_RETURN(Decision decision, RequestDecision(address, call));
  if (const std::string& query_class = decision.analysis().query_class();
      flags.tool.empty() && !query_class.empty() && query_class != "select" &&
      query_class != "unknown") {
    call.set_tool(query_class == "lifecycle" ? "run_lifecycle_operation"
                                             : "run_mutation_query");
    ASSIGN_OR_RETURN(decision, RequestDecision(address, call));
  }
  std::cout << (flags.output_json ? FormatDecisionJson(decision)
                                  : FormatDecisionText(decision))
            << std::flush;
  return absl::OkStatus();
}

}  // namespace

void AddExplainCommand(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.AddSubcommand(
      "explain",
      "Show the verdict on a call, its rules and its SQL, without running it");
  flags->config.AddOptionsWithDsn(command);
  flags->config.AddOverrideOptions(command);
  command.AddOption("--role", "NAME", flags->role, "The role to act in");
  command.AddRepeatedOption(
      "--claim", "NAME=VALUE", flags->claims,
      "A claim for row rules and settings; may be repeated");
  command.AddOption("--sql", "SQL", flags->sql,
                    "Statements for the SQL tool that fits them");
  command.AddOption("--provider", "NAME", flags->provider,
                    "The data source for --sql");
  command.AddOption("--tool", "NAME", flags->tool, "Any tool");
  command.AddOption("--arguments", "JSON", flags->arguments,
                    "That tool's arguments");
  command.AddFlag("--json", flags->output_json,
                  "Print the policy service's whole decision as JSON");
  command.AddExamples(
      "postern explain -c dab-config.json --role support --claim store=1 --sql "
      "'TABLE orders'");
  command.SetAction([flags] { return RunExplain(*flags); });
}

}  // namespace postern::cli
