#include "cli/serve/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/async/signals.h"
#include "common/base/files.h"
#include "common/telemetry/log.h"

namespace postern::cli {
namespace {

constexpr absl::Duration kCheckInterval = absl::Milliseconds(2);
// The minimum interval between two starts of one child.
constexpr absl::Duration kRestartInterval = absl::Seconds(1);
constexpr absl::Duration kStopTimeout = absl::Seconds(10);

// Executes `program` in the forked child process.
[[noreturn]] void ExecChild(Supervisor::Program& program, pid_t parent_pid,
                            int output_fd) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent_pid) _exit(EXIT_FAILURE);
  // A terminal's SIGINT must reach only the parent, which stops the children in
  // order.
  setsid();
  dup2(output_fd >= 0 ? output_fd : open("/dev/null", O_WRONLY), STDOUT_FILENO);
  for (int fd = STDERR_FILENO + 1; fd < program.socket; ++fd) {
    close(fd);
  }
  closefrom(std::max(program.socket, STDERR_FILENO) + 1);
  // Without an equals sign, putenv() removes the variable.
  for (std::string& setting : program.environment) putenv(setting.data());
  std::error_code ignored_error;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/exe", ignored_error)
          .replace_filename(program.command.front());
  std::vector<char*> arguments;
  arguments.reserve(program.command.size() + 1);
  for (std::string& argument : program.command)
    arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  execv(path.c_str(), arguments.data());
  LogError(MakeSystemError("Cannot run " + path).message());
  _exit(EXIT_FAILURE);
}

}  // namespace

Supervisor::~Supervisor() {
  for (Child& child : std::views::reverse(children_)) {
    if (child.pid < 0) continue;
    kill(child.pid, SIGTERM);
    const absl::Time deadline = absl::Now() + kStopTimeout;
    while (!HasExited(child)) {
      if (absl::Now() > deadline) kill(child.pid, SIGKILL);
      absl::SleepFor(kCheckInterval);
    }
  }
}

absl::Status Supervisor::Start(Program program) {
  std::array<int, 2> pipe_fds{};
  if (pipe2(pipe_fds.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    return MakeSystemError("Cannot start " + program.command.front());
  }
  const absl::Cleanup close_cleanup = [&] {
    for (const int pipe_fd : pipe_fds) close(pipe_fd);
  };
  Child& child = children_.emplace_back(std::move(program));
  SpawnChild(child, pipe_fds[1]);
  const std::string& ready_file = child.program.ready_file;
  char first_output_byte = 0;
  while (ready_file.empty() ? read(pipe_fds[0], &first_output_byte, 1) < 1
                            : access(ready_file.c_str(), F_OK) != 0) {
    if (WaitForSignal(kCheckInterval) == Signal::kStop) {
      return absl::CancelledError("Stopped while starting.");
    }
    if (HasExited(child)) {
      return absl::UnavailableError(child.program.command.front() +
                                    " could not start.");
    }
  }
  return absl::OkStatus();
}

void Supervisor::Run() {
  do {
    for (Child& child : children_) {
      if (child.pid >= 0 && HasExited(child)) {
        LogWarning(child.program.command.front() + " exited; restarting it.");
      }
      if (child.pid < 0 && absl::Now() - child.start_time >= kRestartInterval) {
        SpawnChild(child, /*output_fd=*/-1);
      }
    }
  } while (WaitForSignal(kRestartInterval) != Signal::kStop);
}

void Supervisor::SpawnChild(Child& child, int output_fd) {
  const pid_t parent_pid = getpid();
  child.start_time = absl::Now();
  child.pid = fork();
  if (child.pid == 0) ExecChild(child.program, parent_pid, output_fd);
}

bool Supervisor::HasExited(Child& child) {
  if (child.pid >= 0 && waitpid(child.pid, nullptr, WNOHANG) != 0)
    child.pid = -1;
  return child.pid < 0;
}

}  // namespace postern::cli
