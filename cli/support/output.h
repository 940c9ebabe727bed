#ifndef POSTERN_CLI_SUPPORT_OUTPUT_H_
#define POSTERN_CLI_SUPPORT_OUTPUT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace postern::cli {

// Writes `text` to standard output and flushes it.
absl::Status Print(absl::string_view text);

// Prints the progress of a long operation to standard error, if standard error
// is a terminal.
class ProgressIndicator {
 public:
  ~ProgressIndicator();

  void Update(absl::string_view label, int64_t completed_count,
              int64_t total_count);

 private:
  absl::Time next_update_time_ = absl::Now() + absl::Milliseconds(500);
  bool is_visible_ = false;
};

}  // namespace postern::cli

#endif  // POSTERN_CLI_SUPPORT_OUTPUT_H_
