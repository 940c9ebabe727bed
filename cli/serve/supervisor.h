#ifndef POSTERN_CLI_SERVE_SUPERVISOR_H_
#define POSTERN_CLI_SERVE_SUPERVISOR_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace postern::cli {

// Runs programs as child processes that cannot outlive this process. Requires
// BlockSignals() and a single-threaded process.
class Supervisor {
 public:
  struct Program {
    // The name of a binary in this executable's directory, and its arguments.
    std::vector<std::string> command;
    // Each "NAME=VALUE" is set and each "NAME" removed.
    std::vector<std::string> environment;
    // A file that the child creates when it is ready. If empty, the child is
    // ready at its first write to standard output, which is discarded.
    std::string ready_file;
    // A file descriptor that the child inherits.
    int socket = -1;
  };

  // Stops the children in reverse start order.
  ~Supervisor();

  // Starts `program` and waits until it is ready. Fails if the child exits, in
  // which case the child logs the cause. Returns Cancelled on a stop signal.
  absl::Status Start(Program program);

  // Restarts children that exit, until a stop signal arrives.
  void Run();

 private:
  struct Child {
    Program program;
    pid_t pid = -1;
    absl::Time start_time;
  };

  static void SpawnChild(Child& child, int output_fd);
  static bool HasExited(Child& child);

  std::vector<Child> children_;
};

}  // namespace postern::cli

#endif  // POSTERN_CLI_SERVE_SUPERVISOR_H_
