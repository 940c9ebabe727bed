// The process log: one line on standard error for each event. Thread-safe.
// A message must hold no row value and no secret.

#ifndef POSTERN_COMMON_TELEMETRY_LOG_H_
#define POSTERN_COMMON_TELEMETRY_LOG_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace postern {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

// Call before any thread starts. The default is kInfo, in text format.
void ConfigureLog(LogLevel min_level, bool as_json);
bool IsLogLevelEnabled(LogLevel level);

// Either id may be empty.
void Log(LogLevel level, absl::string_view message,
         absl::string_view call_id = "", absl::string_view trace_id = "");

inline void LogInfo(absl::string_view message) {
  Log(LogLevel::kInfo, message);
}
inline void LogWarning(absl::string_view message) {
  Log(LogLevel::kWarning, message);
}
inline void LogError(absl::string_view message) {
  Log(LogLevel::kError, message);
}

}  // namespace postern

#endif  // POSTERN_COMMON_TELEMETRY_LOG_H_
