#include "common/flags/command_line.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "common/async/thread_pool.h"
#include "common/base/suggestions.h"
#include "common/base/version.h"
#include "common/telemetry/log.h"

namespace postern {
namespace {

constexpr absl::Duration kJoinTimeout = absl::Milliseconds(250);
constexpr int kUsageExitCode = 2;

// Returns an error message without argument values. CLI11's own message echoes
// unexpected arguments, which may be part of an unquoted connection string.
std::string DescribeExtraArguments(
    const std::vector<std::string>& extra_arguments) {
  for (const std::string& argument : extra_arguments) {
    if (argument.starts_with("--")) {
      return absl::StrCat("Unknown option ",
                          argument.substr(0, argument.find('=')), ".");
    }
  }
  return "An argument belongs to no option. Quote a value that has spaces.";
}

}  // namespace

void Command::AddOption(const std::string& names, const std::string& value_name,
                        std::string& value, const std::string& help) {
  app_->add_option(names, value, help)
      ->type_name(value_name)
      ->capture_default_str();
}

void Command::AddRequiredOption(const std::string& names,
                                const std::string& value_name,
                                std::string& value, const std::string& help) {
  app_->add_option(names, value, help)->type_name(value_name)->required();
}

void Command::AddRepeatedOption(const std::string& names,
                                const std::string& value_name,
                                std::vector<std::string>& values,
                                const std::string& help) {
  app_->add_option(names, values, help)
      ->type_name(value_name)
      ->allow_extra_args(false);
}

void Command::AddAddressesOption(const std::string& name,
                                 std::vector<std::string>& values) {
  AddRepeatedOption(name, "ADDRESS", values,
                    "Where that service listens; repeat it for each replica");
  app_->get_option(name)->required();
}

void Command::AddIntegerOption(const std::string& names, int& value, int min,
                               int max, const std::string& help) {
  app_->add_option(names, value, help)
      ->check(CLI::Range(min, max).description(""))
      ->capture_default_str();
}

void Command::AddSequenceNumberOption(const std::string& names, int64_t& value,
                                      const std::string& help) {
  app_->add_option(names, value, help)
      ->type_name("SEQ")
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 62).description(""));
}

void Command::AddChoiceOption(const std::string& names, std::string& value,
                              const std::vector<std::string>& choices,
                              const std::string& help) {
  app_->add_option(names, value, help)
      ->type_name("")
      ->check(CLI::IsMember(choices))
      ->capture_default_str();
}

void Command::AddExamples(const std::string& examples) {
  app_->footer("Examples:\n  " +
               absl::StrReplaceAll(examples, {{"\n", "\n  "}}));
}

void Command::AddFlag(const std::string& names, bool& value,
                      const std::string& help) {
  app_->add_flag(names, value, help);
}

void Command::CaptureRemainingArguments(std::vector<std::string>& arguments) {
  app_->allow_extras();
  app_->parse_complete_callback(
      [app = app_, &arguments] { arguments = app->remaining(); });
}

Command Command::AddSubcommand(const std::string& name,
                               const std::string& help) {
  CLI::App* subcommand = app_->add_subcommand(name, help);
  app_->require_subcommand(1);
  subcommand->require_subcommand(0, 1);
  return {subcommand, selected_action_};
}

void Command::SetAction(std::function<absl::Status()> action) {
  app_->final_callback(
      [selected_action = selected_action_, action = std::move(action)] {
        *selected_action = action;
      });
}

Program::Program(const std::string& name, const std::string& description)
    : Command(nullptr, &action_),
      root_(std::make_unique<CLI::App>(description, name)) {
  app_ = root_.get();
  app_->set_version_flag("--version", absl::StrCat(name, " ", kVersion));
}

Program::~Program() = default;

void Program::Run(int argc, char** argv) {
  const int exit_code = RunSelectedAction(argc, argv);
  // Lets pending query cancellations reach the database.
  ThreadPool::GetShared().Join(kJoinTimeout);
  std::fflush(nullptr);
  // A task that waits on an unresponsive peer may still be inside libpq or
  // curl, so the libraries' global state must not be torn down.
  std::quick_exit(exit_code);
}

int Program::RunSelectedAction(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app_->exit(help_or_version);
  } catch (const CLI::ExtrasError&) {
    LogError(DescribeExtraArguments(app_->remaining(/*recurse=*/true)) +
             " See --help.");
    return kUsageExitCode;
  } catch (const CLI::ParseError& error) {
    std::vector<absl::string_view> commands;
    for (const CLI::App* command :
         std::as_const(*app_).get_subcommands(nullptr))
      commands.emplace_back(command->get_name());
    const bool has_unknown_subcommand =
        argc > 1 && app_->get_subcommands().empty();
    LogError(absl::StrCat(
        error.what(), ".",
        has_unknown_subcommand ? FormatSuggestion(argv[1], commands) : "",
        " See --help."));
    return kUsageExitCode;
  }
  const absl::Status status = action_();
  if (!status.ok()) LogError(status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace postern
