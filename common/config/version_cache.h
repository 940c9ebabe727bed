#ifndef POSTERN_COMMON_CONFIG_VERSION_CACHE_H_
#define POSTERN_COMMON_CONFIG_VERSION_CACHE_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "common/async/event_loop.h"

namespace postern::config {

// Caches a service's state for each config version in use.
//
// The edge decides when to switch versions, and sends the version with each
// call. The newest version is always retained; others are evicted once they are
// no longer accessed. Not thread-safe. Call on the event loop.
template <typename Value>
class VersionCache {
 public:
  explicit VersionCache(EventLoop& loop) : timer_(loop) { EvictUnused(); }

  // Stores `value` as the newest version, replacing any entry for `version`.
  void Add(const std::string& version, std::shared_ptr<Value> value) {
    entries_[version] = {std::move(value)};
    newest_ = version;
  }

  // Returns the value for `version`, or null.
  Value* Find(const std::string& version) {
    const auto it = entries_.find(version);
    if (it == entries_.end()) return nullptr;
    it->second.was_accessed = true;
    return it->second.value.get();
  }

  const std::string& newest() const { return newest_; }

  std::vector<std::shared_ptr<Value>> GetAll() const {
    std::vector<std::shared_ptr<Value>> values;
    values.reserve(entries_.size());
    for (const auto& [version, entry] : entries_) values.push_back(entry.value);
    return values;
  }

 private:
  struct Entry {
    std::shared_ptr<Value> value;
    bool was_accessed = true;
  };

  void EvictUnused() {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const bool should_retain =
          std::exchange(entry->second.was_accessed, false) ||
          entry->first == newest_;
      entry = should_retain ? std::next(entry) : entries_.erase(entry);
    }
    timer_.Start(absl::Minutes(1), [this] { EvictUnused(); });
  }

  std::map<std::string, Entry> entries_;
  std::string newest_;
  Timer timer_;
};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_VERSION_CACHE_H_
