#ifndef POSTERN_EXECUTOR_SERVICE_EXECUTION_LOOKUP_STATISTICS_H_
#define POSTERN_EXECUTOR_SERVICE_EXECUTION_LOOKUP_STATISTICS_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "common/async/clock.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/pool/connection_source.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

// Caches, for each IndexLookup in use, whether PostgreSQL's statistics show it
// to be selective. Not thread-safe. Call on the event loop.
class LookupStatistics {
 public:
  LookupStatistics(Clock& clock, ConnectionSource& pool)
      : clock_(clock), pool_(pool) {}

  // Returns the cached answer, or false if there is none. Starts a query if the
  // answer is missing or old.
  bool IsSelective(const v1::IndexLookup& lookup, const Schema& schema);

 private:
  class Query;

  struct Entry {
    bool is_selective = false;
    absl::Time query_time = absl::InfinitePast();
  };

  Clock& clock_;
  ConnectionSource& pool_;
  absl::flat_hash_map<std::string, Entry>
      entries_;  // Keyed by the serialized lookup.
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_EXECUTION_LOOKUP_STATISTICS_H_
