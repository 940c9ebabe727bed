#include "edge/pipeline/call_report.h"

#include "absl/strings/str_cat.h"
#include "common/config/tool_id.h"
#include "common/results/audit_names.h"
#include "common/telemetry/log.h"
#include "common/telemetry/metrics.h"

namespace postern::edge {
namespace {

// Returns `tool` if it is built in, else "other". Callers can send arbitrary
// names, and each label value creates a Prometheus series.
absl::string_view GetToolLabel(absl::string_view tool) {
  return config::FindToolId(tool).has_value() ? tool : "other";
}

}  // namespace

void ReportCall(const audit::v1::Record& outcome) {
  static Metric& call_counter = Metric::CreateCounter(
      "postern_calls_total", "Tool calls that have ended.",
      {"tool", "decision", "outcome"});
  static Metric& duration_histogram = Metric::CreateHistogram(
      "postern_call_seconds", "From a call's arrival to its outcome.",
      {"tool"});
  const absl::string_view tool = GetToolLabel(outcome.tool());
  const absl::string_view decision_name = GetAuditName(outcome.decision());
  const absl::string_view outcome_name = GetAuditName(outcome.outcome());
  call_counter.Add(1, {tool, decision_name, outcome_name});
  duration_histogram.Add(static_cast<double>(outcome.duration_micros()) / 1e6,
                         {tool});
  // Export this counter at 0 so that increase() detects the first unknown
  // write.
  static Metric& unknown_write_counter =
      Metric::CreateCounter("postern_unknown_writes_total",
                            "Writes whose commit could not be confirmed.");
  const bool is_unknown = outcome.outcome() == audit::v1::OUTCOME_UNKNOWN;
  unknown_write_counter.Add(is_unknown ? 1 : 0);
  const LogLevel level = is_unknown ? LogLevel::kWarning : LogLevel::kDebug;
  if (IsLogLevelEnabled(level))
    Log(level, absl::StrCat(tool, ": ", decision_name, ", ", outcome_name),
        outcome.call_id(), outcome.trace_id());
}

}  // namespace postern::edge
