#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/files.h"

namespace postern::test {

bool WaitUntil(absl::FunctionRef<bool()> condition) {
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

int ReadEnvironmentInteger(const char* name, int default_value) {
  const char* text = std::getenv(name);
  return text == nullptr ? default_value : std::stoi(text);
}

int FindFreePort() {
  const int socket_fd = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(socket_fd, generic_address, size) != 0 ||
      getsockname(socket_fd, generic_address, &size) != 0) {
    throw std::runtime_error("Cannot bind a loopback port.");
  }
  close(socket_fd);
  return ntohs(address.sin_port);
}

// Avoids TEST_TMPDIR: its path is too long for Unix sockets, and the PostgreSQL
// OS user cannot access it.
TempDirectory::TempDirectory() : path_("/tmp/postern-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr)
    throw std::runtime_error("mkdtemp() failed in /tmp.");
}

TempDirectory::~TempDirectory() {
  std::error_code ignored_error;
  std::filesystem::remove_all(path_, ignored_error);
}

std::string TempDirectory::Write(const std::string& name,
                                 const std::string& content) const {
  std::string file_path = path_ + "/" + name;
  std::ofstream(file_path) << content;
  return file_path;
}

Process::Process(StringList command, StringList environment) {
  std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> stdin_pipe{};
  if (pipe2(stdin_pipe.data(), O_CLOEXEC) != 0)
    throw std::runtime_error("pipe2() failed for the child's stdin.");
  const std::string output = output_directory_.Write("output", "");
  const std::string errors = output_directory_.Write("errors", "");
  std::vector<char*> arguments;
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  pid_ = fork();
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(stdin_pipe[0], STDIN_FILENO);
    dup2(open(output.c_str(), O_WRONLY | O_APPEND), STDOUT_FILENO);
    dup2(open(errors.c_str(), O_WRONLY | O_APPEND), STDERR_FILENO);
    for (std::string& variable : environment) putenv(variable.data());
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  close(stdin_pipe[0]);
  stdin_fd_ = stdin_pipe[1];
}

Process::~Process() {
  if (!HasExited()) {
    Signal(SIGCONT);
    Signal(SIGTERM);
  }
  Wait();
}

void Process::Write(const std::string& text) const {
  if (write(stdin_fd_, text.data(), text.size()) != std::ssize(text)) {
    throw std::runtime_error("Cannot write to the child's stdin: " + errors());
  }
}

void Process::CloseInput() {
  if (stdin_fd_ >= 0) close(std::exchange(stdin_fd_, -1));
}

void Process::Signal(int signal) const { kill(pid_, signal); }

void Process::Suspend() const {
  Signal(SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

bool Process::HasExited() {
  int status = 0;
  if (!exit_code_.has_value() && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ =
        WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_code_.has_value();
}

int Process::Wait() {
  CloseInput();
  while (!WaitUntil([this] { return HasExited(); })) Signal(SIGKILL);
  if (const std::string text = errors();
      absl::StrContains(text, "Sanitizer:")) {
    std::cerr << text;
    std::abort();
  }
  return exit_code_.value_or(-1);
}

std::string Process::output() const {
  return ReadFile(output_directory_.path() + "/output").value();
}

std::string Process::errors() const {
  return ReadFile(output_directory_.path() + "/errors").value();
}

}  // namespace postern::test
