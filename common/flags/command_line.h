#ifndef POSTERN_COMMON_FLAGS_COMMAND_LINE_H_
#define POSTERN_COMMON_FLAGS_COMMAND_LINE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace CLI {
class App;
}  // namespace CLI

namespace postern {

// A program or subcommand. Wraps CLI11, which is slow to compile. Each bound
// variable must live until Program::Run() returns, and keeps its value if its
// option is absent.
class Command {
 public:
  // `names` is a list such as "-c,--config"; `value_name` appears in the help.
  void AddOption(const std::string& names, const std::string& value_name,
                 std::string& value, const std::string& help);
  void AddRequiredOption(const std::string& names,
                         const std::string& value_name, std::string& value,
                         const std::string& help);
  void AddRepeatedOption(const std::string& names,
                         const std::string& value_name,
                         std::vector<std::string>& values,
                         const std::string& help);
  // Adds a required option that is repeated for each replica of a service.
  void AddAddressesOption(const std::string& name,
                          std::vector<std::string>& values);
  void AddIntegerOption(const std::string& names, int& value, int min, int max,
                        const std::string& help);
  void AddSequenceNumberOption(const std::string& names, int64_t& value,
                               const std::string& help);
  void AddChoiceOption(const std::string& names, std::string& value,
                       const std::vector<std::string>& choices,
                       const std::string& help);
  // Appends `examples`, one per line, to the help text.
  void AddExamples(const std::string& examples);
  void AddFlag(const std::string& names, bool& value, const std::string& help);

  // Stores the arguments that match no option in `arguments`.
  void CaptureRemainingArguments(std::vector<std::string>& arguments);

  Command AddSubcommand(const std::string& name, const std::string& help);

  // Sets the callback that runs after the command line is parsed.
  void SetAction(std::function<absl::Status()> action);

 protected:
  Command(CLI::App* app, std::function<absl::Status()>* selected_action)
      : app_(app), selected_action_(selected_action) {}

  CLI::App* app_;

 private:
  std::function<absl::Status()>* selected_action_;
};

// The top-level command.
class Program : public Command {
 public:
  Program(const std::string& name, const std::string& description);
  ~Program();

  // Runs the selected action and exits the process: with 0 on success, 1 on an
  // error, which is logged, and 2 on a usage error.
  [[noreturn]] void Run(int argc, char** argv);

 private:
  int RunSelectedAction(int argc, char** argv);

  std::unique_ptr<CLI::App> root_;
  std::function<absl::Status()> action_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_FLAGS_COMMAND_LINE_H_
