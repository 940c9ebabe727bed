// The process's Prometheus metrics. Thread-safe. Create each metric once, as a
// static. Label values must have low, bounded cardinality.

#ifndef POSTERN_COMMON_TELEMETRY_METRICS_H_
#define POSTERN_COMMON_TELEMETRY_METRICS_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace postern {

// A metric family. Wraps prometheus-cpp to keep its headers out of most files.
class Metric {
 public:
  using Labels = absl::Span<const absl::string_view>;

  // The returned metrics are never destroyed.
  static Metric& CreateCounter(const char* name, const char* help,
                               std::vector<std::string> label_names = {});
  static Metric& CreateGauge(const char* name, const char* help,
                             std::vector<std::string> label_names = {});
  static Metric& CreateHistogram(const char* name, const char* help,
                                 std::vector<std::string> label_names = {});

  virtual ~Metric() = default;

  // Adds `amount` to a counter or gauge, or records it as a histogram sample in
  // seconds.
  virtual void Add(double amount, Labels labels = {}) = 0;
};

// Returns all metrics in the Prometheus text format.
std::string SerializeMetrics();

}  // namespace postern

#endif  // POSTERN_COMMON_TELEMETRY_METRICS_H_
