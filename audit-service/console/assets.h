#ifndef POSTERN_AUDIT_SERVICE_CONSOLE_ASSETS_H_
#define POSTERN_AUDIT_SERVICE_CONSOLE_ASSETS_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace postern::audit {

// A static file of the console page, embedded in the binary.
struct Asset {
  absl::string_view name;
  absl::string_view content;
};

absl::Span<const Asset> GetConsoleAssets();

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_CONSOLE_ASSETS_H_
