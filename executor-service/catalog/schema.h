#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_SCHEMA_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_SCHEMA_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "executor-service/encoding/value_encoder.h"
#include "proto/executor/v1/catalog.pb.h"

namespace postern::executor {

// An immutable catalog version with its derived encoders, search paths and
// indexes.
class Schema {
 public:
  explicit Schema(v1::Catalog catalog);

  const v1::Catalog& catalog() const { return catalog_; }
  const ValueEncoders& encoders() const { return encoders_; }

  // Returns the value to pin search_path to.
  const std::string& GetSearchPath(bool with_extension_schemas) const {
    return with_extension_schemas ? extended_search_path_ : login_search_path_;
  }

  // Returns the sum of Relation.trigger_checksum over `oids`.
  uint64_t ComputeTriggerChecksum(absl::Span<const uint32_t> oids) const;

  // Returns the lower of `timeout_ms` and the login's statement_timeout.
  uint32_t ClampTimeout(uint32_t timeout_ms) const;

  // Returns null if the relation is not in the catalog.
  const v1::Relation* FindRelation(absl::string_view schema,
                                   absl::string_view name) const;
  const v1::Relation* FindRelation(uint32_t oid) const;

 private:
  const v1::Catalog catalog_;
  const ValueEncoders encoders_;
  const std::string login_search_path_;
  const std::string extended_search_path_;
  absl::flat_hash_map<uint32_t, const v1::Relation*> relations_by_oid_;
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>,
                      const v1::Relation*>
      relations_by_name_;
};

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_SCHEMA_H_
