#include "common/async/signals.h"

#include <unistd.h>

#include <csignal>

namespace postern {
namespace {

sigset_t GetBlockedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {
    sigaddset(&signals, signal);
  }
  return signals;
}

}  // namespace

void BlockSignals() {
  const sigset_t signals = GetBlockedSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // The write then fails, as on a full disk.
}

Signal WaitForSignal(absl::Duration timeout) {
  const sigset_t signals = GetBlockedSignals();
  const timespec timeout_spec = absl::ToTimespec(timeout);
  const int signal = sigtimedwait(&signals, nullptr, &timeout_spec);
  if (signal < 0) return Signal::kNone;
  return signal == SIGCHLD ? Signal::kChildExited : Signal::kStop;
}

void WaitForStop() {
  while (WaitForSignal(absl::Hours(24)) != Signal::kStop) {
  }
}

void RequestStop() { kill(getpid(), SIGTERM); }

}  // namespace postern
