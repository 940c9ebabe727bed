#ifndef POSTERN_TESTS_SUPPORT_PROCESS_H_
#define POSTERN_TESTS_SUPPORT_PROCESS_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace postern::test {

using StringList = std::vector<std::string>;

// Polls until `condition` returns true. Returns false after a 30 s timeout.
bool WaitUntil(absl::FunctionRef<bool()> condition);

// Returns the environment variable `name`, or `default_value` if it is unset.
int ReadEnvironmentInteger(const char* name, int default_value);

// Returns an unused loopback port.
int FindFreePort();

// A temporary directory that the destructor removes.
class TempDirectory {
 public:
  TempDirectory();
  ~TempDirectory();

  const std::string& path() const { return path_; }
  // Writes `content` to the file `name` and returns its path.
  std::string Write(const std::string& name, const std::string& content) const;

 private:
  std::string path_;
};

// A child process whose stdin is a pipe and whose stdout and stderr are
// captured.
class Process {
 public:
  // Each element of `environment` has the form NAME=VALUE.
  explicit Process(StringList command, StringList environment = {});
  // Terminates the process with SIGTERM.
  ~Process();

  pid_t pid() const { return pid_; }
  void Write(const std::string& text) const;
  void CloseInput();
  void Signal(int signal) const;
  // Sends SIGSTOP and waits until all threads have stopped. SIGCONT resumes the
  // process.
  void Suspend() const;
  bool HasExited();
  // Closes stdin and waits for exit. Returns the exit code, or 128 plus the
  // signal number. Aborts the test if stderr contains a sanitizer report.
  int Wait();

  // Return the stdout and stderr captured so far.
  std::string output() const;
  std::string errors() const;

 private:
  TempDirectory output_directory_;
  pid_t pid_;
  int stdin_fd_;
  std::optional<int> exit_code_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_PROCESS_H_
