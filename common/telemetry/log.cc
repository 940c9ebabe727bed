#include "common/telemetry/log.h"

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/json/json_text.h"

namespace postern {
namespace {

constexpr absl::string_view kLevelNames[] = {"debug", "info", "warning",
                                             "error"};

LogLevel min_log_level = LogLevel::kInfo;
bool writes_json = false;

// Escapes control characters, so that `message` cannot forge a log line or
// inject terminal escape sequences.
std::string FormatTextLine(absl::string_view level, absl::string_view message,
                           absl::string_view call_id,
                           absl::string_view trace_id) {
  std::string line = absl::StrCat(program_invocation_short_name, ": ");
  if (level != "info") absl::StrAppend(&line, level, ": ");
  for (const char c : message) {
    if (c == '\n') {
      line += "\n  ";
    } else if (c != '\t' && static_cast<unsigned char>(c) < ' ') {
      line += absl::CHexEscape(absl::string_view(&c, 1));
    } else {
      line += c;
    }
  }
  if (!call_id.empty()) absl::StrAppend(&line, " call_id=", call_id);
  if (!trace_id.empty()) absl::StrAppend(&line, " trace_id=", trace_id);
  return line;
}

std::string FormatJsonLine(absl::string_view level, absl::string_view message,
                           absl::string_view call_id,
                           absl::string_view trace_id) {
  return JsonObjectWriter()
      .AddString("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(),
                                          absl::UTCTimeZone()))
      .AddString("level", level)
      .AddString("service", program_invocation_short_name)
      .AddString("message", message)
      .AddOptionalString("call_id", call_id)
      .AddOptionalString("trace_id", trace_id)
      .Finish();
}

}  // namespace

void ConfigureLog(LogLevel min_level, bool as_json) {
  min_log_level = min_level;
  writes_json = as_json;
}

bool IsLogLevelEnabled(LogLevel level) { return level >= min_log_level; }

void Log(LogLevel level, absl::string_view message, absl::string_view call_id,
         absl::string_view trace_id) {
  if (!IsLogLevelEnabled(level)) return;
  const std::string line =
      (writes_json ? FormatJsonLine : FormatTextLine)(
          kLevelNames[static_cast<size_t>(level)], message, call_id, trace_id) +
      "\n";
  std::fputs(line.c_str(), stderr);
}

}  // namespace postern
