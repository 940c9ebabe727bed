#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_READER_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_READER_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "executor-service/driver/connection.h"
#include "proto/executor/v1/catalog.pb.h"

namespace postern::executor {

// Builds a Catalog from one snapshot of PostgreSQL's system tables.
class CatalogReader {
 public:
  // Returns the catalog queries, which must be sent in one flush.
  static std::vector<Command> BuildCommands();

  // Consumes a successful result of the command at `index`.
  void AddResult(size_t index, const pg_result* result);

  v1::Catalog Finish() &&;

 private:
  v1::Catalog catalog_;
  absl::flat_hash_map<uint32_t, v1::Relation*> relations_;
  // Keyed by relation OID and pg_attribute.attnum.
  absl::flat_hash_map<std::pair<uint32_t, int>, v1::Column*> columns_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_READER_H_
