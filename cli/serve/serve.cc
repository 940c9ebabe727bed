#include "cli/serve/serve.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "audit-service/console/endpoint.h"
#include "audit-service/server/service.h"
#include "cli/serve/supervisor.h"
#include "cli/support/socket_directory.h"
#include "common/async/signals.h"
#include "common/auth/startup_message.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/config/loader/flags.h"
#include "common/flags/command_line.h"
#include "common/server/service.h"
#include "common/server/service_runner.h"
#include "edge/server/service.h"
#include "edge/transport/http_endpoint.h"
#include "executor-service/server/service.h"
#include "policy-service/server/service.h"

namespace postern::cli {
namespace {

using StringList = std::vector<std::string>;

struct Flags {
  config::ConfigFlags config;
  std::string state_dir = GetDefaultStateDirectory();
  edge::HttpEndpoint endpoint;
  audit::ConsoleEndpoint console;
  TlsOptions tls_options;
  ServiceRunner service_runner;
  bool split = false;
  // Flags for compatibility with Data API builder.
  bool use_stdio = false;
  std::string role_argument;
  bool verbose = false;
  bool no_https_redirect = false;
  std::string role = config::kAnonymousRole;
  StringList claims;
};

// The four services, run in this process. They stop in reverse start order.
struct AllServices : Service {
  std::unique_ptr<SocketDirectory> socket_directory;
  std::unique_ptr<Service> audit;
  std::unique_ptr<Service> executor;
  std::unique_ptr<Service> policy;
  std::unique_ptr<Service> edge;
  edge::Options edge_options;

  absl::Status GetHealthStatus() override { return edge->GetHealthStatus(); }

  absl::Status StartBackends(const config::Config& config, const Flags& flags) {
    const std::string& state_dir = flags.state_dir;
    ASSIGN_OR_RETURN(socket_directory, SocketDirectory::Create());
    edge_options = {state_dir,
                    {socket_directory->GetSocketAddress("policy")},
                    {socket_directory->GetSocketAddress("executor")},
                    {socket_directory->GetSocketAddress("audit")}};
    ASSIGN_OR_RETURN(
        audit,
        audit::StartService(config, state_dir,
                            {edge_options.audit_addresses[0]}, flags.console));
    ASSIGN_OR_RETURN(
        executor,
        executor::StartService(config, {edge_options.executor_addresses[0]}));
    ASSIGN_OR_RETURN(
        policy, policy::StartService(config, {edge_options.policy_addresses[0]},
                                     edge_options.executor_addresses));
    return absl::OkStatus();
  }
};

absl::Status PrintStartupMessage(const Flags& flags,
                                 const config::Config& config,
                                 StartupMessage& message) {
  flags.endpoint.AppendStartupInfo(config, message);
  RETURN_IF_ERROR(flags.console.AddToStartupMessage(config, flags.state_dir,
                                                    /*include_login_link=*/true,
                                                    message));
  return message.Print(flags.state_dir, flags.endpoint.listener);
}

absl::StatusOr<config::Config> LoadAndListen(Flags& flags) {
  ASSIGN_OR_RETURN(config::Config config,
                   flags.config.LoadForRole(flags.role, !flags.claims.empty()));
  RETURN_IF_ERROR(flags.endpoint.Open(config, flags.tls_options));
  RETURN_IF_ERROR(flags.console.Open(config, flags.tls_options));
  return config;
}

absl::StatusOr<std::unique_ptr<Service>> StartHttp(Flags& flags,
                                                   StartupMessage& message) {
  ASSIGN_OR_RETURN(const config::Config config, LoadAndListen(flags));
  auto services = std::make_unique<AllServices>();
  RETURN_IF_ERROR(services->StartBackends(config, flags));
  ASSIGN_OR_RETURN(
      services->edge,
      edge::StartHttpService(config, services->edge_options, flags.endpoint));
  RETURN_IF_ERROR(PrintStartupMessage(flags, config, message));
  return services;
}

absl::StatusOr<std::unique_ptr<Service>> StartStdio(Flags& flags) {
  ASSIGN_OR_RETURN(const config::Config config,
                   flags.config.LoadForRole(flags.role, !flags.claims.empty()));
  if (config.RequiresConsoleApproval())
    RETURN_IF_ERROR(flags.console.Open(config, flags.tls_options));
  auto services = std::make_unique<AllServices>();
  RETURN_IF_ERROR(services->StartBackends(config, flags));
  ASSIGN_OR_RETURN(services->edge,
                   edge::StartStdioService(config, services->edge_options,
                                           flags.role, flags.claims));
  return services;
}

absl::Status ServeSplit(Flags& flags) {
  if (flags.service_runner.has_admin_port())
    return absl::InvalidArgumentError(
        "--admin-port cannot be used with "
        "--split. Start each service separately with its own --admin-port.");
  StringList common_arguments = flags.service_runner.SetUpLog();
  common_arguments.emplace_back("--drain-seconds=0");
  if (flags.tls_options.mesh_encrypts)
    common_arguments.emplace_back("--mesh-encrypts");
  ASSIGN_OR_RETURN(const config::Config config, LoadAndListen(flags));
  ASSIGN_OR_RETURN(const std::unique_ptr<SocketDirectory> socket_directory,
                   SocketDirectory::Create());
  const auto format_address_flag = [&](const char* flag, const char* service) {
    return absl::StrCat(flag, "=", socket_directory->GetSocketAddress(service));
  };
  const bool has_file = !flags.config.file.empty();
  const std::string config_flag =
      has_file ? "--config=" + flags.config.file : "--no-config";
  const std::string state_dir = "--state-dir=" + flags.state_dir;
  // Only the executor receives the connection string, and never as a
  // command-line argument.
  const StringList unset_dsn_environment = {config::kDsnVariable};
  Supervisor::Program executor{
      {"postern-executor", format_address_flag("--listen", "executor")},
      {},
      socket_directory->GetSocketPath("executor")};
  if (has_file) {
    executor.command.push_back(config_flag);
  } else {
    executor.environment = {
        absl::StrCat(config::kDsnVariable, "=",
                     config.connection_strings.at(config::kDefaultProvider))};
  }
  StringList policy = {"postern-policy", config_flag,
                       format_address_flag("--listen", "policy"),
                       format_address_flag("--executor", "executor")};
  if (!config.overrides.mode.empty())
    policy.push_back("--mode=" + config.overrides.mode);
  if (!config.overrides.approval.empty())
    policy.push_back("--approval=" + config.overrides.approval);
  StringList audit = {"postern-audit", state_dir,
                      format_address_flag("--listen", "audit")};
  if (has_file) audit.push_back(config_flag);
  const StringList edge = {"postern-edge",
                           config_flag,
                           state_dir,
                           format_address_flag("--policy", "policy"),
                           format_address_flag("--executor", "executor"),
                           format_address_flag("--audit", "audit")};

  Supervisor supervisor;
  const auto start_child = [&](Supervisor::Program program,
                               const HttpListener* listener = nullptr) {
    std::ranges::copy(common_arguments, std::back_inserter(program.command));
    if (listener != nullptr) {
      std::ranges::copy(listener->BuildChildFlags(),
                        std::back_inserter(program.command));
      program.socket = listener->socket;
    }
    return supervisor.Start(std::move(program));
  };
  RETURN_IF_ERROR(start_child(
      {audit, unset_dsn_environment, socket_directory->GetSocketPath("audit")},
      &flags.console.listener));
  RETURN_IF_ERROR(start_child(executor));
  RETURN_IF_ERROR(start_child({policy, unset_dsn_environment,
                               socket_directory->GetSocketPath("policy")}));
  RETURN_IF_ERROR(
      start_child({edge, unset_dsn_environment}, &flags.endpoint.listener));
  StartupMessage message;
  RETURN_IF_ERROR(PrintStartupMessage(flags, config, message));
  supervisor.Run();
  return absl::OkStatus();
}

absl::Status RunServe(Flags& flags) {
  BlockSignals();
  if (flags.split && !flags.use_stdio) return ServeSplit(flags);
  StartupMessage message;
  return flags.service_runner.Run([&] {
    return flags.use_stdio ? StartStdio(flags) : StartHttp(flags, message);
  });
}

// Implements `postern start`, the equivalent of Data API builder's `start`
// command.
absl::Status RunStart(Flags& flags) {
  if (absl::string_view role = flags.role_argument; !role.empty()) {
    if (!flags.use_stdio || !absl::ConsumePrefix(&role, "role:"))
      return absl::InvalidArgumentError(
          "Name a role as --mcp-stdio role:NAME.");
    flags.role = std::string(role);
  }
  if (flags.verbose) flags.service_runner.EnableDebugLogging();
  if (flags.config.file.empty()) flags.config.file = config::kDefaultFile;
  return RunServe(flags);
}

}  // namespace

void AddServeCommands(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command serve = program.AddSubcommand("serve", "Serve MCP over HTTP");
  Command stdio = program.AddSubcommand(
      "stdio", "Serve MCP on standard input and output, for one client");
  Command start = program.AddSubcommand(
      "start", "Serve dab-config.json, with Data API builder's flags");
  for (Command* command : {&serve, &stdio, &start}) {
    command == &start ? flags->config.AddConfigOption(start)
                      : flags->config.AddOptionsWithDsn(*command);
    flags->config.AddOverrideOptions(*command);
    flags->console.listener.AddFlags(*command, "the audit console");
    flags->tls_options.AddMeshFlag(*command);
    flags->service_runner.AddFlags(*command);
    command->AddOption("--state-dir", "DIR", flags->state_dir,
                       "Where the audit log and keys are kept");
  }
  flags->endpoint.listener.AddFlags(serve, "MCP");
  serve.AddExamples(
      "postern serve --dsn postgres://app@localhost/shop\npostern serve -c "
      "dab-config.json --approval console");
  serve.AddFlag("--split", flags->split,
                "Run the four services as supervised processes");
  serve.SetAction([flags] { return RunServe(*flags); });
  stdio.AddOption("--role", "NAME", flags->role, "The role to act in");
  for (Command* command : {&stdio, &start})
    command->AddRepeatedOption(
        "--claim", "NAME=VALUE", flags->claims,
        "Over stdio, a claim for row rules and settings; may be repeated");
  stdio.AddExamples(
      "POSTERN_DSN=postgres://app@localhost/shop postern stdio\npostern stdio "
      "-c dab-config.json --role support --claim store=1");
  stdio.SetAction([flags] {
    flags->use_stdio = true;
    return RunServe(*flags);
  });

  flags->endpoint.listener.AddFlags(start, "MCP");
  start.AddFlag("--mcp-stdio", flags->use_stdio,
                "Serve on standard input and output");
  start.AddOption("role", "role:NAME", flags->role_argument,
                  "The role to act in there");
  start.AddFlag("--verbose", flags->verbose, "The same as --log-level debug");
  start.AddFlag("--no-https-redirect", flags->no_https_redirect,
                "Has no effect: Postern never redirects");
  start.AddExamples("postern start\npostern start --mcp-stdio role:support");
  start.SetAction([flags] { return RunStart(*flags); });
}

}  // namespace postern::cli
