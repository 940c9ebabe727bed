#ifndef POSTERN_COMMON_ASYNC_SIGNALS_H_
#define POSTERN_COMMON_ASYNC_SIGNALS_H_

#include <cstdint>

#include "absl/time/time.h"

// Lets the main thread wait for signals instead of handling them.
namespace postern {

// Blocks the signals below, and ignores SIGPIPE. Call before any thread starts.
void BlockSignals();

enum class Signal : uint8_t {
  kNone,
  kStop,  // SIGINT, SIGTERM or SIGHUP.
  kChildExited,
};

// Waits for the next signal, or returns kNone after `timeout`.
Signal WaitForSignal(absl::Duration timeout);

// Waits for kStop.
void WaitForStop();

// Sends kStop to this process. Thread-safe.
void RequestStop();

}  // namespace postern

#endif  // POSTERN_COMMON_ASYNC_SIGNALS_H_
