#include "cli/support/output.h"

#include <unistd.h>

#include <cstdint>
#include <cstdio>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/files.h"

namespace postern::cli {

absl::Status Print(absl::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
      std::fflush(stdout) == 0)
    return absl::OkStatus();
  return MakeSystemError("Cannot write the output");
}

ProgressIndicator::~ProgressIndicator() {
  if (is_visible_) absl::FPrintF(stderr, "\r\x1b[K");
}

void ProgressIndicator::Update(absl::string_view label, int64_t completed_count,
                               int64_t total_count) {
  if (absl::Now() < next_update_time_ || isatty(STDERR_FILENO) == 0 ||
      total_count <= 0)
    return;
  next_update_time_ = absl::Now() + absl::Milliseconds(200);
  is_visible_ = true;
  absl::FPrintF(stderr, "\r\x1b[K%s: %d%%", label,
                100 * completed_count / total_count);
}

}  // namespace postern::cli
