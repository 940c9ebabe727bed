#include "common/telemetry/metrics.h"

#include <cstddef>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"

namespace postern {
namespace {

prometheus::Registry& GetRegistry() {
  static auto& registry = *new prometheus::Registry();
  return registry;
}

template <typename Series>
class Family : public Metric {
 public:
  Family(prometheus::detail::Builder<Series> builder, const char* name,
         const char* help, std::vector<std::string> label_names)
      : family_(builder.Name(name).Help(help).Register(GetRegistry())),
        label_names_(std::move(label_names)) {}

  void Add(double amount, Labels labels) override {
    const std::scoped_lock lock(mutex_);
    // Cache the series, since the library's lookup builds and hashes a map.
    key_.clear();
    for (const absl::string_view label : labels)
      absl::StrAppend(&key_, label, ",");
    Series*& series = series_[key_];
    if constexpr (std::is_same_v<Series, prometheus::Histogram>) {
      if (series == nullptr)
        series = &family_.Add(BuildLabelMap(labels),
                              prometheus::Histogram::BucketBoundaries{
                                  0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 30});
      series->Observe(amount);
    } else {
      if (series == nullptr) series = &family_.Add(BuildLabelMap(labels));
      series->Increment(amount);
    }
  }

 private:
  prometheus::Labels BuildLabelMap(Labels labels) const {
    prometheus::Labels label_map;
    for (size_t i = 0; i < labels.size(); ++i)
      label_map.emplace(label_names_[i], labels[i]);
    return label_map;
  }

  prometheus::Family<Series>& family_;
  const std::vector<std::string> label_names_;
  std::mutex mutex_;
  std::string key_;
  absl::flat_hash_map<std::string, Series*> series_;
};

}  // namespace

Metric& Metric::CreateCounter(const char* name, const char* help,
                              std::vector<std::string> label_names) {
  return *new Family(prometheus::BuildCounter(), name, help,
                     std::move(label_names));
}

Metric& Metric::CreateGauge(const char* name, const char* help,
                            std::vector<std::string> label_names) {
  return *new Family(prometheus::BuildGauge(), name, help,
                     std::move(label_names));
}

Metric& Metric::CreateHistogram(const char* name, const char* help,
                                std::vector<std::string> label_names) {
  return *new Family(prometheus::BuildHistogram(), name, help,
                     std::move(label_names));
}

std::string SerializeMetrics() {
  return prometheus::TextSerializer().Serialize(GetRegistry().Collect());
}

}  // namespace postern
